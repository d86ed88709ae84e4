#include "write/destination/lock.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "base/thread.h"
#include "io/location.h"
#include "io/write.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Web servers often hide names that start with a dot, and overlap.c asks them for this one. */
#define PREFIX "ncref-lock"
#define RENEWAL_SECONDS 10
#define OVERDUE_SECONDS 30
#define EXPIRY_SECONDS 60
/* Copies that start together see each other. The one with the lowest id looks again while the
 * others step back. If that settles nothing, they try again at other times. */
#define QUICK_TRIES 4
#define QUICK_PAUSE_US 50000
#define LONGEST_REQUEST_US 400000 /* a slower one was retried, and says nothing of the next */

/* The process that wrote a lock. */
struct process {
    uint64_t machine; /* the same where process ids mean the same; 0 if that is not known */
    uint64_t id;
    uint64_t start; /* in clock ticks since the boot, because ids are used again */
};

enum process_state { PROCESS_RUNS, PROCESS_ENDED, PROCESS_UNKNOWN };

struct ncref_boot_id ncref_boot_id(void)
{
    struct ncref_boot_id id = {{0}};
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fscanf(file, "%39s", id.text) != 1)
        id.text[0] = '\0';
    if (file)
        fclose(file);
    return id;
}

/* The process's name comes first in this file, and may hold blanks and brackets. */
static bool read_stat(uint64_t id, char *state, uint64_t *start)
{
    enum { STATE_FIELD = 3, START_FIELD = 22 };
    char text[1024];
    snprintf(text, sizeof text, "/proc/%" PRIu64 "/stat", id);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *blank = strrchr(text, ')');
    for (int field = STATE_FIELD; field <= START_FIELD; field++) {
        blank = blank ? strchr(blank + 1, ' ') : NULL;
        if (!blank)
            return false;
        if (field == STATE_FIELD)
            *state = blank[1];
    }
    *start = strtoull(blank, NULL, 10);
    return true;
}

/* Containers on one machine share its boot id, but not their namespace of process ids. */
static struct process this_process(void)
{
    struct process self = {.id = (uint64_t)getpid()};
    struct ncref_boot_id boot = ncref_boot_id();
    struct stat namespace;
    char state = 0;
    if (boot.text[0] && stat("/proc/self/ns/pid", &namespace) == 0 &&
        read_stat(self.id, &state, &self.start))
        self.machine = (uint64_t)ncref_crc32c(0, (const uint8_t *)boot.text, strlen(boot.text))
                           << 32 |
                       (uint32_t) namespace.st_ino;
    return self;
}

static enum process_state state_of(const struct process *process)
{
    if (process->machine == 0 || process->machine != this_process().machine)
        return PROCESS_UNKNOWN;
    char state = 0;
    uint64_t start = 0;
    if (read_stat(process->id, &state, &start))
        return start == process->start && state != 'Z' ? PROCESS_RUNS : PROCESS_ENDED;
    /* /proc may hide the processes of other users. */
    bool is_gone = kill((pid_t)process->id, 0) != 0 && errno == ESRCH;
    return is_gone ? PROCESS_ENDED : PROCESS_UNKNOWN;
}

/* This clock goes on while the machine sleeps. */
static int64_t now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec;
}

static bool parse_name(const char *name, uint64_t *copy_id, struct process *process)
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

bool ncref_key_is_lock_or_marker(const char *key)
{
    return parse_name(key, &(uint64_t){0}, &(struct process){0}) ||
           strcmp(key, NCREF_COPY_MARKER) == 0;
}

#define ABSENT (-1)

/* *modified_ns is by the server's clock. It is 0 if that does not tell, or ABSENT. */
static int find_time(struct ncref_folder folder, const char *name, int64_t *modified_ns,
                     struct ncref_error *err)
{
    struct ncref_request reply;
    int status = ncref_key_get(folder, name, &reply, err);
    *modified_ns = reply.outcome == NCREF_GOT_ABSENT ? ABSENT : 0;
    if (reply.outcome == NCREF_GOT_BYTES)
        *modified_ns = reply.identity.modified_ns;
    ncref_block_reset(&reply.body);
    return status == NCREF_EDENIED ? NC_NOERR : status; /* a bucket may allow writing alone */
}

int ncref_lock_is_absent(struct ncref_folder folder, const char *name, bool *is_absent,
                         struct ncref_error *err)
{
    int64_t modified_ns = 0;
    int status = find_time(folder, name, &modified_ns, err);
    *is_absent = modified_ns == ABSENT;
    return status;
}

/* What a listing of the folder shows. */
struct listing {
    const struct ncref_lock *lock;
    struct ncref_contents contents;
    bool has_own_lock;
    bool has_running_copy; /* on this machine */
    bool is_outdated;      /* a copy that it shows has ended since, and may have written more */
    bool has_lower_id;
    struct ncref_map ended;   /* the locks of processes that are known to have ended */
    struct ncref_map foreign; /* and those of other machines */
    int64_t newest_ns;        /* the time of the newest of those that has not expired, or 0 */
};

static void add_to_contents(struct ncref_contents *contents, const char *name)
{
    if (strcmp(name, NCREF_COPY_MARKER) == 0)
        contents->has_marker = true;
    else if (ncref_key_makes_node(name))
        contents->is_zarr = true;
    else if (ncref_name_is_temporary(name))
        contents->has_drafts = true;
    else if (strcmp(name, NCREF_STAGING_NAME) != 0)
        contents->has_other = true;
}

static int visit(void *context, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    struct listing *listing = context;
    uint64_t copy_id = 0;
    struct process process;
    if (entry->is_folder || !parse_name(entry->name, &copy_id, &process)) {
        add_to_contents(&listing->contents, entry->name);
    } else if (copy_id == listing->lock->copy_id) {
        listing->has_own_lock = true;
    } else {
        enum process_state state = state_of(&process);
        struct ncref_map *locks = state == PROCESS_ENDED ? &listing->ended : &listing->foreign;
        listing->has_lower_id |= state != PROCESS_ENDED && copy_id < listing->lock->copy_id;
        if (state != PROCESS_RUNS)
            return ncref_map_put(locks, entry->name, NULL, err);
        listing->has_running_copy = true;
    }
    return NC_NOERR;
}

static int write_file(const struct ncref_lock *lock, struct ncref_error *err)
{
    return ncref_key_put(lock->folder, lock->name, lock->name, strlen(lock->name),
                         NCREF_WRITE_IN_PLACE, err);
}

/* A lock that may have expired is written again, and the folder listed again, as at the start. */
static int renew_locked(struct ncref_lock *lock, struct ncref_error *err)
{
    int64_t start_s = now_s();
    bool is_absent = false;
    NCREF_TRY(ncref_lock_is_absent(lock->folder, lock->name, &is_absent, err));
    lock->is_lost |= is_absent;
    if (lock->is_lost)
        return NC_NOERR;
    NCREF_TRY(write_file(lock, err));
    if (now_s() - lock->renewed_s >= OVERDUE_SECONDS) {
        struct listing listing = {.lock = lock};
        int status = ncref_io_list(lock->folder.settings, lock->folder.location, "", NCREF_CHILDREN,
                                   visit, &listing, err);
        lock->is_lost |= listing.has_running_copy || listing.foreign.count > 0;
        ncref_map_reset(&listing.ended, NULL);
        ncref_map_reset(&listing.foreign, NULL);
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
                      ncref_location_shown(lock->folder.location).text);
}

int ncref_lock_join(struct ncref_lock *lock, struct ncref_folder folder, uint64_t copy_id,
                    struct ncref_error *err)
{
    struct process self = this_process();
    *lock = (struct ncref_lock){.folder = folder,
                                .copy_id = copy_id,
                                .timer = {.callback = renew,
                                          .context = lock,
                                          .interval_ns = RENEWAL_SECONDS * NCREF_SECOND_NS},
                                .renewing = PTHREAD_MUTEX_INITIALIZER,
                                .renewed_s = now_s()};
    snprintf(lock->name, sizeof lock->name, PREFIX "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
             copy_id, self.machine, self.id, self.start);
    int status = write_file(lock, err);
    if (status == NC_NOERR) {
        ncref_timer_start(&lock->timer);
    } else {
        lock->folder.location = NULL;
        ncref_error_prefix(err, "cannot lock %s", ncref_location_shown(folder.location).text);
    }
    return status;
}

/* Adds the locks of other machines that have expired to those that have ended. */
static int find_expired(struct listing *listing, struct ncref_error *err)
{
    struct ncref_folder folder = listing->lock->folder;
    int64_t now_ns = 0;
    if (listing->foreign.count > 0)
        NCREF_TRY(find_time(folder, listing->lock->name, &now_ns, err));
    for (size_t i = 0; i < listing->foreign.count; i++) {
        const char *name = listing->foreign.entries[i].key;
        int64_t modified_ns = 0;
        NCREF_TRY(find_time(folder, name, &modified_ns, err));
        if (modified_ns == 0)
            return NCREF_FAIL(err, NC_EEXIST,
                              "%s: another copy may be writing to it; if that one has ended, "
                              "delete its lock %s",
                              ncref_location_shown(folder.location).text, name);
        listing->is_outdated |= modified_ns == ABSENT;
        if (modified_ns != ABSENT && now_ns - modified_ns > EXPIRY_SECONDS * NCREF_SECOND_NS)
            NCREF_TRY(ncref_map_put(&listing->ended, name, NULL, err));
        else if (modified_ns > listing->newest_ns)
            listing->newest_ns = modified_ns;
    }
    return NC_NOERR;
}

/* Lists the folder, and deletes the locks of copies that have ended. */
static int look_for_others(struct listing *listing, struct ncref_error *err)
{
    struct ncref_folder folder = listing->lock->folder;
    int status =
        ncref_io_list(folder.settings, folder.location, "", NCREF_CHILDREN, visit, listing, err);
    /* Another copy may have swapped the folder, and this lock went away with the old one. */
    listing->has_running_copy |= !listing->has_own_lock && ncref_location_is_local(folder.location);
    if (status == NC_NOERR)
        status = find_expired(listing, err);
    ncref_map_reset(&listing->foreign, NULL);
    listing->is_outdated |= listing->ended.count > 0;
    return ncref_keys_delete(&listing->ended, folder, status, err);
}

static bool shows_others(const struct listing *listing)
{
    return listing->has_running_copy || listing->newest_ns != 0;
}

/* Stops at a listing that is current, and in which nobody may be about to make way. Waiting for
 * that must not use up the tries for a current one. */
static int look_until_settled(struct listing *listing, bool may_win, struct ncref_error *err)
{
    for (int again = 0;; again++) {
        NCREF_TRY(look_for_others(listing, err));
        may_win &= again < QUICK_TRIES;
        bool is_first = may_win && shows_others(listing) && !listing->has_lower_id;
        if (again == 2 * QUICK_TRIES || !(listing->is_outdated || is_first))
            return NC_NOERR;
        *listing = (struct listing){.lock = listing->lock};
    }
}

/* Whoever waits holds no lock meanwhile, so that two who wait do not keep each other out. */
int ncref_lock_acquire(struct ncref_lock *lock, struct ncref_folder folder, uint64_t copy_id,
                       const struct ncref_observer *observer, struct ncref_contents *contents,
                       struct ncref_error *err)
{
    int64_t last_seen_ns = 0;
    for (int tries = 1;; tries++) {
        struct listing listing = {.lock = lock};
        uint64_t began_us = ncref_now_us();
        NCREF_TRY(ncref_lock_join(lock, folder, copy_id, err));
        uint64_t request_us = ncref_min(ncref_now_us() - began_us, LONGEST_REQUEST_US);
        NCREF_TRY(look_until_settled(&listing, tries < QUICK_TRIES, err));
        *contents = listing.contents;
        if (!shows_others(&listing))
            return NC_NOERR;
        NCREF_TRY(ncref_lock_release(lock, NULL, err));
        if (tries < QUICK_TRIES) {
            usleep((useconds_t)(2 * request_us + (copy_id >> 16 * tries) % QUICK_PAUSE_US));
            continue;
        }
        if (listing.has_running_copy || (last_seen_ns != 0 && listing.newest_ns > last_seen_ns))
            return NCREF_FAIL(err, NC_EEXIST,
                              "%s: another copy is writing to it; wait for that one, or stop it",
                              ncref_location_shown(folder.location).text);
        if (last_seen_ns == 0)
            ncref_observer_note(
                observer,
                "%s: waiting up to %d s to see whether a copy on another machine has ended",
                ncref_location_shown(folder.location).text, EXPIRY_SECONDS);
        last_seen_ns = listing.newest_ns;
        sleep(1);
    }
}

int ncref_lock_release(struct ncref_lock *lock, const char *other_key, struct ncref_error *err)
{
    if (!lock->folder.location)
        return NC_NOERR;
    ncref_timer_stop(&lock->timer);
    const char *const keys[] = {lock->name, other_key};
    int status =
        ncref_io_delete(lock->folder.settings, lock->folder.location, keys, other_key ? 2 : 1, err);
    lock->folder.location = NULL;
    return status;
}
