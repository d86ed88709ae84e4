#include "write/destination/resume.h"

#include "io/local/errors.h"
#include "io/location.h"
#include "io/write.h"
#include "write/destination/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Early syncs let the disk work during a short copy too, and not only after it. */
#define FIRST_INTERVAL_NS (NCREF_SECOND_NS / 50)
#define LONGEST_INTERVAL_NS (30 * NCREF_SECOND_NS)

#define MOST_STAMP_BYTES (sizeof(struct ncref_boot_id) + 32)

/* The time is the file system's own, which on a file server may differ from this machine's. */
static int stamp(const struct ncref_checkpoints *checkpoints, bool syncs, struct ncref_error *err)
{
    struct stat info;
    if (utimensat(checkpoints->opened, NCREF_COPY_MARKER, NULL, 0) != 0 ||
        fstatat(checkpoints->opened, NCREF_COPY_MARKER, &info, 0) != 0)
        return ncref_fail_errno_at(err, checkpoints->folder.location,
                                   "keep the marker of the copy");
    if (syncs && syncfs(checkpoints->opened) != 0)
        return ncref_fail_errno_at(err, checkpoints->folder.location, "write");
    char text[MOST_STAMP_BYTES];
    snprintf(text, sizeof text, "%" PRId64 " %s\n",
             info.st_mtim.tv_sec * NCREF_SECOND_NS + info.st_mtim.tv_nsec, ncref_boot_id().text);
    return ncref_key_put(checkpoints->folder, checkpoints->key, text, NCREF_WRITE_DURABLE, err);
}

static void sync_and_stamp(void *context)
{
    struct ncref_checkpoints *checkpoints = context;
    if (checkpoints->error.code == NC_NOERR)
        checkpoints->error.code = stamp(checkpoints, true, &checkpoints->error);
}

int ncref_checkpoints_start(struct ncref_checkpoints *checkpoints, struct ncref_folder folder,
                            size_t share, struct ncref_error *err)
{
    *checkpoints = (struct ncref_checkpoints){.folder = folder, .opened = -1};
    if (!ncref_location_is_local(folder.location))
        return NC_NOERR;
    snprintf(checkpoints->key, sizeof checkpoints->key, NCREF_STAMP_PREFIX "%zu", share);
    checkpoints->opened = open(folder.location, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (checkpoints->opened < 0)
        return ncref_fail_errno_at(err, folder.location, "open");
    NCREF_TRY(stamp(checkpoints, false, err));
    if (fsync(checkpoints->opened) != 0 && errno != EINVAL)
        return ncref_fail_errno_at(err, folder.location, "write");
    checkpoints->ticker = (struct ncref_ticker){.chore = sync_and_stamp,
                                                .context = checkpoints,
                                                .interval_ns = FIRST_INTERVAL_NS,
                                                .longest_interval_ns = LONGEST_INTERVAL_NS};
    ncref_ticker_start(&checkpoints->ticker);
    return NC_NOERR;
}

int ncref_checkpoints_end(struct ncref_checkpoints *checkpoints, int status,
                          struct ncref_error *err)
{
    struct ncref_folder folder = checkpoints->folder;
    if (checkpoints->opened < 0)
        return status;
    ncref_ticker_stop(&checkpoints->ticker);
    if (status == NC_NOERR && checkpoints->error.code != NC_NOERR)
        status = NCREF_FAIL(err, checkpoints->error.code, "%s", checkpoints->error.text);
    if (status == NC_NOERR && syncfs(checkpoints->opened) != 0)
        status = ncref_fail_errno_at(err, folder.location, "write");
    close(checkpoints->opened);
    NCREF_TRY(status);
    return ncref_io_delete(folder.settings, folder.location, &(const char *){checkpoints->key}, 1,
                           err);
}

static bool is_stamp(const char *key)
{
    return strncmp(key, NCREF_STAMP_PREFIX, strlen(NCREF_STAMP_PREFIX)) == 0;
}

/* Lowers *safe_before_ns to the stamp's time, or to 0 if it makes no sense. A stamp of this machine
 * since its last start casts no doubt, because its files are in memory at least. */
static int read_stamp(struct ncref_folder folder, const char *key, int64_t *safe_before_ns,
                      struct ncref_error *err)
{
    struct ncref_request reply;
    char text[MOST_STAMP_BYTES] = {0};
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

void ncref_abort_uploads(struct ncref_folder folder, ncref_key_filter *is_own, const void *context,
                         const struct ncref_observer *observer)
{
    struct ncref_error err;
    if (!ncref_location_is_local(folder.location) &&
        ncref_bucket_abort_uploads(folder.settings, folder.location, is_own, context, &err) !=
            NC_NOERR)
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

int ncref_resume(const struct ncref_output *output, struct ncref_folder folder,
                 const struct ncref_observer *observer, struct ncref_error *err)
{
    ncref_abort_uploads(folder, is_object, output, observer);
    struct search search = {.output = output, .safe_before_ns = INT64_MAX};
    struct ncref_keys stamps = {0};
    int status = ncref_location_is_local(folder.location)
                     ? ncref_keys_list(&stamps, folder, NCREF_CHILDREN, is_stamp, err)
                     : NC_NOERR;
    for (size_t i = 0; i < stamps.count && status == NC_NOERR; i++)
        status = read_stamp(folder, stamps.keys[i], &search.safe_before_ns, err);
    if (status == NC_NOERR)
        status =
            ncref_io_list(folder.settings, folder.location, NCREF_DESCENDANTS, visit, &search, err);
    status = ncref_keys_delete(&search.partial, folder, status, err);
    /* The stamps may go once all that they cast doubt on is gone or on the disk. */
    if (status == NC_NOERR)
        status = ncref_folder_sync(folder, err);
    NCREF_TRY(ncref_keys_delete(&stamps, folder, status, err));
    ncref_observer_note(observer, "%s: resuming, with %" PRIu64 " chunks or shards in place",
                        ncref_location_shown(folder.location).text, search.written_count);
    return NC_NOERR;
}
