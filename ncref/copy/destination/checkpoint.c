#include "copy/destination/checkpoint.h"

#include "copy/destination/marker.h"
#include "copy/destination/process.h"
#include "copy/destination/ticker.h"
#include "io/list.h"
#include "io/local/errors.h"
#include "io/location.h"
#include "io/write.h"
#include "ranks/ranks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP_PREFIX NCREF_COPY_MARKER "-"
/* Early syncs let the disk work during a short copy too, and not only after it. */
#define FIRST_INTERVAL_NS (NCREF_NS_PER_SECOND / 50)
#define LONGEST_INTERVAL_NS (30 * NCREF_NS_PER_SECOND)

struct ncref_checkpoints {
    const char *destination;
    int folder; /* open from the start, since syncfs reports only the errors after that */
    char key[sizeof STAMP_PREFIX + 20];
    struct ncref_ticker ticker;
    int status;
    struct ncref_error error;
};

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
             info.st_mtim.tv_sec * NCREF_NS_PER_SECOND + info.st_mtim.tv_nsec,
             ncref_boot_id().text);
    return ncref_key_put(checkpoints->destination, checkpoints->key, text, err);
}

static void sync_and_stamp(void *context)
{
    struct ncref_checkpoints *checkpoints = context;
    if (checkpoints->status == NC_NOERR)
        checkpoints->status = stamp(checkpoints, true, &checkpoints->error);
}

int ncref_checkpoints_start(const char *destination, struct ncref_checkpoints **checkpoints,
                            struct ncref_error *err)
{
    *checkpoints = NULL;
    if (!ncref_location_is_local(destination))
        return NC_NOERR;
    struct ncref_checkpoints *made = *checkpoints = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->destination = destination;
    snprintf(made->key, sizeof made->key, STAMP_PREFIX "%zu", ncref_rank());
    NCREF_TRY(open_folder(destination, &made->folder, err));
    NCREF_TRY(stamp(made, false, err));
    if (fsync(made->folder) != 0 && errno != EINVAL)
        return ncref_fail_errno_at(err, destination, "write");
    made->ticker = (struct ncref_ticker){.chore = sync_and_stamp,
                                         .context = made,
                                         .interval_ns = FIRST_INTERVAL_NS,
                                         .longest_interval_ns = LONGEST_INTERVAL_NS};
    ncref_ticker_start(&made->ticker);
    return NC_NOERR;
}

static int sync_and_unstamp(const struct ncref_checkpoints *checkpoints, struct ncref_error *err)
{
    const char *const keys[] = {checkpoints->key};
    *err = checkpoints->error;
    NCREF_TRY(checkpoints->status);
    NCREF_TRY(sync_folder(checkpoints->folder, checkpoints->destination, err));
    return ncref_io_delete(ncref_settings_current(), checkpoints->destination, keys, 1, err);
}

int ncref_checkpoints_end(struct ncref_checkpoints *checkpoints, int status,
                          struct ncref_error *err)
{
    if (!checkpoints)
        return status;
    ncref_ticker_stop(&checkpoints->ticker);
    if (status == NC_NOERR)
        status = sync_and_unstamp(checkpoints, err);
    if (checkpoints->folder >= 0)
        close(checkpoints->folder);
    free(checkpoints);
    return status;
}

static int visit(void *context, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    bool is_stamp = strncmp(entry->name, STAMP_PREFIX, strlen(STAMP_PREFIX)) == 0;
    return is_stamp && !entry->is_folder ? ncref_keys_add(context, entry->name, err) : NC_NOERR;
}

/* A stamp that makes no sense vouches for nothing. */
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

int ncref_checkpoint_read(struct ncref_keys *stamps, int64_t *safe_before_ns,
                          struct ncref_error *err)
{
    *safe_before_ns = INT64_MAX;
    if (!ncref_location_is_local(stamps->folder))
        return NC_NOERR;
    NCREF_TRY(ncref_io_list(ncref_settings_current(), stamps->folder, NCREF_CHILDREN, visit, stamps,
                            err));
    for (size_t i = 0; i < stamps->count; i++) {
        struct ncref_block text = {0};
        NCREF_TRY(ncref_key_get(stamps->folder, stamps->keys[i], &text, err));
        int64_t time_ns = safe_before(&text);
        *safe_before_ns = time_ns < *safe_before_ns ? time_ns : *safe_before_ns;
        ncref_block_reset(&text);
    }
    return NC_NOERR;
}
