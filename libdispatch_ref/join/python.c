/* What xarray with fsspec cannot read from a set. */
#include "join/join.h"

#include "base/log.h"
#include "sources/zarr/annotations.h"

#include <string.h>

#define MOST_NAMED 8

struct list {
    struct ncref_buf text;
    size_t count;
};

static void add(struct list *list, const char *folder, size_t folder_size, const char *name,
                const char *reason)
{
    if (list->count++ < MOST_NAMED)
        ncref_buf_printf(&list->text, "%s%.*s%s (%s)", list->count > 1 ? ", " : "",
                         (int)folder_size, folder, name, reason);
}

static const char *codec_obstacle(const struct ncref_layout *array)
{
    bool has_checksum = false;
    for (size_t i = 0; !array->unreadable && i < ncref_pipeline_length(array->pipeline); i++) {
        const char *name = ncref_pipeline_name(array->pipeline, i);
        /* numcodecs has none of these: HDF5's rarer filters, and v3's byte order. */
        if (strstr(name, "imagecodecs_") || strstr(name, "hdf5_") || strcmp(name, "bytes") == 0)
            return name;
        /* numcodecs shuffles only whole elements, and the checksum adds four bytes. */
        if (has_checksum && strcmp(name, "shuffle") == 0 && array->dtype.size > 0 &&
            4 % array->dtype.size != 0)
            return "fletcher32 before shuffle";
        has_checksum |= strcmp(name, "fletcher32") == 0;
    }
    return NULL;
}

void ncref_join_warn_about_python(const struct ncref_store *store)
{
    struct list list = {0};
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        const char *parts = strstr(node->path, NCREF_SEGMENTS);
        const char *obstacle = node->array && !parts ? codec_obstacle(node->array) : NULL;
        if (obstacle)
            add(&list, "", 0, node->path, obstacle);
        const struct ncref_item *segmented =
            parts ? ncref_json_member(node->attributes, NCREF_SEGMENTS) : NULL;
        if (!segmented || !ncref_json_is_object(segmented))
            continue;
        for (const struct ncref_item *item = segmented->first; item; item = item->next)
            add(&list, node->path, (size_t)(parts - node->path), item->name,
                "segments: chunks or packing do not line up");
    }
    if (list.count > MOST_NAMED)
        ncref_buf_printf(&list.text, " and %zu more", list.count - MOST_NAMED);
    if (list.text.data)
        ncref_log(NCREF_LOG_ERROR,
                  "Python's Zarr readers cannot read %s; netCDF programs can, and ncref copy makes "
                  "a store for both",
                  list.text.data);
    ncref_buf_reset(&list.text);
}
