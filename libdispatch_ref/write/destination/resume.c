/* Going on from the objects that an earlier run of the same copy left in the destination.
 *
 * A local file that was renamed into place survives a kill, but a power cut may leave it partial.
 * Rather than sync each, a process syncs the file system now and then, and keeps a checkpoint file
 * in the destination: its machine's boot id, and the time before which its files are safe. */
#include "write/destination/steps.h"

#include "io/local/errors.h"
#include "io/location.h"
#include "io/write.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Early syncs let the disk work during a short copy too, and not only after it. */
#define FIRST_INTERVAL_NS (NCREF_SECOND_NS / 50)
#define LONGEST_INTERVAL_NS (30 * NCREF_SECOND_NS)

#define MOST_CHECKPOINT_BYTES (sizeof(struct ncref_boot_id) + 32)

struct checkpoint {
    struct ncref_folder folder;
    int opened; /* the folder, from the start, since syncfs reports only the errors after that */
    char key[sizeof NCREF_CHECKPOINT_PREFIX + 20];
    struct ncref_error error; /* the timer's first failure */
};

/* The time is the file system's own, which on a file server may differ from this machine's. */
static int write_checkpoint(const struct checkpoint *checkpoint, bool syncs,
                            struct ncref_error *err)
{
    struct stat info;
    if (utimensat(checkpoint->opened, NCREF_COPY_MARKER, NULL, 0) != 0 ||
        fstatat(checkpoint->opened, NCREF_COPY_MARKER, &info, 0) != 0)
        return ncref_fail_errno_at(err, checkpoint->folder.location, "keep the marker of the copy");
    if (syncs && syncfs(checkpoint->opened) != 0)
        return ncref_fail_errno_at(err, checkpoint->folder.location, "write");
    char text[MOST_CHECKPOINT_BYTES];
    snprintf(text, sizeof text, "%" PRId64 " %s\n", ncref_nanoseconds(info.st_mtim),
             ncref_boot_id().text);
    return ncref_key_put(checkpoint->folder, checkpoint->key, text, strlen(text),
                         NCREF_WRITE_DURABLE, err);
}

static void renew_checkpoint(void *context)
{
    struct checkpoint *checkpoint = context;
    if (checkpoint->error.code == NC_NOERR)
        checkpoint->error.code = write_checkpoint(checkpoint, true, &checkpoint->error);
}

int ncref_destination_fill(const struct ncref_destination *destination, size_t share,
                           int (*write)(void *context, struct ncref_error *err), void *context,
                           struct ncref_error *err)
{
    const char *location = destination->folder.location;
    if (!ncref_location_is_local(location))
        return write(context, err);
    struct checkpoint checkpoint = {.folder = destination->folder,
                                    .opened = open(location, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (checkpoint.opened < 0)
        return ncref_fail_errno_at(err, location, "open");
    snprintf(checkpoint.key, sizeof checkpoint.key, NCREF_CHECKPOINT_PREFIX "%zu", share);
    struct ncref_timer timer = {.callback = renew_checkpoint,
                                .context = &checkpoint,
                                .interval_ns = FIRST_INTERVAL_NS,
                                .longest_interval_ns = LONGEST_INTERVAL_NS};
    int status = write_checkpoint(&checkpoint, false, err);
    if (status == NC_NOERR && fsync(checkpoint.opened) != 0 && errno != EINVAL)
        status = ncref_fail_errno_at(err, location, "write");
    if (status == NC_NOERR) {
        ncref_timer_start(&timer);
        status = write(context, err);
        ncref_timer_stop(&timer);
    }
    if (status == NC_NOERR && checkpoint.error.code != NC_NOERR)
        status = NCREF_FAIL(err, checkpoint.error.code, "%s", checkpoint.error.text);
    if (status == NC_NOERR && syncfs(checkpoint.opened) != 0)
        status = ncref_fail_errno_at(err, location, "write");
    close(checkpoint.opened);
    NCREF_TRY(status);
    return ncref_io_delete(destination->settings, location, &(const char *){checkpoint.key}, 1,
                           err);
}

static bool is_checkpoint(const char *key)
{
    return strncmp(key, NCREF_CHECKPOINT_PREFIX, strlen(NCREF_CHECKPOINT_PREFIX)) == 0;
}

/* Lowers *safe_before_ns to the checkpoint's time, or to 0 if it makes no sense. A checkpoint of
 * this machine since its last start casts no doubt, because its files are in memory at least. */
static int read_checkpoint(struct ncref_folder folder, const char *key, int64_t *safe_before_ns,
                           struct ncref_error *err)
{
    struct ncref_request reply;
    char text[MOST_CHECKPOINT_BYTES] = {0};
    int status = ncref_key_get(folder, key, &reply, err);
    if (reply.body.size > 0)
        memcpy(text, reply.body.data, ncref_min(reply.body.size, sizeof text - 1));
    ncref_block_reset(&reply.body);
    char *rest = NULL;
    int64_t time_ns = strtoll(text, &rest, 10);
    struct ncref_boot_id own = ncref_boot_id();
    if (!(own.text[0] && strstr(rest, own.text)) && time_ns < *safe_before_ns)
        *safe_before_ns = time_ns;
    return status;
}

/* A copy is right without this, so a failure is only noted. And only a copy that was stopped, and
 * so left its marker, is likely to have left uploads. */
void ncref_abort_uploads(const struct ncref_destination *destination, ncref_key_filter *is_own,
                         const void *context)
{
    struct ncref_folder folder = destination->folder;
    struct ncref_error err;
    if (ncref_location_is_local(folder.location))
        return;
    int status =
        ncref_bucket_abort_uploads(folder.settings, folder.location, is_own, context, &err);
    if (status != NC_NOERR && destination->contents.has_marker)
        ncref_observer_note(destination->observer,
                            "parts of earlier uploads may still take space: %s", err.text);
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
    struct ncref_map partial;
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
        return ncref_map_put(&search->partial, entry->name, NULL, err);
    if (array) {
        ncref_output_set_written(array, object);
        search->written_count++;
    }
    return NC_NOERR;
}

int ncref_resume(const struct ncref_destination *destination, struct ncref_error *err)
{
    struct ncref_folder folder = destination->folder;
    ncref_abort_uploads(destination, is_object, destination->output);
    struct search search = {.output = destination->output, .safe_before_ns = INT64_MAX};
    struct ncref_map checkpoints = {0};
    int status = ncref_location_is_local(folder.location)
                     ? ncref_keys_list(&checkpoints, folder, NCREF_CHILDREN, is_checkpoint, err)
                     : NC_NOERR;
    for (size_t i = 0; i < checkpoints.count && status == NC_NOERR; i++)
        status = read_checkpoint(folder, checkpoints.entries[i].key, &search.safe_before_ns, err);
    if (status == NC_NOERR)
        status = ncref_io_list(folder.settings, folder.location, "", NCREF_DESCENDANTS, visit,
                               &search, err);
    status = ncref_keys_delete(&search.partial, folder, status, err);
    /* The checkpoints may go once all that they cast doubt on is gone or on the disk. */
    if (status == NC_NOERR)
        status = ncref_folder_sync(folder, err);
    NCREF_TRY(ncref_keys_delete(&checkpoints, folder, status, err));
    ncref_observer_note(destination->observer,
                        "%s: resuming, with %" PRIu64 " chunks or shards in place",
                        ncref_location_shown(folder.location).text, search.written_count);
    return NC_NOERR;
}
