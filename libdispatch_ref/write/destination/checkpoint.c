#include "write/destination/checkpoint.h"

#include "io/list.h"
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

static int sync_folder(int folder, const char *destination, struct ncref_error *err)
{
    return syncfs(folder) == 0 ? NC_NOERR : ncref_fail_errno_at(err, destination, "write");
}

static int open_folder(const char *destination, int *folder, struct ncref_error *err)
{
    *folder = open(destination, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *folder >= 0 ? NC_NOERR : ncref_fail_errno_at(err, destination, "open");
}

int ncref_checkpoint_flush(const char *destination, struct ncref_error *err)
{
    int folder = -1;
    if (!ncref_location_is_local(destination))
        return NC_NOERR;
    NCREF_TRY(open_folder(destination, &folder, err));
    int status = sync_folder(folder, destination, err);
    close(folder);
    return status;
}

/* The time is the file system's own, which on a file server may differ from this machine's. */
static int stamp(const struct ncref_checkpoints *checkpoints, bool syncs, struct ncref_error *err)
{
    struct stat info;
    if (utimensat(checkpoints->folder, NCREF_COPY_MARKER, NULL, 0) != 0 ||
        fstatat(checkpoints->folder, NCREF_COPY_MARKER, &info, 0) != 0)
        return ncref_fail_errno_at(err, checkpoints->destination, "keep the marker of the copy");
    if (syncs)
        NCREF_TRY(sync_folder(checkpoints->folder, checkpoints->destination, err));
    char text[sizeof(struct ncref_boot_id) + 32];
    snprintf(text, sizeof text, "%" PRId64 " %s\n",
             info.st_mtim.tv_sec * NCREF_SECOND_NS + info.st_mtim.tv_nsec, ncref_boot_id().text);
    return ncref_key_put(checkpoints->settings, checkpoints->destination, checkpoints->key, text,
                         NCREF_WRITE_DURABLE, err);
}

static void sync_and_stamp(void *context)
{
    struct ncref_checkpoints *checkpoints = context;
    if (checkpoints->error.code == NC_NOERR)
        checkpoints->error.code = stamp(checkpoints, true, &checkpoints->error);
}

int ncref_checkpoints_start(const struct ncref_settings *settings,
                            struct ncref_checkpoints *checkpoints, const char *destination,
                            size_t share, struct ncref_error *err)
{
    *checkpoints =
        (struct ncref_checkpoints){.settings = settings,
                                   .destination = destination,
                                   .folder = -1,
                                   .ticker = {.chore = sync_and_stamp,
                                              .context = checkpoints,
                                              .interval_ns = FIRST_INTERVAL_NS,
                                              .longest_interval_ns = LONGEST_INTERVAL_NS}};
    if (!ncref_location_is_local(destination))
        return NC_NOERR;
    snprintf(checkpoints->key, sizeof checkpoints->key, NCREF_STAMP_PREFIX "%zu", share);
    NCREF_TRY(open_folder(destination, &checkpoints->folder, err));
    NCREF_TRY(stamp(checkpoints, false, err));
    if (fsync(checkpoints->folder) != 0 && errno != EINVAL)
        return ncref_fail_errno_at(err, destination, "write");
    ncref_ticker_start(&checkpoints->ticker);
    return NC_NOERR;
}

static int sync_and_unstamp(const struct ncref_checkpoints *checkpoints, struct ncref_error *err)
{
    const char *const keys[] = {checkpoints->key};
    *err = checkpoints->error;
    NCREF_TRY(err->code);
    NCREF_TRY(sync_folder(checkpoints->folder, checkpoints->destination, err));
    return ncref_io_delete(checkpoints->settings, checkpoints->destination, keys, 1, err);
}

int ncref_checkpoints_end(struct ncref_checkpoints *checkpoints, int status,
                          struct ncref_error *err)
{
    if (checkpoints->folder < 0)
        return status;
    ncref_ticker_stop(&checkpoints->ticker);
    if (status == NC_NOERR)
        status = sync_and_unstamp(checkpoints, err);
    close(checkpoints->folder);
    return status;
}

static int add_if_stamp(void *stamps, const struct ncref_folder_entry *entry,
                        struct ncref_error *err)
{
    bool is_stamp = strncmp(entry->name, NCREF_STAMP_PREFIX, strlen(NCREF_STAMP_PREFIX)) == 0;
    return is_stamp && !entry->is_folder ? ncref_keys_add(stamps, entry->name, err) : NC_NOERR;
}

/* A stamp that makes no sense gives the time 0, so that no file is trusted. */
static int64_t safe_before(const struct ncref_block *stamp_text)
{
    char text[sizeof(struct ncref_boot_id) + 32] = {0};
    if (stamp_text->size > 0)
        memcpy(text, stamp_text->data, ncref_min(stamp_text->size, sizeof text - 1));
    char *rest = NULL;
    int64_t time_ns = strtoll(text, &rest, 10);
    struct ncref_boot_id own = ncref_boot_id();
    return own.text[0] && strstr(rest, own.text) ? INT64_MAX : time_ns;
}

int ncref_checkpoint_read(const struct ncref_settings *settings, const char *destination,
                          struct ncref_keys *stamps, int64_t *safe_before_ns,
                          struct ncref_error *err)
{
    *safe_before_ns = INT64_MAX;
    if (!ncref_location_is_local(destination))
        return NC_NOERR;
    int status = ncref_io_list(settings, destination, NCREF_CHILDREN, add_if_stamp, stamps, err);
    for (size_t i = 0; i < stamps->count && status == NC_NOERR; i++) {
        struct ncref_request reply;
        status = ncref_key_get(settings, destination, stamps->keys[i], &reply, err);
        int64_t time_ns = safe_before(&reply.body);
        *safe_before_ns = time_ns < *safe_before_ns ? time_ns : *safe_before_ns;
        ncref_block_reset(&reply.body);
    }
    return status;
}
