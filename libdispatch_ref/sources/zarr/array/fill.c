/* An array's fill_value, in every spelling of Zarr v2 and v3, as one stored element. */
#include "base/base64.h"
#include "base/bytes.h"
#include "plugins/scalars.h"
#include "sources/zarr/array/parts.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

#define MAX_FIELD_NAME 1024

/* Appends a list of numbers or base64. Older writers put plain text where base64 belongs. */
static bool append_bytes(struct ncref_buf *bytes, const struct ncref_item *value, bool accepts_text)
{
    if (ncref_json_is_string(value)) {
        size_t size = ncref_json_text_size(value);
        if (ncref_base64_decode(value->text, size, bytes))
            return true;
        ncref_buf_truncate(bytes, 0);
        ncref_buf_append(bytes, value->text, size);
        return accepts_text;
    }
    for (const struct ncref_item *item = value->first; item; item = item->next) {
        uint64_t byte = 0;
        if (!ncref_json_to_uint64(item, &byte) || byte > UINT8_MAX)
            return false;
        ncref_buf_append(bytes, &(uint8_t){(uint8_t)byte}, 1);
    }
    return ncref_json_is_array(value);
}

static bool store_bytes(uint8_t *element, const struct ncref_item *value,
                        const struct ncref_dtype *dtype)
{
    struct ncref_buf bytes = {0};
    bool is_text = dtype->kind == NCREF_KIND_BYTES;
    bool is_valid = append_bytes(&bytes, value, is_text) && !bytes.failed &&
                    (is_text || bytes.size == dtype->size || bytes.size == 0);
    if (is_valid && bytes.size > 0)
        memcpy(element, bytes.data, ncref_min(bytes.size, dtype->size));
    ncref_buf_reset(&bytes);
    return is_valid;
}

/* Like numpy, it cuts text that is too long. */
static bool store_utf32(uint8_t *element, const struct ncref_item *value,
                        const struct ncref_dtype *dtype)
{
    if (!ncref_json_is_string(value))
        return false;
    iconv_t converter = iconv_open(dtype->big_endian ? "UCS-4BE" : "UCS-4LE", "UTF-8");
    if ((intptr_t)converter == -1)
        return false;
    char *in = value->text;
    char *out = (char *)element;
    size_t in_size = ncref_json_text_size(value);
    size_t room = dtype->size;
    bool is_valid = iconv(converter, &in, &in_size, &out, &room) != SIZE_MAX || errno == E2BIG;
    iconv_close(converter);
    return is_valid;
}

static bool store_plain(uint8_t *element, const struct ncref_item *value,
                        const struct ncref_dtype *dtype)
{
    if (ncref_dtype_is_number(dtype))
        return ncref_scalar_parse(value, dtype, element);
    if (dtype->kind == NCREF_KIND_UTF32)
        return store_utf32(element, value, dtype);
    return store_bytes(element, value, dtype);
}

/* Follows a flattened name such as "a.b" into nested objects, or into a complex number's pair. */
static const struct ncref_item *find_field(const struct ncref_item *value, const char *path)
{
    while (ncref_json_is_object(value)) {
        const struct ncref_item *whole = ncref_json_member(value, path);
        size_t length = strcspn(path, ".");
        if (whole || path[length] == '\0' || length >= MAX_FIELD_NAME)
            return whole;
        char name[MAX_FIELD_NAME] = {0};
        memcpy(name, path, length);
        value = ncref_json_member(value, name);
        path += length + 1;
    }
    bool is_part = strcmp(path, "r") == 0 || strcmp(path, "i") == 0;
    return is_part ? ncref_json_at(value, *path == 'i') : NULL;
}

static bool store_element(uint8_t *element, const struct ncref_item *value,
                          const struct ncref_dtype *dtype)
{
    /* zarr-python 2 wrote its default of 0 whatever the type. */
    int64_t integer = -1;
    if (!ncref_dtype_is_number(dtype) && ncref_json_to_int64(value, &integer) && integer == 0)
        return true;
    if (dtype->kind != NCREF_KIND_STRUCT || ncref_json_is_string(value))
        return store_plain(element, value, dtype);
    for (size_t i = 0; i < dtype->field_count; i++) {
        const struct ncref_field *field = &dtype->fields[i];
        const struct ncref_item *member = find_field(value, field->name);
        if (!member || field->rank > 0 ||
            !store_plain(element + field->offset, member, &field->dtype))
            return false;
    }
    return true;
}

static int fail_fill(const struct ncref_item *value, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    ncref_json_print(value, &text);
    ncref_error_set(err, NCREF_EBROKEN, "the fill_value %.60s does not fit the data type",
                    text.data ? text.data : "");
    ncref_buf_reset(&text);
    return NCREF_EBROKEN;
}

int ncref_array_parse_fill(struct ncref_layout *array, const struct ncref_item *value,
                           bool is_binary, struct ncref_error *err)
{
    bool is_vlen = array->dtype.kind == NCREF_KIND_VLEN;
    /* Without a fill, zarr-python leaves out chunks of NaT where it would leave out zeros. */
    if (!value || (ncref_json_is_null(value) && !ncref_dtype_is_time(&array->dtype)) ||
        (is_vlen && !is_binary && !ncref_json_is_string(value)))
        return NC_NOERR;
    /* A few bytes of metadata can declare a huge element. calloc leaves its zeros untouched. */
    size_t size = array->dtype.size;
    char *element = calloc(size + 1, 1);
    if (!element)
        return NCREF_FAIL_MEMORY(err);
    array->fill = (struct ncref_buf){.data = element, .size = size, .capacity = size + 1};
    if (is_vlen && !is_binary)
        ncref_buf_append(&array->fill, value->text, ncref_json_text_size(value));
    else if (is_vlen ? !append_bytes(&array->fill, value, false)
                     : !store_element((uint8_t *)element, value, &array->dtype))
        return fail_fill(value, err);
    array->has_fill = !array->fill.failed;
    return array->has_fill ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}
