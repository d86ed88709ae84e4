#include "sources/zarr/written.h"

#include "base/json_tree.h"
#include "base/ranges.h"

#include <stdlib.h>

static int give_to_array(struct ncref_store *store, const struct ncref_node *group,
                         const struct ncref_item *record, struct ncref_error *err)
{
    char *path = ncref_key_in(group->path, record->name);
    if (!path)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_node *node = ncref_map_get(&store->nodes, path);
    free(path);
    if (!node || !node->array || !ncref_json_is_object(node->attributes))
        return NC_NOERR;
    return ncref_json_set(node->attributes, NCREF_WRITTEN, ncref_json_copy(record))
               ? NC_NOERR
               : NCREF_FAIL_MEMORY(err);
}

static int move_to_arrays(struct ncref_store *store, const struct ncref_node *group,
                          struct ncref_error *err)
{
    struct ncref_item *records = ncref_json_take_member(group->attributes, NCREF_MEMBERS_WRITTEN);
    int status = NC_NOERR;
    const struct ncref_item *record;
    NCREF_JSON_EACH (record, records)
        if (status == NC_NOERR && record->name)
            status = give_to_array(store, group, record, err);
    ncref_json_free(records);
    return status;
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
        NCREF_TRY(move_to_arrays(store, ncref_store_node_at(store, i), err));
        NCREF_TRY(parse_record(ncref_store_node_at(store, i), err));
    }
    return NC_NOERR;
}

bool ncref_written_has(const void *record, uint64_t object)
{
    const struct ncref_ranges *left_out = record;
    if (!left_out)
        return false;
    size_t next = ncref_ranges_seek(left_out, object);
    return next == left_out->count || left_out->items[next].offset > object;
}
