#include "refs/zarr/written.h"

#include "base/json_tree.h"

#include <stdlib.h>

static int give_to_array(struct ncref_store *store, const struct ncref_node *group,
                         const struct ncref_item *record, struct ncref_error *err)
{
    char *path = ncref_format("%s%s%s", group->path, *group->path ? "/" : "", record->name);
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

int ncref_written_move_to_arrays(struct ncref_store *store, struct ncref_error *err)
{
    int status = NC_NOERR;
    for (size_t i = 0; i < store->nodes.count && status == NC_NOERR; i++) {
        const struct ncref_node *group = ncref_store_node_at(store, i);
        struct ncref_item *records =
            ncref_json_take_member(group->attributes, NCREF_MEMBERS_WRITTEN);
        for (const struct ncref_item *record = ncref_json_is_object(records) ? records->first
                                                                             : NULL;
             record && status == NC_NOERR; record = record->next)
            status = give_to_array(store, group, record, err);
        ncref_json_free(records);
    }
    return status;
}
