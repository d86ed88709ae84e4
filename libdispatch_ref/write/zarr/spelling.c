#include "write/zarr/spelling.h"

#include "base/json_tree.h"
#include "plugins/numbers.h"
#include "write/zarr/attrs.h"
#include "write/zarr/documents.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The parser shows a complex number as a struct. */
static bool is_complex(const struct ncref_node *node)
{
    const char *name = node->array->zarr_format == 2 ? "dtype" : "data_type";
    return node->array->dtype.kind == NCREF_KIND_STRUCT &&
           ncref_json_member_text(node->metadata, name);
}

static struct ncref_item *v2_type(const struct ncref_dtype *dtype)
{
    static const char letters[] = {
        [NCREF_KIND_INT] = 'i',   [NCREF_KIND_UINT] = 'u',     [NCREF_KIND_FLOAT] = 'f',
        [NCREF_KIND_BOOL] = 'b',  [NCREF_KIND_DATETIME] = 'M', [NCREF_KIND_TIMEDELTA] = 'm',
        [NCREF_KIND_BYTES] = 'S', [NCREF_KIND_UTF32] = 'U',    [NCREF_KIND_STRUCT] = 'c',
        [NCREF_KIND_RAW] = 'V'};
    char letter = letters[dtype->kind];
    bool has_order = dtype->size > 1 && letter != 'S' && letter != 'V';
    char text[64];
    int length = snprintf(text, sizeof text, "%s%c%zu",
                          !has_order          ? "|"
                          : dtype->big_endian ? ">"
                                              : "<",
                          letter, letter == 'U' ? dtype->size / sizeof(uint32_t) : dtype->size);
    if (dtype->time_unit[0])
        snprintf(text + length, sizeof text - (size_t)length, "[%.*" PRIu64 "%s]",
                 dtype->time_scale > 1, dtype->time_scale > 1 ? dtype->time_scale : 0,
                 dtype->time_unit);
    return ncref_json_new_string(text);
}

static struct ncref_item *v3_type(const struct ncref_dtype *dtype)
{
    static const char *const names[] = {[NCREF_KIND_INT] = "int",
                                        [NCREF_KIND_UINT] = "uint",
                                        [NCREF_KIND_FLOAT] = "float",
                                        [NCREF_KIND_STRUCT] = "complex",
                                        [NCREF_KIND_BOOL] = "bool",
                                        [NCREF_KIND_DATETIME] = "numpy.datetime64",
                                        [NCREF_KIND_TIMEDELTA] = "numpy.timedelta64",
                                        [NCREF_KIND_BYTES] = "null_terminated_bytes",
                                        [NCREF_KIND_UTF32] = "fixed_length_utf32",
                                        [NCREF_KIND_RAW] = "raw_bytes"};
    const char *name = names[dtype->kind];
    const char *unit = dtype->time_unit[0] ? dtype->time_unit : "generic";
    char sized[32];
    switch (dtype->kind) {
    case NCREF_KIND_BOOL:
        return ncref_json_new_string(name);
    case NCREF_KIND_DATETIME:
    case NCREF_KIND_TIMEDELTA:
        return ncref_export_extension(
            name,
            ncref_json_with(ncref_json_pair("unit", ncref_json_new_string(unit)), "scale_factor",
                            ncref_json_new_uint64(ncref_max(dtype->time_scale, 1))));
    case NCREF_KIND_BYTES:
    case NCREF_KIND_UTF32:
    case NCREF_KIND_RAW:
        return ncref_export_extension(
            name, ncref_json_pair("length_bytes", ncref_json_new_uint64(dtype->size)));
    default:
        snprintf(sized, sizeof sized, "%s%zu", name, CHAR_BIT * dtype->size);
        return ncref_json_new_string(sized);
    }
}

int ncref_spell_type(const struct ncref_node *node, int zarr_format, struct ncref_item **spelling,
                     struct ncref_error *err)
{
    const struct ncref_dtype *dtype = &node->array->dtype;
    if (dtype->kind == NCREF_KIND_VLEN)
        *spelling = ncref_json_new_string(zarr_format == 2 ? "|O" : "string");
    else if (node->array->zarr_format == zarr_format)
        *spelling = ncref_json_copy(
            ncref_json_member(node->metadata, zarr_format == 2 ? "dtype" : "data_type"));
    else if (dtype->kind == NCREF_KIND_STRUCT && !is_complex(node))
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "an array of records can be copied only within its Zarr format; "
                          "use --zarr %d, or leave it out with --drop",
                          node->array->zarr_format);
    else
        *spelling = (zarr_format == 2 ? v2_type : v3_type)(dtype);
    return *spelling ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* v3 may give a float as a pattern of bits, which v2 cannot. `element` may be null for zero. */
static struct ncref_item *real_fill(const struct ncref_dtype *dtype, const char *element)
{
    double number = 0;
    if (element)
        ncref_numbers_cast((uint8_t *)&number, &ncref_float64, element, dtype, 1);
    return ncref_export_number(NC_DOUBLE, &number, true);
}

/* v2 may have quotes, "NaT" or null where v3 needs a bare number. */
static struct ncref_item *integer_fill(const struct ncref_dtype *dtype, const char *element)
{
    static const struct ncref_dtype int64 = {.kind = NCREF_KIND_INT, .size = sizeof(int64_t)};
    int64_t number = 0;
    if (element)
        ncref_numbers_cast(&number, &int64, element, dtype, 1);
    return dtype->kind == NCREF_KIND_UINT ? ncref_json_new_uint64((uint64_t)number)
                                          : ncref_json_new_int64(number);
}

struct ncref_item *ncref_spell_fill(const struct ncref_node *node, int zarr_format)
{
    const struct ncref_layout *array = node->array;
    const struct ncref_dtype *dtype = &array->dtype;
    const struct ncref_item *given = ncref_json_member(node->metadata, "fill_value");
    const char *fill = array->has_fill ? array->fill.data : NULL;
    if (array->zarr_format == zarr_format)
        return given ? ncref_json_copy(given) : ncref_json_new_null();
    switch (dtype->kind) {
    case NCREF_KIND_FLOAT:
        return real_fill(dtype, fill);
    case NCREF_KIND_STRUCT:
        return ncref_json_pushed(
            ncref_json_pushed(ncref_json_new_array(), real_fill(&dtype->fields[0].dtype, fill)),
            real_fill(&dtype->fields[1].dtype, fill ? fill + dtype->size / 2 : NULL));
    case NCREF_KIND_BOOL:
        return ncref_json_new_bool(fill && *fill);
    case NCREF_KIND_BYTES:
        return ncref_export_base64(fill ? fill : "", fill ? strnlen(fill, dtype->size) : 0);
    case NCREF_KIND_RAW:
        return ncref_export_base64(fill ? fill : "", fill ? dtype->size : 0);
    case NCREF_KIND_UTF32:
    case NCREF_KIND_VLEN:
        return ncref_json_is_string(given) ? ncref_json_copy(given) : ncref_json_new_string("");
    default:
        return integer_fill(dtype, fill);
    }
}
