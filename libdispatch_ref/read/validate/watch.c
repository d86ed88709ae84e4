#include "read/validate/watch.h"

#include "io/io.h"
#include "model/version.h"

#include <stdlib.h>
#include <string.h>

/* A long batch has a check after each run of this many requests, so that none waits for its end. */
#define REQUESTS_A_CHECK 64
/* On a server, a chunk that is newer than the documents by more than this, */
#define WRITING_NS (2 * NCREF_SECOND_NS)
/* and at most this old at the open, may be of a version that was about to be moved into place. */
#define RECENT_NS (3600 * NCREF_SECOND_NS)

/* What a check must confirm for a reply, each with its list of waiters. */
enum need { OLDER, RECENT, ABSENT, NEEDS };

struct ncref_watch {
    struct ncref_validator *validator;
    const struct ncref_chunk_index *index; /* or null, and then: */
    const struct ncref_samples *samples;
    const struct ncref_target *newest_sample; /* null until they have been seen */
    struct ncref_identity newest_seen;
    struct ncref_known_version known;

    uint64_t started;  /* checks are numbered from 1 */
    uint64_t passed;   /* the latest that found nothing changed */
    int64_t passed_ns; /* by the server's clock */
    struct ncref_link checks;
    struct ncref_link waiters[NEEDS];

    size_t unchecked; /* requests that were submitted since the last check */
    enum ncref_priority priority;
    struct ncref_link among_unchecked;
};

struct check {
    struct ncref_check requests;
    struct ncref_watch *watch;
    struct ncref_link in_watch;
    uint64_t number;
};

static struct ncref_watch *find_watch(struct ncref_validator *validator, const void *subject)
{
    struct ncref_watch *watch =
        ncref_map_obtain(&validator->watches, &subject, sizeof subject, sizeof *watch);
    if (!watch || watch->validator)
        return watch;
    watch->validator = validator;
    ncref_list_init(&watch->checks);
    for (size_t need = 0; need < NEEDS; need++)
        ncref_list_init(&watch->waiters[need]);
    return watch;
}

struct ncref_watch *ncref_watch_array(struct ncref_validator *validator,
                                      const struct ncref_chunk_index *index)
{
    struct ncref_watch *watch = find_watch(validator, index);
    if (watch && !watch->index) {
        watch->index = index;
        index->version->start(index, &watch->known);
    }
    return watch;
}

/* An array of a set counts as opened at its first read. On disk that is now, before its samples
 * are checked. A server's time is not known until they have been. */
struct ncref_watch *ncref_watch_sample(struct ncref_validator *validator,
                                       const struct ncref_samples *samples)
{
    const struct ncref_target *first = samples->items[0];
    struct ncref_watch *watch = find_watch(validator, first);
    if (watch && !watch->samples) {
        struct ncref_identity seen = {0};
        if (first->is_local && ncref_local_identify(first->location, &seen))
            ncref_file_clock_pass(seen.replied_ns);
        watch->samples = samples;
        watch->known.time = ncref_open_time_of(first->location, &seen);
        watch->known.has_right_metadata = true; /* the samples' fingerprints see to that */
    }
    return watch;
}

static void start_check(struct ncref_watch *watch, enum ncref_priority priority);

static void resume_covered(struct ncref_link *waiters, uint64_t check,
                           const struct ncref_error *failure)
{
    struct ncref_link covered = NCREF_LIST_INIT(covered);
    NCREF_LIST_EACH (link, waiters) {
        if (NCREF_CONTAINER_OF(link, struct ncref_waiter, link)->first_check <= check) {
            ncref_list_remove(link);
            ncref_list_append(&covered, link);
        }
    }
    ncref_waiters_resume(&covered, failure->code != NC_NOERR ? failure : NULL);
}

/* A request that was tried again may have been answered long after the check behind it. */
static bool is_covered(const struct ncref_watch *watch, const struct ncref_waiter *waiter)
{
    return watch->passed_ns == 0 || waiter->replied_ns <= watch->passed_ns + NCREF_SECOND_NS;
}

static void wait_for_next_check(const struct ncref_watch *watch, struct ncref_waiter *waiter)
{
    waiter->first_check = watch->started + 1;
    waiter->replied_ns = 0;
}

static void conclude(struct ncref_watch *watch, uint64_t check, struct ncref_recheck *found)
{
    if (found->any.code != NC_NOERR)
        found->recent = found->any;
    if (found->recent.code != NC_NOERR)
        found->absent = found->recent;
    watch->known.has_right_metadata |= found->any.code == NC_NOERR;
    resume_covered(&watch->waiters[OLDER], UINT64_MAX, &found->any);
    resume_covered(&watch->waiters[RECENT], check, &found->recent);
    resume_covered(&watch->waiters[ABSENT], check, &found->absent);
    if (ncref_list_is_empty(&watch->checks) && !(ncref_list_is_empty(&watch->waiters[RECENT]) &&
                                                 ncref_list_is_empty(&watch->waiters[ABSENT])))
        start_check(watch, NCREF_DEMAND);
}

static void judge(const struct check *check, struct ncref_recheck *found)
{
    struct ncref_watch *watch = check->watch;
    const struct ncref_key_batch *batch = &check->requests.batch;
    const struct ncref_request *reply = batch->requests;
    if (watch->index)
        watch->index->version->judge(watch->index, &watch->known, batch, found);
    for (size_t i = 0; !watch->index && i < batch->count; i++) {
        if (reply[i].outcome != NCREF_GOT_BYTES)
            found->any = reply[i].outcome == NCREF_GOT_ERROR ? reply[i].error : ncref_cancelled;
    }
    if (found->any.code != NC_NOERR || found->recent.code != NC_NOERR ||
        check->number < watch->passed)
        return;
    watch->passed = check->number;
    watch->passed_ns = reply->identity.replied_ns;
    NCREF_LIST_EACH (link, &watch->waiters[RECENT]) {
        struct ncref_waiter *waiter = NCREF_CONTAINER_OF(link, struct ncref_waiter, link);
        if (waiter->first_check > check->number)
            continue;
        if (!is_covered(watch, waiter))
            wait_for_next_check(watch, waiter);
        else if (waiter->replied_ns == 0 && waiter->placed_ns > watch->known.time.newest_ns)
            watch->known.time.newest_ns = waiter->placed_ns;
    }
}

static void end_check(struct ncref_check *requests)
{
    struct check *check = NCREF_CONTAINER_OF(requests, struct check, requests);
    struct ncref_recheck found = {0};
    ncref_list_remove(&check->in_watch);
    judge(check, &found);
    conclude(check->watch, check->number, &found);
    ncref_key_batch_reset(&requests->batch);
    free(check);
}

/* A sample is pinned, so a request for it fails once it is another version. */
static int prepare(const struct ncref_watch *watch, struct ncref_key_batch *batch,
                   struct ncref_error *err)
{
    if (watch->validator->background->is_closing)
        return ncref_error_copy(err, &ncref_cancelled);
    if (watch->index)
        return watch->index->version->prepare(watch->index, &watch->known, batch, err);
    const struct ncref_samples *samples = watch->samples;
    bool has_attributes = samples->count > 1 && strstr(samples->items[1]->location, "/.zattrs");
    for (size_t i = 0; i < (has_attributes ? 2 : 1); i++) {
        struct ncref_target *sample = samples->items[i];
        struct ncref_request request = {.length = 1, .pin = &sample->pin};
        NCREF_TRY(ncref_key_batch_add_location(batch, sample->location, &request, err));
    }
    return NC_NOERR;
}

static void start_check(struct ncref_watch *watch, enum ncref_priority priority)
{
    uint64_t number = ++watch->started;
    watch->unchecked = 0;
    ncref_list_remove(&watch->among_unchecked);
    struct ncref_recheck found = {0};
    struct ncref_key_batch batch = {0};
    struct check *check = malloc(sizeof *check);
    if (check ? prepare(watch, &batch, &found.any) : NCREF_FAIL_MEMORY(&found.any)) {
        ncref_key_batch_reset(&batch);
        free(check);
        conclude(watch, UINT64_MAX, &found);
        return;
    }
    *check = (struct check){
        .requests = {.validator = watch->validator, .batch = batch, .done = end_check},
        .watch = watch,
        .number = number};
    ncref_list_append(&watch->checks, &check->in_watch);
    ncref_check_start(&check->requests, priority);
}

/* In a bucket, only a store that was still being written at the open has chunks of unknown age. */
static bool is_check_likely_needed(const struct ncref_watch *watch)
{
    const struct ncref_open_time *time = &watch->known.time;
    if (time->medium != NCREF_IN_BUCKET)
        return time->medium == NCREF_ON_WEB;
    return !watch->known.has_right_metadata ? ncref_list_is_empty(&watch->checks)
                                            : time->newest_ns + WRITING_NS >= time->opened_ns;
}

void ncref_watch_expect(struct ncref_watch *watch, enum ncref_priority priority,
                        struct ncref_waiter *waiter)
{
    if (!is_check_likely_needed(watch))
        return;
    waiter->first_check = watch->started + 1;
    watch->priority = priority;
    if (++watch->unchecked == REQUESTS_A_CHECK)
        start_check(watch, priority);
    else if (!ncref_link_is_listed(&watch->among_unchecked))
        ncref_list_append(&watch->validator->unchecked, &watch->among_unchecked);
}

void ncref_watches_flush(struct ncref_validator *validator)
{
    while (!ncref_list_is_empty(&validator->unchecked)) {
        struct ncref_watch *watch =
            NCREF_CONTAINER_OF(validator->unchecked.next, struct ncref_watch, among_unchecked);
        start_check(watch, watch->priority);
    }
}

static void promote_checks(const struct ncref_watch *watch)
{
    NCREF_LIST_EACH (link, &watch->checks) {
        const struct check *check = NCREF_CONTAINER_OF(link, struct check, in_watch);
        for (size_t i = 0; i < check->requests.batch.count; i++)
            ncref_io_promote(&check->requests.batch.requests[i]);
    }
}

static bool is_suspicious(const struct ncref_open_time *time, const struct ncref_identity *object)
{
    return time->medium != NCREF_ON_DISK && object->placed_ns > time->newest_ns + WRITING_NS &&
           object->placed_ns > time->opened_ns - RECENT_NS;
}

static void note_samples(struct ncref_watch *watch)
{
    for (size_t i = 0; i < watch->samples->count; i++) {
        const struct ncref_target *sample = watch->samples->items[i];
        struct ncref_identity seen;
        if (!ncref_pin_get(&sample->pin, &seen))
            continue;
        struct ncref_open_time time = ncref_open_time_of(sample->location, &seen);
        if (watch->known.time.opened_ns == 0)
            watch->known.time = time;
        else if (time.opened_ns != 0 && time.opened_ns < watch->known.time.opened_ns)
            watch->known.time.opened_ns = time.opened_ns;
        if (!watch->newest_sample || seen.placed_ns > watch->newest_seen.placed_ns) {
            watch->newest_sample = sample;
            watch->newest_seen = seen;
        }
    }
}

/* A sample proves nothing about an object that was read before the sample was in place. */
static int check_samples(struct ncref_watch *watch, const struct ncref_identity *object,
                         struct ncref_error *err)
{
    if (watch->samples && !watch->newest_sample)
        note_samples(watch);
    if (!watch->newest_sample)
        return NC_NOERR;
    struct ncref_open_time time = watch->known.time;
    if (object->replied_ns != 0 && object->replied_ns < time.opened_ns)
        time.opened_ns = object->replied_ns;
    return ncref_object_check_age(&time, watch->newest_sample->location, &watch->newest_seen, err);
}

void ncref_watch_await(struct ncref_watch *watch, const struct ncref_request *reply,
                       struct ncref_waiter *waiter)
{
    const struct ncref_identity *object = &reply->identity;
    enum need need = reply->outcome == NCREF_GOT_BYTES ? RECENT : ABSENT;
    struct ncref_error err;
    if (check_samples(watch, object, &err) ||
        (need == RECENT &&
         ncref_object_check_age(&watch->known.time, reply->location, object, &err))) {
        waiter->resume(waiter, &err);
        return;
    }
    if (need == RECENT && watch->known.time.medium == NCREF_IN_BUCKET &&
        ncref_object_age(&watch->known.time, object) == NCREF_OLDER_THAN_OPEN)
        need = OLDER;

    waiter->replied_ns = object->replied_ns;
    waiter->placed_ns = object->placed_ns;
    bool was_checked = waiter->first_check <= watch->passed;
    if (need == ABSENT || waiter->first_check == 0 || is_suspicious(&watch->known.time, object) ||
        (was_checked && !is_covered(watch, waiter)))
        wait_for_next_check(watch, waiter);
    if (need == OLDER ? watch->known.has_right_metadata : waiter->first_check <= watch->passed) {
        waiter->resume(waiter, NULL);
        return;
    }
    ncref_list_append(&watch->waiters[need], &waiter->link);
    if (ncref_list_is_empty(&watch->checks))
        start_check(watch, NCREF_DEMAND);
    else if (reply->priority == NCREF_AHEAD)
        promote_checks(watch);
}
