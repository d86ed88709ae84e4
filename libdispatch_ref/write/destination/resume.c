#include "write/destination/resume.h"

#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "write/destination/checkpoint.h"

#include <inttypes.h>

void ncref_abort_uploads(const struct ncref_settings *settings, const char *folder,
                         ncref_key_filter *is_own, const void *context,
                         const struct ncref_observer *observer)
{
    struct ncref_error err;
    if (!ncref_location_is_local(folder) &&
        ncref_bucket_abort_uploads(settings, folder, is_own, context, &err) != NC_NOERR)
        ncref_observer_note(observer, "parts of earlier uploads may still take space: %s",
                            err.text);
}

/* The array that has an object with this key, or null. */
static const struct ncref_output_array *find_object(const struct ncref_output *output,
                                                    const char *key, uint64_t *object)
{
    const char *name = NULL;
    const struct ncref_output_array *array = ncref_key_find_folder(&output->arrays, key, &name);
    return array && ncref_key_find_object(array->stored, name, object) ? array : NULL;
}

static bool is_object(const void *output, const char *key)
{
    return find_object(output, key, &(uint64_t){0}) != NULL;
}

struct search {
    const struct ncref_output *output;
    struct ncref_keys partial;
    int64_t safe_before_ns;
    uint64_t written_count;
};

static int visit(void *context, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    struct search *search = context;
    uint64_t object = 0;
    const struct ncref_output_array *array = find_object(search->output, entry->name, &object);
    if (ncref_name_is_temporary(entry->name) ||
        (array && (entry->size == 0 || entry->modified_ns >= search->safe_before_ns)))
        return ncref_keys_add(&search->partial, entry->name, err);
    if (array) {
        ncref_output_set_written(array, object);
        search->written_count++;
    }
    return NC_NOERR;
}

int ncref_resume(const struct ncref_settings *settings, const struct ncref_output *output,
                 const char *folder, const struct ncref_observer *observer, struct ncref_error *err)
{
    ncref_abort_uploads(settings, folder, is_object, output, observer);
    struct search search = {.output = output};
    struct ncref_keys stamps = {0};
    int status = ncref_checkpoint_read(settings, folder, &stamps, &search.safe_before_ns, err);
    if (status == NC_NOERR)
        status = ncref_io_list(settings, folder, NCREF_DESCENDANTS, visit, &search, err);
    status = ncref_keys_delete(settings, &search.partial, folder, status, err);
    /* The stamps may go once all that they cast doubt on is gone or on the disk. */
    if (status == NC_NOERR)
        status = ncref_checkpoint_flush(folder, err);
    NCREF_TRY(ncref_keys_delete(settings, &stamps, folder, status, err));
    ncref_observer_note(observer, "%s: resuming, with %" PRIu64 " chunks or shards in place",
                        ncref_location_shown(folder).text, search.written_count);
    return NC_NOERR;
}
