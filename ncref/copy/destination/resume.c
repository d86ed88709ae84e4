#include "copy/destination/resume.h"

#include "base/log.h"
#include "copy/destination/checkpoint.h"
#include "copy/destination/files.h"
#include "copy/destination/keys.h"
#include "copy/destination/marker.h"
#include "io/cloud/abandoned.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"

#include <inttypes.h>
#include <stdlib.h>

struct search {
    struct ncref_map arrays; /* by path */
    struct ncref_keys doomed;
    int64_t safe_before_ns;
    uint64_t done_count;
};

static int visit(void *context, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    struct search *search = context;
    if (ncref_name_is_temporary(entry->name))
        return ncref_keys_add(&search->doomed, entry->name, err);
    const char *name = NULL;
    uint64_t object = 0;
    const struct ncref_map_entry *folder =
        ncref_key_find_folder(&search->arrays, entry->name, &name);
    struct ncref_copy_array *array = folder ? folder->value : NULL;
    if (!array || !ncref_key_find_object(array->stored, name, &object))
        return NC_NOERR;
    if (entry->size == 0 || entry->modified_ns >= search->safe_before_ns)
        return ncref_keys_add(&search->doomed, entry->name, err);
    ncref_copy_set_done(array, object);
    search->done_count++;
    return NC_NOERR;
}

static int index_arrays(struct ncref_copy_plan *plan, struct ncref_map *arrays,
                        struct ncref_error *err)
{
    for (size_t i = 0; i < plan->array_count; i++) {
        const char *path = plan->arrays[i].documents.path;
        struct ncref_map_entry *entry = ncref_map_add(arrays, path, strlen(path));
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        entry->value = &plan->arrays[i];
    }
    return NC_NOERR;
}

/* `folders` maps paths to the members of a marker's nodes. */
static bool is_chunk_of_array(const void *folders, const char *key)
{
    const char *name = NULL;
    const struct ncref_map_entry *folder = ncref_key_find_folder(folders, key, &name);
    return folder && ncref_json_is_true(folder->value) && ncref_key_is_like_chunk(name);
}

static int abort_uploads(const char *destination, const struct ncref_item *nodes,
                         struct ncref_error *err)
{
    struct ncref_map folders = {0};
    int status = NC_NOERR;
    struct ncref_item *node;
    NCREF_JSON_EACH (node, nodes) {
        struct ncref_map_entry *entry = ncref_map_add(&folders, node->name, strlen(node->name));
        if (entry)
            entry->value = node;
        else
            status = NCREF_FAIL_MEMORY(err);
    }
    if (status == NC_NOERR)
        status = ncref_bucket_abort_uploads(ncref_settings_current(), destination,
                                            is_chunk_of_array, &folders, err);
    ncref_map_reset(&folders, NULL);
    return status;
}

void ncref_resume_abort_uploads(const char *destination, const struct ncref_item *nodes,
                                bool was_stopped)
{
    struct ncref_error err;
    if (!ncref_location_is_local(destination) &&
        abort_uploads(destination, nodes, &err) != NC_NOERR)
        ncref_log(was_stopped ? NCREF_LOG_ERROR : NCREF_LOG_INFO,
                  "parts of earlier uploads may still take space: %s", err.text);
}

int ncref_resume_find(struct ncref_copy_plan *plan, const char *destination,
                      const struct ncref_item *marker, struct ncref_error *err)
{
    ncref_resume_abort_uploads(destination, ncref_marker_nodes(marker), true);
    struct search search = {.doomed.folder = destination};
    struct ncref_keys stamps = {.folder = destination};
    int status = index_arrays(plan, &search.arrays, err);
    if (status == NC_NOERR)
        status = ncref_checkpoint_read(&stamps, &search.safe_before_ns, err);
    if (status == NC_NOERR)
        status = ncref_io_list(ncref_settings_current(), destination, NCREF_DESCENDANTS, visit,
                               &search, err);
    status = ncref_keys_delete(&search.doomed, status, err);
    /* The stamps may go once all that they cast doubt on is gone or on the disk. */
    if (status == NC_NOERR)
        status = ncref_checkpoint_flush(destination, err);
    status = ncref_keys_delete(&stamps, status, err);
    if (status == NC_NOERR)
        ncref_log(NCREF_LOG_ERROR, "%s: resuming, with %" PRIu64 " chunks or shards in place",
                  ncref_location_shown(destination).text, search.done_count);
    ncref_map_reset(&search.arrays, NULL);
    return status;
}
