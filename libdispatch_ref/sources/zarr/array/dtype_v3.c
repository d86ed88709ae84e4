/* Zarr v3's data types, by way of numpy's descriptions of them. */
#include "sources/zarr/array/parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const char *code;
} plain_types[] = {
    {"bool", "b1"},
    {"int8", "i1"},
    {"int16", "i2"},
    {"int32", "i4"},
    {"int64", "i8"},
    {"uint8", "u1"},
    {"uint16", "u2"},
    {"uint32", "u4"},
    {"uint64", "u8"},
    {"float16", "f2"},
    {"float32", "f4"},
    {"float64", "f8"},
    {"complex64", "c8"},
    {"complex128", "c16"},
    {"string", "O"},
    {"bytes", "O"},
    {"variable_length_bytes", "O"},
};

static const struct {
    const char *name;
    char letter;
    uint64_t unit_bytes;
} sized_types[] = {
    {"null_terminated_bytes", 'S', 1},
    {"fixed_length_utf32", 'U', 4},
    {"raw_bytes", 'V', 1},
};

const char *ncref_extension_name(const struct ncref_item *extension)
{
    const char *name = ncref_json_is_string(extension) ? extension->text
                                                       : ncref_json_member_text(extension, "name");
    return name ? name : "";
}

const struct ncref_item *ncref_extension_configuration(const struct ncref_item *extension)
{
    return ncref_json_member(extension, "configuration");
}

static void append_time_code(char letter, const struct ncref_item *configuration,
                             struct ncref_buf *code)
{
    const char *unit = ncref_json_member_text(configuration, "unit");
    uint64_t scale = 0;
    if (!unit || !ncref_json_to_uint64(ncref_json_member(configuration, "scale_factor"), &scale))
        return;
    ncref_buf_printf(code, "%c8", letter);
    if (strcmp(unit, "generic") != 0)
        ncref_buf_printf(code, "[%" PRIu64 "%s]", scale, strcmp(unit, "μs") == 0 ? "us" : unit);
}

/* Appends numpy's letter and size, or nothing for an unknown type. */
static void append_code(const struct ncref_item *data_type, struct ncref_buf *code)
{
    const char *name = ncref_extension_name(data_type);
    const struct ncref_item *configuration = ncref_extension_configuration(data_type);
    for (size_t i = 0; i < NCREF_COUNT_OF(plain_types); i++)
        if (strcmp(name, plain_types[i].name) == 0)
            ncref_buf_puts(code, plain_types[i].code);
    uint64_t bytes = 0;
    bool has_length =
        ncref_json_to_uint64(ncref_json_member(configuration, "length_bytes"), &bytes);
    for (size_t i = 0; has_length && i < NCREF_COUNT_OF(sized_types); i++)
        if (strcmp(name, sized_types[i].name) == 0 && bytes % sized_types[i].unit_bytes == 0)
            ncref_buf_printf(code, "%c%" PRIu64, sized_types[i].letter,
                             bytes / sized_types[i].unit_bytes);
    if (strcmp(name, "numpy.datetime64") == 0)
        append_time_code('M', configuration, code);
    if (strcmp(name, "numpy.timedelta64") == 0)
        append_time_code('m', configuration, code);
    char *end = NULL;
    uint64_t bits = *name == 'r' ? strtoull(name + 1, &end, 10) : 0;
    if (bits > 0 && bits % 8 == 0 && *end == '\0')
        ncref_buf_printf(code, "V%" PRIu64, bits / 8);
}

static int describe(const struct ncref_item *data_type, bool big_endian, struct ncref_item **v2,
                    struct ncref_error *err);

/* "struct" has an object for each field, and the older "structured" a pair. */
static int describe_field(const struct ncref_item *field, bool big_endian, struct ncref_item *list,
                          struct ncref_error *err)
{
    bool is_pair = ncref_json_is_array(field);
    const char *name =
        is_pair ? ncref_json_text(ncref_json_at(field, 0)) : ncref_json_member_text(field, "name");
    if (!name)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a field of the data type has no name");
    struct ncref_item *type = NULL;
    int status = describe(is_pair ? ncref_json_at(field, 1) : ncref_json_member(field, "data_type"),
                          big_endian, &type, err);
    struct ncref_item *entry =
        ncref_json_pushed(ncref_json_new_array(), ncref_json_new_string(name));
    return ncref_json_push(list, ncref_json_pushed(entry, type)) ? status : NCREF_FAIL_MEMORY(err);
}

/* Makes the v2 dtype, which the caller frees also after a failure. */
static int describe(const struct ncref_item *data_type, bool big_endian, struct ncref_item **v2,
                    struct ncref_error *err)
{
    const char *name = ncref_extension_name(data_type);
    if (strcmp(name, "struct") == 0 || strcmp(name, "structured") == 0) {
        *v2 = ncref_json_new_array();
        const struct ncref_item *field;
        NCREF_JSON_EACH (field,
                         ncref_json_member(ncref_extension_configuration(data_type), "fields"))
            NCREF_TRY(describe_field(field, big_endian, *v2, err));
        return *v2 ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    }
    struct ncref_buf code = {0};
    ncref_buf_puts(&code, big_endian ? ">" : "<");
    append_code(data_type, &code);
    *v2 = code.failed ? NULL : ncref_json_new_string(code.data);
    ncref_buf_reset(&code);
    if (*v2 && ncref_json_text_size(*v2) == 1)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "the data type \"%.60s\" is not supported", name);
    return *v2 ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_dtype_parse_v3(const struct ncref_item *data_type, bool big_endian,
                         struct ncref_dtype *dtype, struct ncref_error *err)
{
    struct ncref_item *v2 = NULL;
    int status = describe(data_type, big_endian, &v2, err);
    if (status == NC_NOERR)
        status = ncref_dtype_parse(v2, dtype, err);
    ncref_json_free(v2);
    return status;
}
