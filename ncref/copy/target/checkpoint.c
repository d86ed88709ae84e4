#include "copy/target/checkpoint.h"

#include "base/thread.h"
#include "copy/target/marker.h"
#include "io/list.h"
#include "io/local/errors.h"
#include "io/location.h"
#include "io/write.h"
#include "ranks/ranks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP_PREFIX NCREF_COPY_MARKER "-"
#define NS_PER_SECOND INT64_C(1000000000)
/* Early syncs let the disk work during a short copy too, and not only after it. */
#define FIRST_INTERVAL_NS (NS_PER_SECOND / 50)
#define LONGEST_INTERVAL_NS (30 * NS_PER_SECOND)

struct ncref_checkpoints {
    const char *target;
    int folder; /* open from the start, since syncfs reports only the errors after that */
    char key[sizeof STAMP_PREFIX + 20];
    pthread_t thread;
    bool has_thread;
    sem_t stop;
    int status;
    struct ncref_error error;
};

struct boot_id {
    char text[40];
};

/* Empty if it is not known. */
static struct boot_id this_boot(void)
{
    struct boot_id id = {{0}};
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fscanf(file, "%39s", id.text) != 1)
        id.text[0] = '\0';
    if (file)
        fclose(file);
    return id;
}

static int sync_folder(int folder, const char *target, struct ncref_error *err)
{
    return syncfs(folder) == 0 ? NC_NOERR : ncref_fail_errno_at(err, target, "write");
}

static int open_folder(const char *target, int *folder, struct ncref_error *err)
{
    *folder = open(target, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *folder >= 0 ? NC_NOERR : ncref_fail_errno_at(err, target, "open");
}

int ncref_checkpoint_flush(const char *target, struct ncref_error *err)
{
    int folder = -1;
    if (!ncref_location_is_local(target))
        return NC_NOERR;
    NCREF_TRY(open_folder(target, &folder, err));
    int status = sync_folder(folder, target, err);
    close(folder);
    return status;
}

/* The time is the file system's own, which on a file server may differ from this machine's. */
static int stamp(const struct ncref_checkpoints *checkpoints, bool syncs, struct ncref_error *err)
{
    struct stat info;
    if (utimensat(checkpoints->folder, NCREF_COPY_MARKER, NULL, 0) != 0 ||
        fstatat(checkpoints->folder, NCREF_COPY_MARKER, &info, 0) != 0)
        return ncref_fail_errno_at(err, checkpoints->target, "keep the marker of the copy");
    if (syncs)
        NCREF_TRY(sync_folder(checkpoints->folder, checkpoints->target, err));
    char text[sizeof(struct boot_id) + 32];
    snprintf(text, sizeof text, "%" PRId64 " %s\n",
             info.st_mtim.tv_sec * NS_PER_SECOND + info.st_mtim.tv_nsec, this_boot().text);
    return ncref_target_put(checkpoints->target, checkpoints->key, text, err);
}

static bool is_stopped_within(struct ncref_checkpoints *checkpoints, int64_t interval_ns)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t ns = until.tv_nsec + interval_ns;
    until = (struct timespec){until.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    return sem_timedwait(&checkpoints->stop, &until) == 0;
}

static void *keep_syncing(void *argument)
{
    struct ncref_checkpoints *checkpoints = argument;
    for (int64_t interval_ns = FIRST_INTERVAL_NS;
         checkpoints->status == NC_NOERR && !is_stopped_within(checkpoints, interval_ns);
         interval_ns += interval_ns < LONGEST_INTERVAL_NS ? interval_ns / 2 : 0)
        checkpoints->status = stamp(checkpoints, true, &checkpoints->error);
    return NULL;
}

int ncref_checkpoints_start(const char *target, struct ncref_checkpoints **checkpoints,
                            struct ncref_error *err)
{
    *checkpoints = NULL;
    if (!ncref_location_is_local(target))
        return NC_NOERR;
    struct ncref_checkpoints *made = *checkpoints = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->target = target;
    snprintf(made->key, sizeof made->key, STAMP_PREFIX "%zu", ncref_rank());
    sem_init(&made->stop, 0, 0);
    NCREF_TRY(open_folder(target, &made->folder, err));
    NCREF_TRY(stamp(made, false, err));
    if (fsync(made->folder) != 0 && errno != EINVAL)
        return ncref_fail_errno_at(err, target, "write");
    made->has_thread = ncref_thread_start(&made->thread, keep_syncing, made);
    return NC_NOERR;
}

static int sync_and_unstamp(const struct ncref_checkpoints *checkpoints, struct ncref_error *err)
{
    const char *const keys[] = {checkpoints->key};
    *err = checkpoints->error;
    NCREF_TRY(checkpoints->status);
    NCREF_TRY(sync_folder(checkpoints->folder, checkpoints->target, err));
    return ncref_io_delete(checkpoints->target, keys, 1, err);
}

int ncref_checkpoints_end(struct ncref_checkpoints *checkpoints, int status,
                          struct ncref_error *err)
{
    if (!checkpoints)
        return status;
    sem_post(&checkpoints->stop);
    if (checkpoints->has_thread)
        pthread_join(checkpoints->thread, NULL);
    if (status == NC_NOERR)
        status = sync_and_unstamp(checkpoints, err);
    if (checkpoints->folder >= 0)
        close(checkpoints->folder);
    sem_destroy(&checkpoints->stop);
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
    char text[sizeof(struct boot_id) + 32] = {0};
    if (stamp_text->size > 0)
        memcpy(text, stamp_text->data, ncref_min(stamp_text->size, sizeof text - 1));
    char *rest = NULL;
    int64_t time_ns = strtoll(text, &rest, 10);
    struct boot_id own = this_boot();
    return own.text[0] && strstr(rest, own.text) ? INT64_MAX : time_ns;
}

int ncref_checkpoint_read(struct ncref_keys *stamps, int64_t *safe_before_ns,
                          struct ncref_error *err)
{
    *safe_before_ns = INT64_MAX;
    if (!ncref_location_is_local(stamps->folder))
        return NC_NOERR;
    NCREF_TRY(ncref_io_list(stamps->folder, NCREF_CHILDREN, visit, stamps, err));
    for (size_t i = 0; i < stamps->count; i++) {
        struct ncref_block text = {0};
        NCREF_TRY(ncref_target_get(stamps->folder, stamps->keys[i], &text, err));
        int64_t time_ns = safe_before(&text);
        *safe_before_ns = time_ns < *safe_before_ns ? time_ns : *safe_before_ns;
        ncref_block_reset(&text);
    }
    return NC_NOERR;
}
