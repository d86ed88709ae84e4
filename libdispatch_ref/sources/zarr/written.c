/* The record of which chunks or shards `ncref copy` wrote for an array. */
#include "sources/zarr/root.h"

#include "base/ranges.h"
#include "sources/zarr/annotations.h"

#include <stdlib.h>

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

/* `refs` becomes the runs of objects that were left out. */
static int parse_record(const struct ncref_node *node, struct ncref_error *err)
{
    /* Whoever resized the array, or rechunked it and kept its attributes, may have left out others.
     */
    const struct ncref_item *record = ncref_json_member(node->attributes, NCREF_WRITTEN);
    if (!node->array || !record ||
        !ncref_json_equal(ncref_json_member(record, "shape"),
                          ncref_json_member(node->metadata, "shape")) ||
        !ncref_json_equal(ncref_json_member(record, "chunks"), object_shape(node->metadata)))
        return NC_NOERR;
    const struct ncref_item *runs = ncref_json_member(record, "except");
    size_t room = (size_t)ncref_json_count(runs);
    struct ncref_ranges *left_out = malloc(sizeof *left_out + room * sizeof *left_out->items);
    if (!left_out)
        return NCREF_FAIL_MEMORY(err);
    *left_out = (struct ncref_ranges){.items = (void *)(left_out + 1), .capacity = room};
    node->array->refs = left_out;
    const struct ncref_item *run;
    NCREF_JSON_EACH (run, runs) {
        uint64_t first = 0;
        uint64_t count = 0;
        if (!ncref_json_to_uint64(ncref_json_at(run, 0), &first) ||
            !ncref_json_to_uint64(ncref_json_at(run, 1), &count) || count > UINT64_MAX - first)
            return NCREF_FAIL(err, NCREF_EBROKEN, NCREF_WRITTEN " of \"%.200s\" is damaged",
                              node->path);
        NCREF_TRY(ncref_ranges_add(left_out, first, count, err));
    }
    ncref_ranges_merge(left_out, 0);
    return NC_NOERR;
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
