/* The record of which chunks or shards ncref wrote for an array. */
#include "sources/zarr/root.h"

#include "base/base64.h"
#include "base/ranges.h"
#include "sources/zarr/annotations.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A parsed record, which is an array's `refs`. What it points to lies behind it in one block. */
struct written {
    const uint8_t *bits; /* one for each object; or null, and then: */
    size_t bit_count;
    struct ncref_ranges left_out;
};

static int give_to_array(const struct ncref_node *group, const struct ncref_item *record,
                         struct ncref_error *err)
{
    struct ncref_node *node = NULL;
    NCREF_TRY(ncref_node_find_child(group, record->name, &node, err));
    if (node && node->array && ncref_json_is_object(node->attributes) &&
        !ncref_json_set(node->attributes, NCREF_WRITTEN, ncref_json_copy(record)))
        return NCREF_FAIL_MEMORY(err);
    return NC_NOERR;
}

/* In Zarr v3 that of a shard, if there are shards. */
static const struct ncref_item *object_shape(const struct ncref_item *metadata)
{
    const struct ncref_item *grid = ncref_json_member(metadata, "chunk_grid");
    return grid ? ncref_json_member(ncref_json_member(grid, "configuration"), "chunk_shape")
                : ncref_json_member(metadata, "chunks");
}

struct ncref_item *ncref_written_new_record(const struct ncref_item *metadata)
{
    struct ncref_item *record =
        ncref_json_pair("shape", ncref_json_copy(ncref_json_member(metadata, "shape")));
    return ncref_json_with(record, "chunks", ncref_json_copy(object_shape(metadata)));
}

static int fail_as_damaged(const struct ncref_node *node, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN, NCREF_WRITTEN " of \"%.200s\" is damaged", node->path);
}

static int parse_bits(const struct ncref_node *node, const struct ncref_item *text,
                      struct ncref_error *err)
{
    struct ncref_buf bits = {0};
    bool is_valid =
        ncref_json_is_string(text) && ncref_base64_decode(text->text, text->text_size, &bits);
    struct written *written = node->array->refs =
        is_valid ? malloc(sizeof *written + bits.size) : NULL;
    if (written)
        *written = (struct written){.bits = memcpy(written + 1, bits.data, bits.size),
                                    .bit_count = bits.size * CHAR_BIT};
    int status = written                   ? NC_NOERR
                 : is_valid || bits.failed ? NCREF_FAIL_MEMORY(err)
                                           : fail_as_damaged(node, err);
    ncref_buf_reset(&bits);
    return status;
}

static int parse_gaps(const struct ncref_node *node, const struct ncref_item *gaps,
                      struct ncref_error *err)
{
    size_t room = (size_t)ncref_json_count(gaps);
    struct written *written = node->array->refs =
        malloc(sizeof *written + room * sizeof(struct ncref_range));
    if (!written)
        return NCREF_FAIL_MEMORY(err);
    *written = (struct written){.left_out = {.items = (void *)(written + 1), .capacity = room}};
    const struct ncref_item *gap;
    NCREF_JSON_EACH (gap, gaps) {
        uint64_t first = 0;
        uint64_t count = 0;
        if (!ncref_json_to_uint64(ncref_json_at(gap, 0), &first) ||
            !ncref_json_to_uint64(ncref_json_at(gap, 1), &count) || count > UINT64_MAX - first)
            return fail_as_damaged(node, err);
        NCREF_TRY(ncref_ranges_add(&written->left_out, first, count, err));
    }
    ncref_ranges_merge(&written->left_out, 0);
    return NC_NOERR;
}

static int parse_record(const struct ncref_node *node, struct ncref_error *err)
{
    /* A tool that resized or rechunked the array may have left out other objects. */
    const struct ncref_item *record = ncref_json_member(node->attributes, NCREF_WRITTEN);
    if (!node->array || !record ||
        !ncref_json_equal(ncref_json_member(record, "shape"),
                          ncref_json_member(node->metadata, "shape")) ||
        !ncref_json_equal(ncref_json_member(record, "chunks"), object_shape(node->metadata)))
        return NC_NOERR;
    const struct ncref_item *bits = ncref_json_member(record, "bits");
    return bits ? parse_bits(node, bits, err)
                : parse_gaps(node, ncref_json_member(record, "except"), err);
}

bool ncref_was_written(const struct ncref_layout *array, uint64_t object)
{
    const struct written *written = array->refs;
    if (!written)
        return false;
    if (written->bits)
        return object < written->bit_count &&
               (written->bits[object / CHAR_BIT] >> object % CHAR_BIT & 1);
    size_t next = ncref_ranges_seek(&written->left_out, object);
    return next == written->left_out.count || written->left_out.items[next].offset > object;
}

int ncref_written_read(struct ncref_store *store, struct ncref_error *err)
{
    for (size_t i = 0; i < store->nodes.count; i++) { /* a group comes before its arrays */
        const struct ncref_node *node = ncref_store_node_at(store, i);
        struct ncref_item *records =
            ncref_json_take_member(node->attributes, NCREF_MEMBERS_WRITTEN);
        int status = parse_record(node, err);
        const struct ncref_item *record;
        NCREF_JSON_EACH (record, records)
            if (status == NC_NOERR)
                status = give_to_array(node, record, err);
        ncref_json_free(records);
        NCREF_TRY(status);
    }
    return NC_NOERR;
}
