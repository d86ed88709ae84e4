/* Values that the document itself holds. They are little-endian whatever the granule is. */
#include "sources/dmrpp/import.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "model/build.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define MOST_DEFLATE_RATIO 1032
#define COUNT_BYTES 4 /* in plugins/strings.h */

static int fail_size(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EUNFIT, "its values in the document do not fit its shape");
}

/* Appends the bytes. The text may be wrapped. */
static int decode(struct ncref_slice text, struct ncref_buf *bytes, struct ncref_error *err)
{
    struct ncref_buf bare = {0};
    size_t size = 0;
    char *kept = ncref_buf_extend(&bare, text.size);
    for (size_t i = 0; kept && i < text.size; i++)
        if ((unsigned char)text.start[i] > ' ')
            kept[size++] = text.start[i];
    bool is_valid = kept && ncref_base64_decode(kept, size, bytes);
    ncref_buf_reset(&bare);
    if (!kept || bytes->failed)
        return NCREF_FAIL_MEMORY(err);
    return is_valid ? NC_NOERR
                    : NCREF_FAIL(err, NCREF_EUNFIT, "its values in the document are not base64");
}

static void append_count(struct ncref_buf *strings, uint64_t count)
{
    uint8_t bytes[COUNT_BYTES];
    ncref_store_le(bytes, count, sizeof bytes);
    ncref_buf_append(strings, bytes, sizeof bytes);
}

static void append_string(struct ncref_buf *strings, const struct ncref_buf *text)
{
    append_count(strings, text->size);
    ncref_buf_append(strings, text->data ? text->data : "", text->size);
}

static uint64_t volume_of(const struct ncref_var *var)
{
    return ncref_volume(var->rank, var->shape, 1);
}

/* Takes numbers, or strings as plugins/strings.h lays them out. */
static int put_elements(struct ncref_var *var, const struct ncref_buf *elements,
                        struct ncref_error *err)
{
    if (elements->failed)
        return NCREF_FAIL_MEMORY(err);
    return ncref_var_put_elements(var->group->dataset, var, ncref_dtype_of(var->type, false),
                                  elements->data, elements->size, err);
}

/* `compact` */
static int put_plain(const struct ncref_dmrpp_array *array, const struct ncref_buf *bytes,
                     struct ncref_error *err)
{
    struct ncref_var *var = array->members->var;
    struct ncref_dtype dtype = ncref_dtype_of(var->type == NC_STRING ? NC_CHAR : var->type, false);
    size_t size = bytes->size;
    if (var->type == NC_STRING && array->string_bytes == 0 && volume_of(var) == 1)
        dtype.size = ++size; /* with the buffer's NUL, since it may be empty */
    else if (var->type == NC_STRING)
        dtype.size = array->string_bytes;
    if (dtype.size == 0 || ncref_volume(var->rank, var->shape, dtype.size) != size)
        return fail_size(err);
    return ncref_var_put_elements(var->group->dataset, var, dtype, bytes->data, size, err);
}

/* `missingdata`, such as the latitudes of an HDF-EOS grid. They stay compressed until a read. */
static int put_deflated(const struct ncref_dmrpp_array *array, const struct ncref_buf *bytes,
                        struct ncref_error *err)
{
    struct ncref_var *var = array->members->var;
    if (volume_of(var) == 1)
        return put_plain(array, bytes, err);
    struct ncref_layout_spec spec = {var->rank, var->shape,
                                     .dtype = ncref_dtype_of(var->type, false)};
    if (var->type == NC_STRING ||
        ncref_volume(var->rank, var->shape, spec.dtype.size) / MOST_DEFLATE_RATIO > bytes->size)
        return fail_size(err);
    static const char text[] = "[{\"id\":\"zlib\",\"level\":6}]";
    struct ncref_item *codecs = NULL;
    NCREF_TRY(ncref_json_parse(text, strlen(text), &codecs, err));
    spec.codecs = codecs;
    struct ncref_layout *layout = NULL;
    int status = ncref_layout_new(&spec, &layout, err);
    ncref_json_free(codecs);
    NCREF_TRY(status);
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(ncref_var_add_array(var->group->dataset, var, layout, NULL, &index, err));
    struct ncref_ref ref = {
        .kind = NCREF_REF_INLINE, .bytes = (const uint8_t *)bytes->data, .length = bytes->size};
    return volume_of(var) > 0 ? ncref_index_put(index, 0, &ref, err) : NC_NOERR;
}

/* Moves a member's share of one record from `rest` to `column`. */
static int take_member(const struct ncref_dmrpp_member *member, struct ncref_slice *rest,
                       struct ncref_buf *column, struct ncref_error *err)
{
    if (member->var->type != NC_STRING) {
        size_t size = member->count * ncref_type_size(member->var->type);
        if (size > rest->size)
            return fail_size(err);
        ncref_buf_append(column, rest->start, size);
        *rest = (struct ncref_slice){rest->start + size, rest->size - size};
        return NC_NOERR;
    }
    if (column->size == 0)
        append_count(column, volume_of(member->var));
    struct ncref_buf text = {0};
    int status = NC_NOERR;
    for (uint64_t i = 0; status == NC_NOERR && i < member->count; i++) {
        ncref_buf_truncate(&text, 0);
        status = rest->size > 0 ? decode(ncref_slice_take(rest, ';'), &text, err) : fail_size(err);
        append_string(column, &text);
    }
    ncref_buf_reset(&text);
    return status;
}

/* `specialstructuredata`: records of plain numbers, and of strings in base64 that end in ';'. */
static int put_records(const struct ncref_dmrpp_array *array, const struct ncref_buf *bytes,
                       struct ncref_error *err)
{
    struct ncref_buf *columns = calloc(array->member_count, sizeof *columns);
    if (!columns)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_slice rest = {bytes->data, bytes->size};
    int status = NC_NOERR;
    for (uint64_t n = ncref_volume(array->rank, array->shape, 1); status == NC_NOERR && n > 0; n--)
        for (size_t i = 0; status == NC_NOERR && i < array->member_count; i++)
            status = take_member(&array->members[i], &rest, &columns[i], err);
    if (status == NC_NOERR && rest.size > 0)
        status = fail_size(err);
    for (size_t i = 0; i < array->member_count; i++) {
        if (status == NC_NOERR)
            status = put_elements(array->members[i].var, &columns[i], err);
        ncref_buf_reset(&columns[i]);
    }
    free(columns);
    return status;
}

/* With `s`, which is its length, the text is base64 of zlib. */
static int read_string(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *node,
                       struct ncref_buf *text, struct ncref_error *err)
{
    uint64_t size = 0;
    ncref_buf_truncate(text, 0);
    if (ncref_dmrpp_sizes(ncref_dmrpp_get(node, "s"), &size, 1) == 0) {
        ncref_buf_puts(text, ncref_dmrpp_text(node));
        return text->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    }
    NCREF_TRY(ncref_dmrpp_expand(import, 1, size, err));
    struct ncref_buf bytes = {0};
    int status = decode(ncref_slice_of(ncref_dmrpp_text(node)), &bytes, err);
    if (status == NC_NOERR && !ncref_buf_extend(text, size))
        status = NCREF_FAIL_MEMORY(err);
    uLongf got = size;
    if (status == NC_NOERR &&
        (uncompress((Bytef *)text->data, &got, (const Bytef *)bytes.data, bytes.size) != Z_OK ||
         got != size))
        status = NCREF_FAIL(err, NCREF_EUNFIT, "one of its strings in the document is damaged");
    ncref_buf_reset(&bytes);
    return status;
}

static int list_strings(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *list,
                        uint64_t left, struct ncref_buf *text, struct ncref_buf *strings,
                        struct ncref_error *err)
{
    append_count(strings, left);
    NCREF_DMRPP_EACH (node, list) {
        uint64_t count = 1;
        if (ncref_dmrpp_sizes(ncref_dmrpp_get(node, "c"), &count, 1) < 0 || count > left)
            return fail_size(err);
        NCREF_TRY(read_string(import, node, text, err));
        NCREF_TRY(ncref_dmrpp_expand(import, count, text->size + COUNT_BYTES, err));
        for (left -= count; count > 0; count--)
            append_string(strings, text);
    }
    return left == 0 ? NC_NOERR : fail_size(err);
}

/* `vlsa` */
static int put_strings(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *list,
                       struct ncref_var *var, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    struct ncref_buf strings = {0};
    int status = list_strings(import, list, volume_of(var), &text, &strings, err);
    if (status == NC_NOERR)
        status = put_elements(var, &strings, err);
    ncref_buf_reset(&text);
    ncref_buf_reset(&strings);
    return status;
}

int ncref_dmrpp_put_values(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_array *array,
                           bool *is_done, struct ncref_error *err)
{
    const struct ncref_dmrpp_node *strings = ncref_dmrpp_child(array->node, "vlsa");
    const struct ncref_dmrpp_node *computed = ncref_dmrpp_child(array->node, "missingdata");
    const struct ncref_dmrpp_node *compact = ncref_dmrpp_child(array->node, "compact");
    const struct ncref_dmrpp_node *records = ncref_dmrpp_child(array->node, "specialstructuredata");
    const struct ncref_dmrpp_node *encoded = records ? records : computed ? computed : compact;
    struct ncref_var *var = array->members->var;
    *is_done = strings || encoded;
    if (!*is_done)
        return NC_NOERR;
    if (array->is_structure != (records != NULL) || (!encoded && var->type != NC_STRING))
        return NCREF_FAIL(err, NCREF_EUNFIT, "its values in the document do not suit its type");
    if (!encoded)
        return put_strings(import, strings, var, err);

    struct ncref_buf bytes = {0};
    int status = decode(ncref_slice_of(ncref_dmrpp_text(encoded)), &bytes, err);
    if (status == NC_NOERR)
        status = (records ? put_records : computed ? put_deflated : put_plain)(array, &bytes, err);
    ncref_buf_reset(&bytes);
    return status;
}
