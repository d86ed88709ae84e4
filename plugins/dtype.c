/* Parses numpy's descriptions of types. */
#include "plugins/dtype.h"

#include "base/checked.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ELEMENT_BYTES (64 * NCREF_MIB)
#define MAX_FIELDS 65536

static int fail_unknown(const char *text, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "the data type \"%.60s\" is not supported", text);
}

/* Takes `field` over, also on failure. */
static int append_field(struct ncref_dtype *dtype, struct ncref_field *field,
                        struct ncref_error *err)
{
    if (dtype->field_count == MAX_FIELDS) {
        free(field->name);
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "a type has more than %d fields", MAX_FIELDS);
    }
    if (!field->name ||
        !NCREF_RESERVE(dtype->fields, dtype->field_capacity, dtype->field_count + 1)) {
        free(field->name);
        return NCREF_FAIL_MEMORY(err);
    }
    dtype->fields[dtype->field_count++] = *field;
    return NC_NOERR;
}

static int make_complex(struct ncref_dtype *dtype, struct ncref_error *err)
{
    struct ncref_dtype part = {
        .kind = NCREF_KIND_FLOAT, .size = dtype->size / 2, .big_endian = dtype->big_endian};
    dtype->big_endian = false;
    struct ncref_field real = {.name = strdup("r"), .dtype = part};
    NCREF_TRY(append_field(dtype, &real, err));
    struct ncref_field imaginary = {.name = strdup("i"), .offset = part.size, .dtype = part};
    return append_field(dtype, &imaginary, err);
}

const char *ncref_time_unit_in_cf(const char *unit)
{
    static const char *const units[][2] = {
        {"Y", "years"},        {"M", "months"},        {"W", "days"},
        {"D", "days"},         {"h", "hours"},         {"m", "minutes"},
        {"s", "seconds"},      {"ms", "milliseconds"}, {"us", "microseconds"},
        {"ns", "nanoseconds"}, {"ps", "picoseconds"},  {"fs", "femtoseconds"},
        {"as", "attoseconds"}};
    for (size_t i = 0; i < NCREF_COUNT_OF(units); i++)
        if (strcmp(unit, units[i][0]) == 0)
            return units[i][1];
    return NULL;
}

/* "[s]", "[10ms]", or nothing for numpy's generic unit. */
static bool parse_time_unit(char *text, struct ncref_dtype *dtype)
{
    dtype->time_scale = 1;
    if (*text != '[')
        return *text == '\0';
    if (isdigit((unsigned char)*++text))
        dtype->time_scale = strtoull(text, &text, 10);
    size_t length = strcspn(text, "]");
    if (length >= sizeof dtype->time_unit || strcmp(text + length, "]") != 0)
        return false;
    memcpy(dtype->time_unit, text, length);
    return ncref_time_unit_in_cf(dtype->time_unit) && dtype->time_scale > 0 &&
           dtype->time_scale <= INT32_MAX;
}

/* `sizes` has a bit for each size that the kind can have, or is 0 for any. */
static const struct {
    char letter;
    enum ncref_kind kind;
    unsigned sizes;
} letters[] = {
    {'i', NCREF_KIND_INT, 1 | 2 | 4 | 8}, {'u', NCREF_KIND_UINT, 1 | 2 | 4 | 8},
    {'f', NCREF_KIND_FLOAT, 2 | 4 | 8},   {'b', NCREF_KIND_BOOL, 1},
    {'M', NCREF_KIND_DATETIME, 8},        {'m', NCREF_KIND_TIMEDELTA, 8},
    {'c', NCREF_KIND_STRUCT, 8 | 16},     {'S', NCREF_KIND_BYTES, 0},
    {'U', NCREF_KIND_UTF32, 0},           {'V', NCREF_KIND_RAW, 0},
};

static enum ncref_kind kind_of(char letter, uint64_t size)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(letters); i++) {
        bool size_fits =
            letters[i].sizes == 0 || ((size & letters[i].sizes) && (size & (size - 1)) == 0);
        if (letters[i].letter == letter && size_fits)
            return letters[i].kind;
    }
    return NCREF_KIND_UNKNOWN;
}

/* Codec parameters may hold numpy's names, such as "float64". Gives the letter and size. */
static const char *short_form(const char *text)
{
    static const char *const names[][2] = {
        {"int8", "i1"},      {"int16", "i2"},       {"int32", "i4"},   {"int64", "i8"},
        {"uint8", "u1"},     {"uint16", "u2"},      {"uint32", "u4"},  {"uint64", "u8"},
        {"float16", "f2"},   {"float32", "f4"},     {"float64", "f8"}, {"bool", "b1"},
        {"complex64", "c8"}, {"complex128", "c16"}, {"object", "O"},
    };
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++)
        if (strcmp(text, names[i][0]) == 0)
            return names[i][1];
    return *text && strchr("<>|=", *text) ? text + 1 : text;
}

int ncref_dtype_parse_text(const char *text, struct ncref_dtype *dtype, struct ncref_error *err)
{
    *dtype = (struct ncref_dtype){0};
    const char *code = short_form(text);
    if (strcmp(code, "O") == 0) {
        dtype->kind = NCREF_KIND_VLEN;
        return NC_NOERR;
    }
    if (*code == '\0' || !isdigit((unsigned char)code[1]))
        return fail_unknown(text, err);
    char *rest = NULL;
    uint64_t count = strtoull(code + 1, &rest, 10);
    struct ncref_dtype parsed = {.kind = kind_of(*code, count)};
    parsed.size = count * (parsed.kind == NCREF_KIND_UTF32 ? 4 : 1);
    bool is_time = parsed.kind == NCREF_KIND_DATETIME || parsed.kind == NCREF_KIND_TIMEDELTA;
    if (parsed.kind == NCREF_KIND_UNKNOWN || count == 0 ||
        !(is_time ? parse_time_unit(rest, &parsed) : *rest == '\0'))
        return fail_unknown(text, err);
    if (count > MAX_ELEMENT_BYTES || parsed.size > MAX_ELEMENT_BYTES)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "the data type \"%.60s\" passes the limit of 64 MiB",
                          text);
    parsed.big_endian = *text == '>' && parsed.size > 1 && parsed.kind != NCREF_KIND_BYTES &&
                        parsed.kind != NCREF_KIND_RAW;
    *dtype = parsed;
    int status = parsed.kind == NCREF_KIND_STRUCT ? make_complex(dtype, err) : NC_NOERR;
    if (status != NC_NOERR)
        ncref_dtype_reset(dtype);
    return status;
}

/* Reads a field's shape, a number or a list, and multiplies *bytes by it. */
static bool parse_field_shape(const struct ncref_item *shape, struct ncref_field *field,
                              uint64_t *bytes)
{
    const struct ncref_item *length = ncref_json_is_array(shape) ? shape->first : shape;
    for (; length; length = length->next) {
        uint64_t value = 0;
        if (field->rank == NCREF_MAX_RANK || !ncref_json_to_uint64(length, &value) || value == 0 ||
            !NCREF_MUL_FITS(*bytes, value, bytes))
            return false;
        field->shape[field->rank++] = value;
    }
    return *bytes <= MAX_ELEMENT_BYTES;
}

static int append_members(struct ncref_dtype *dtype, const char *name,
                          const struct ncref_field *outer, struct ncref_error *err)
{
    if (outer->dtype.kind == NCREF_KIND_VLEN)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "the field \"%.60s\" holds Python objects", name);
    /* numpy writes padding as a raw field without a name. */
    if (outer->dtype.kind == NCREF_KIND_RAW && *name == '\0')
        return NC_NOERR;
    if (outer->dtype.kind != NCREF_KIND_STRUCT) {
        struct ncref_field field = *outer;
        field.name = strdup(name);
        return append_field(dtype, &field, err);
    }
    if (outer->rank > 0)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "the field \"%.60s\" is an array of structs", name);
    for (size_t i = 0; i < outer->dtype.field_count; i++) {
        struct ncref_field field = outer->dtype.fields[i];
        field.name = ncref_format("%s.%s", name, field.name);
        field.offset += outer->offset;
        NCREF_TRY(append_field(dtype, &field, err));
    }
    return NC_NOERR;
}

static int parse_field(const struct ncref_item *entry, struct ncref_dtype *dtype,
                       struct ncref_error *err)
{
    const struct ncref_item *name = ncref_json_is_array(entry) ? entry->first : NULL;
    if (!name || !ncref_json_is_string(name) || !name->next)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a field of the data type lacks its name or type");
    struct ncref_field field = {.offset = dtype->size};
    NCREF_TRY(ncref_dtype_parse(name->next, &field.dtype, err));
    uint64_t bytes = field.dtype.size;
    int status = NC_NOERR;
    if (parse_field_shape(name->next->next, &field, &bytes) &&
        field.offset + bytes <= MAX_ELEMENT_BYTES)
        status = append_members(dtype, name->text, &field, err);
    else
        status = NCREF_FAIL(err, NCREF_EBROKEN,
                            "the field \"%.60s\" has a bad shape, or passes the limit of 64 MiB",
                            name->text);
    dtype->size += bytes;
    ncref_dtype_reset(&field.dtype);
    return status;
}

int ncref_dtype_parse(const struct ncref_item *description, struct ncref_dtype *dtype,
                      struct ncref_error *err)
{
    if (ncref_json_is_string(description))
        return ncref_dtype_parse_text(description->text, dtype, err);
    *dtype = (struct ncref_dtype){0};
    if (!ncref_json_is_array(description) || !description->first)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the data type is neither text nor a list of fields");
    dtype->kind = NCREF_KIND_STRUCT;
    int status = NC_NOERR;
    for (const struct ncref_item *entry = description->first; entry && status == NC_NOERR;
         entry = entry->next)
        status = parse_field(entry, dtype, err);
    if (status != NC_NOERR)
        ncref_dtype_reset(dtype);
    return status;
}

void ncref_dtype_reset(struct ncref_dtype *dtype)
{
    for (size_t i = 0; i < dtype->field_count; i++)
        free(dtype->fields[i].name);
    free(dtype->fields);
    *dtype = (struct ncref_dtype){0};
}

bool ncref_dtype_is_number(const struct ncref_dtype *dtype)
{
    return dtype->kind >= NCREF_KIND_INT && dtype->kind <= NCREF_KIND_TIMEDELTA;
}
