#include "copy/destination/lock.h"

#include "base/checked.h"
#include "base/log.h"
#include "copy/destination/process.h"
#include "copy/destination/ticker.h"
#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Web servers often hide names that start with a dot, and overlap.c asks them for this one. */
#define PREFIX "ncref-lock"
#define RENEWAL_SECONDS 10
#define OVERDUE_SECONDS 30
#define EXPIRY_SECONDS 60
/* Copies that start together see each other and all step back, so they try again at other times. */
#define QUICK_TRIES 4
#define QUICK_PAUSE_US 50000

struct ncref_lock {
    const char *folder;
    uint64_t copy_id;
    char name[96];
    char *location;
    struct ncref_ticker ticker;
    pthread_mutex_t renewing;
    _Atomic int64_t renewed_s;
    atomic_bool is_lost;
};

/* This clock goes on while the machine sleeps. */
static int64_t now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec;
}

static bool parse_name(const char *name, uint64_t *copy_id, struct ncref_process *process)
{
    uint64_t *const fields[] = {copy_id, &process->machine, &process->id, &process->start};
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    name += strlen(PREFIX);
    for (size_t i = 0; i < NCREF_COUNT_OF(fields); i++) {
        size_t digits = *name == '-' ? strspn(name + 1, "0123456789abcdef") : 0;
        if (digits == 0)
            return false;
        *fields[i] = strtoull(name + 1, NULL, 16);
        name += 1 + digits;
    }
    return *name == '\0';
}

bool ncref_key_is_lock(const char *key)
{
    return parse_name(key, &(uint64_t){0}, &(struct ncref_process){0});
}

const char *ncref_lock_name(const struct ncref_lock *lock)
{
    return lock->name;
}

static int write_file(struct ncref_lock *lock, struct ncref_error *err)
{
    return ncref_io_put(ncref_settings_current(), lock->location, lock->name, strlen(lock->name),
                        NCREF_WRITE_IN_PLACE, err);
}

/* *modified_ns is by the server's clock, and 0 if that does not tell. */
static int probe_file(const char *folder, const char *name, bool *is_there, int64_t *modified_ns,
                      struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, name, &location, err));
    struct ncref_request request = {
        .location = location, .span = NCREF_SPAN_START, .length = 1, .flags = NCREF_MAY_BE_ABSENT};
    int status = ncref_io_run(ncref_settings_current(), &request, 1, err);
    *is_there = request.outcome != NCREF_GOT_ABSENT;
    *modified_ns = request.outcome == NCREF_GOT_BYTES ? request.identity.modified_ns : 0;
    ncref_block_reset(&request.body);
    free(location);
    return status == NCREF_EDENIED ? NC_NOERR : status; /* a bucket may allow writing alone */
}

/* What a listing shows. */
struct others {
    const struct ncref_lock *lock;
    struct ncref_contents contents;
    bool has_own;
    bool is_one_running;       /* on this machine */
    struct ncref_keys ended;   /* the locks of processes that are known to have ended */
    struct ncref_keys unknown; /* and those of other machines */
};

static int visit(void *context, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    struct others *others = context;
    uint64_t copy_id = 0;
    struct ncref_process process;
    if (entry->is_folder || !parse_name(entry->name, &copy_id, &process)) {
        ncref_contents_add(&others->contents, entry->name);
        return NC_NOERR;
    }
    others->has_own |= copy_id == others->lock->copy_id;
    if (copy_id == others->lock->copy_id)
        return NC_NOERR;
    enum ncref_process_state state = ncref_process_state(&process);
    others->is_one_running |= state == NCREF_PROCESS_RUNS;
    if (state == NCREF_PROCESS_RUNS)
        return NC_NOERR;
    return ncref_keys_add(state == NCREF_PROCESS_ENDED ? &others->ended : &others->unknown,
                          entry->name, err);
}

static int list_others(const struct ncref_lock *lock, struct others *others,
                       struct ncref_error *err)
{
    *others =
        (struct others){.lock = lock, .ended.folder = lock->folder, .unknown.folder = lock->folder};
    return ncref_io_list(ncref_settings_current(), lock->folder, NCREF_CHILDREN, visit, others,
                         err);
}

static void reset_others(struct others *others)
{
    ncref_keys_forget(&others->ended);
    ncref_keys_forget(&others->unknown);
}

/* A lock that may have expired is written again and then proven anew, as at the start. */
static int renew_locked(struct ncref_lock *lock, struct ncref_error *err)
{
    int64_t start_s = now_s();
    int64_t modified_ns = 0;
    bool is_there = false;
    NCREF_TRY(probe_file(lock->folder, lock->name, &is_there, &modified_ns, err));
    lock->is_lost |= !is_there;
    if (lock->is_lost)
        return NC_NOERR;
    NCREF_TRY(write_file(lock, err));
    if (now_s() - lock->renewed_s >= OVERDUE_SECONDS) {
        struct others others;
        int status = list_others(lock, &others, err);
        lock->is_lost |= others.is_one_running || others.unknown.count > 0;
        reset_others(&others);
        NCREF_TRY(status);
    }
    lock->renewed_s = start_s;
    return NC_NOERR;
}

static int renew_if_older(struct ncref_lock *lock, int64_t seconds, struct ncref_error *err)
{
    if (now_s() - lock->renewed_s < seconds)
        return NC_NOERR;
    pthread_mutex_lock(&lock->renewing);
    int status = now_s() - lock->renewed_s < seconds ? NC_NOERR : renew_locked(lock, err);
    pthread_mutex_unlock(&lock->renewing);
    return status;
}

/* A failure counts only once the lock is overdue, and then ncref_lock_check meets it itself. */
static void renew(void *lock)
{
    struct ncref_error ignored;
    (void)renew_if_older(lock, 0, &ignored);
}

int ncref_lock_check(struct ncref_lock *lock, struct ncref_error *err)
{
    NCREF_TRY(renew_if_older(lock, OVERDUE_SECONDS, err));
    if (!lock->is_lost)
        return NC_NOERR;
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s: this copy's lock was deleted, or expired and went to another copy",
                      ncref_location_shown(lock->folder).text);
}

static int new_lock(const char *folder, uint64_t copy_id, struct ncref_lock **lock,
                    struct ncref_error *err)
{
    struct ncref_process self = ncref_process_self();
    struct ncref_lock *made = malloc(sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    *made = (struct ncref_lock){.folder = folder,
                                .copy_id = copy_id,
                                .renewing = PTHREAD_MUTEX_INITIALIZER,
                                .ticker = {.chore = renew,
                                           .context = made,
                                           .interval_ns = RENEWAL_SECONDS * NCREF_NS_PER_SECOND}};
    snprintf(made->name, sizeof made->name, PREFIX "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
             copy_id, self.machine, self.id, self.start);
    int status = ncref_location_join(folder, made->name, &made->location, err);
    made->renewed_s = now_s();
    if (status == NC_NOERR)
        status = write_file(made, err);
    if (status == NC_NOERR) {
        *lock = made;
        return NC_NOERR;
    }
    free(made->location);
    free(made);
    ncref_error_prefix(err, "cannot lock %s", ncref_location_shown(folder).text);
    return status;
}

/* Adds the locks of other machines that have expired to those that have ended. *newest_ns is the
 * time of the newest of the rest, or 0 if there is none. */
static int find_expired(struct others *others, int64_t *newest_ns, struct ncref_error *err)
{
    const char *folder = others->lock->folder;
    int64_t now_ns = 0;
    bool is_there = false;
    *newest_ns = 0;
    if (others->unknown.count > 0)
        NCREF_TRY(probe_file(folder, others->lock->name, &is_there, &now_ns, err));
    for (size_t i = 0; i < others->unknown.count; i++) {
        const char *name = others->unknown.keys[i];
        int64_t modified_ns = 0;
        NCREF_TRY(probe_file(folder, name, &is_there, &modified_ns, err));
        if (is_there && modified_ns == 0)
            return NCREF_FAIL(err, NC_EEXIST,
                              "%s: another copy may be writing to it; if that one has ended, "
                              "delete its lock %s",
                              ncref_location_shown(folder).text, name);
        if (is_there && now_ns - modified_ns > EXPIRY_SECONDS * NCREF_NS_PER_SECOND)
            NCREF_TRY(ncref_keys_add(&others->ended, name, err));
        else if (modified_ns > *newest_ns)
            *newest_ns = modified_ns;
    }
    return NC_NOERR;
}

struct attempt {
    struct ncref_contents contents;
    bool is_one_running;
    int64_t newest_ns;
};

static int look_for_others(struct ncref_lock *lock, struct attempt *attempt,
                           struct ncref_error *err)
{
    struct others others;
    int status = list_others(lock, &others, err);
    /* Another copy may have swapped the folder, and this lock went away with the old one. */
    bool was_swapped = !others.has_own && ncref_location_is_local(lock->folder);
    *attempt = (struct attempt){others.contents, others.is_one_running || was_swapped, 0};
    if (status == NC_NOERR)
        status = find_expired(&others, &attempt->newest_ns, err);
    status = ncref_keys_delete(&others.ended, status, err);
    reset_others(&others);
    return status;
}

/* Whoever waits holds no lock meanwhile, so that two who wait do not keep each other out. */
int ncref_lock_acquire(const char *folder, uint64_t copy_id, struct ncref_contents *contents,
                       struct ncref_lock **lock, struct ncref_error *err)
{
    int64_t first_seen_ns = 0;
    for (int tries = 1;; tries++) {
        struct attempt attempt;
        NCREF_TRY(new_lock(folder, copy_id, lock, err));
        NCREF_TRY(look_for_others(*lock, &attempt, err));
        if (!attempt.is_one_running && attempt.newest_ns == 0) {
            *contents = attempt.contents;
            ncref_ticker_start(&(*lock)->ticker);
            return NC_NOERR;
        }
        NCREF_TRY(ncref_lock_release(lock, NULL, err));
        if (tries < QUICK_TRIES) {
            usleep((useconds_t)((copy_id >> 16 * tries) % QUICK_PAUSE_US));
            continue;
        }
        if (attempt.is_one_running || (first_seen_ns != 0 && attempt.newest_ns > first_seen_ns))
            return NCREF_FAIL(err, NC_EEXIST,
                              "%s: another copy is writing to it; wait for that one, or stop it",
                              ncref_location_shown(folder).text);
        if (first_seen_ns == 0)
            ncref_log(NCREF_LOG_ERROR,
                      "%s: waiting up to %d s to see whether a copy on another machine has ended",
                      ncref_location_shown(folder).text, EXPIRY_SECONDS);
        first_seen_ns = attempt.newest_ns;
        sleep(1);
    }
}

int ncref_lock_join(const char *folder, uint64_t copy_id, struct ncref_lock **lock,
                    struct ncref_error *err)
{
    NCREF_TRY(new_lock(folder, copy_id, lock, err));
    ncref_ticker_start(&(*lock)->ticker);
    return NC_NOERR;
}

int ncref_lock_release(struct ncref_lock **lock, const char *other_key, struct ncref_error *err)
{
    struct ncref_lock *held = *lock;
    if (!held)
        return NC_NOERR;
    ncref_ticker_stop(&held->ticker);
    const char *const keys[] = {held->name, other_key};
    int status =
        ncref_io_delete(ncref_settings_current(), held->folder, keys, other_key ? 2 : 1, err);
    free(held->location);
    free(held);
    *lock = NULL;
    return status;
}
