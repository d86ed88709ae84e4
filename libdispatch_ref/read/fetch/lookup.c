#include "read/fetch/lookup.h"

#include "base/thread.h"
#include "io/disk/disk.h"
#include "io/location.h"
#include "read/cache/use.h"
#include "read/fetch/keep.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A job hands its results on after this much, so that decoding and fetching start early. */
#define JOB_BYTES (4 * NCREF_MIB)
#define JOB_LOOKUPS 1024
#define POLL_US 5000
/* A claim lapses when its process stops making progress. This is for one that never does. */
#define MOST_WAIT_US 300000000

enum result { FOUND, CLAIMED_BY_OTHER, MISSING, RESULTS };

/* An item on its way through the cache. It pins the item's entry, which may be dropped meanwhile.
 */
struct lookup {
    struct ncref_link link;
    struct ncref_fetch_item item;
    struct ncref_disk_hash key;
    uint64_t waiting_since_us; /* for another's claim, or 0 */
    struct ncref_disk_hash version;
    struct ncref_block bytes;
};

struct ncref_version_probe {
    struct ncref_fetcher *fetcher;
    struct ncref_link among_probes;
    struct ncref_link lookups;
    uint64_t began_us;
    const uint8_t *sample; /* what the first lookup has of the bytes that it asks for; or null */
    bool has_other_bytes;
    struct ncref_request request;
    struct ncref_validation validation;
};

static struct lookup *lookup_of(const struct ncref_link *link)
{
    return NCREF_CONTAINER_OF(link, struct lookup, link);
}

static void move_to(struct ncref_link *list, struct lookup *lookup)
{
    ncref_list_remove(&lookup->link);
    ncref_list_append(list, &lookup->link);
}

static const struct ncref_settings *settings_of(const struct ncref_fetcher *fetcher)
{
    return fetcher->cache->dataset->settings;
}

static enum ncref_priority priority_of(const struct lookup *lookup)
{
    const struct ncref_fetch_entry *entry = lookup->item.entry;
    if (entry->cached.cell.part != NCREF_PART_PAGE)
        return ncref_entry_is_awaited(&entry->cached) ? NCREF_DEMAND : NCREF_AHEAD;
    NCREF_LIST_EACH (link, &entry->dependents) {
        if (ncref_entry_is_awaited(&ncref_waiting_entry(link)->cached))
            return NCREF_DEMAND;
    }
    return NCREF_AHEAD;
}

/* The ways in which a lookup ends. */

static void free_lookup(struct lookup *lookup)
{
    ncref_list_remove(&lookup->link);
    ncref_block_reset(&lookup->bytes);
    ncref_entry_unpin(&lookup->item.entry->cached);
    free(lookup);
}

/* Ends it without a fetch, which would have taken the item over. */
static void end_lookup(struct lookup *lookup, const struct ncref_error *failure)
{
    struct ncref_entry *entry = &lookup->item.entry->cached;
    if (failure)
        ncref_entry_fail(entry, failure);
    ncref_budget_refund(ncref_entry_budget(entry), lookup->item.length);
    ncref_target_release(lookup->item.target);
    free_lookup(lookup);
}

static void end_without_memory(struct lookup *lookup)
{
    struct ncref_error err;
    (void)NCREF_FAIL_MEMORY(&err);
    end_lookup(lookup, &err);
}

static void deliver(struct lookup *lookup)
{
    struct ncref_entry *entry = &lookup->item.entry->cached;
    entry->body = ncref_body_new(ncref_entry_budget(entry), &lookup->bytes);
    if (!entry->body) {
        end_without_memory(lookup);
        return;
    }
    entry->bytes = entry->body->block.data;
    entry->length = entry->body->block.size;
    ncref_entry_arrive(entry, NCREF_ENTRY_STORED);
    end_lookup(lookup, NULL);
}

/* Until a read misses the cache, the program is likely to repeat an earlier run. What is missing
 * ahead of it then lies beyond where that run ended, and is not worth fetching. */
static bool is_worth_fetching(struct ncref_fetcher *fetcher, const struct lookup *lookup)
{
    struct ncref_entry *entry = &lookup->item.entry->cached;
    fetcher->lookups.has_missed |= priority_of(lookup) == NCREF_DEMAND;
    if (!fetcher->lookups.has_missed)
        ncref_entry_discard(entry);
    return !entry->is_dropped;
}

/* Fetches a list's items from their targets, merged as usual. */
static void fetch_all(struct ncref_fetcher *fetcher, struct ncref_link *lookups)
{
    struct ncref_batch batches[NCREF_PRIORITIES] = {
        {.fetcher = fetcher, .priority = NCREF_DEMAND, .skips_disk = true},
        {.fetcher = fetcher, .priority = NCREF_AHEAD, .skips_disk = true}};
    struct ncref_link batched = NCREF_LIST_INIT(batched);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a lookup leaves its list before it is freed */
    NCREF_LIST_EACH (link, lookups) {
        struct lookup *lookup = lookup_of(link);
        struct ncref_batch *batch = &batches[priority_of(lookup)];
        if (is_worth_fetching(fetcher, lookup) &&
            NCREF_RESERVE(batch->items, batch->capacity, batch->count + 1)) {
            batch->items[batch->count++] = lookup->item;
            move_to(&batched, lookup);
            continue;
        }
        ncref_claim_release(ncref_disk_claim_name(settings_of(fetcher), &lookup->key));
        end_without_memory(lookup); /* an entry that was dropped has no one to tell */
    }
    for (size_t priority = 0; priority < NCREF_PRIORITIES; priority++)
        ncref_batch_submit(&batches[priority]);
    NCREF_LIST_EACH (link, &batched)
        free_lookup(lookup_of(link));
}

/* Looking on the disk. These need no lock. */

/* Until a reply has pinned the target, any version may be its current one. */
static bool may_be_current(const struct lookup *lookup)
{
    struct ncref_identity pinned;
    struct ncref_disk_hash version = {0};
    return !ncref_pin_get(&lookup->item.target->pin, &pinned) ||
           (ncref_disk_hash_add_version(&version, &pinned) &&
            ncref_disk_hashes_equal(&version, &lookup->version));
}

static bool may_be_kept(const struct lookup *lookup)
{
    struct ncref_identity pinned;
    struct ncref_disk_hash version = {0};
    return !ncref_pin_get(&lookup->item.target->pin, &pinned) ||
           ncref_disk_hash_add_version(&version, &pinned);
}

static bool load(const struct ncref_disk *disk, struct lookup *lookup)
{
    if (ncref_disk_get(disk, &lookup->key, &lookup->version, &lookup->bytes) &&
        may_be_current(lookup))
        return true;
    ncref_block_reset(&lookup->bytes);
    return false;
}

static enum result look(const struct ncref_disk *disk, const struct ncref_settings *settings,
                        struct lookup *lookup)
{
    uint64_t claim = ncref_disk_claim_name(settings, &lookup->key);
    bool has_waited = lookup->waiting_since_us != 0;
    if (disk->ring_bytes == 0 || !may_be_kept(lookup))
        return MISSING;
    if (!has_waited && load(disk, lookup))
        return FOUND;
    if (!ncref_claim_try(claim)) {
        if (!has_waited)
            lookup->waiting_since_us = ncref_now_us();
        return ncref_now_us() - lookup->waiting_since_us < MOST_WAIT_US ? CLAIMED_BY_OTHER
                                                                        : MISSING;
    }
    /* If the other process kept nothing, as of an absent chunk, then neither will this one. Those
     * that waited must not now take turns. */
    if (has_waited)
        ncref_claim_release(claim);
    if (!load(disk, lookup))
        return MISSING;
    ncref_claim_release(claim);
    return FOUND;
}

/* Probes. */

static void start_job(struct ncref_fetcher *fetcher);

static void queue(struct ncref_fetcher *fetcher, struct lookup *lookup)
{
    ncref_block_reset(&lookup->bytes);
    move_to(&fetcher->lookups.queues[priority_of(lookup)], lookup);
    start_job(fetcher);
}

/* What is not current is looked up again, and is then missing, since the target is now pinned. */
static void end_probe(struct ncref_validation *validation, const struct ncref_error *failure)
{
    struct ncref_version_probe *probe =
        NCREF_CONTAINER_OF(validation, struct ncref_version_probe, validation);
    struct ncref_fetcher *fetcher = probe->fetcher;
    validation->target->probe = NULL;
    ncref_list_remove(&probe->among_probes);
    /* An ordinary fetch tells better what is wrong, unless the server has had its time. */
    if (!probe->has_other_bytes && !ncref_has_waited_long(settings_of(fetcher), probe->began_us))
        failure = NULL;
    struct ncref_link unserved = NCREF_LIST_INIT(unserved);
    NCREF_LIST_EACH (link, &probe->lookups) {
        struct lookup *lookup = lookup_of(link);
        if (failure || lookup->item.entry->cached.is_dropped)
            end_lookup(lookup, failure);
        else if (!may_be_current(lookup))
            queue(fetcher, lookup);
        else if (lookup->item.target->has_passed)
            deliver(lookup);
        else
            move_to(&unserved, lookup);
    }
    fetch_all(fetcher, &unserved);
    ncref_block_reset(&probe->request.body);
    ncref_background_end(&fetcher->cache->background);
    free(probe);
}

/* A web server makes its ETag of the size and time, which a new file can have too. Fetching just
 * these chunks anew would hide that from the next probe, while the cache still holds others. */
static int check_sample(const struct ncref_version_probe *probe, struct ncref_error *err)
{
    const struct ncref_request *reply = &probe->request;
    if (!probe->sample || reply->outcome != NCREF_GOT_BYTES ||
        !may_be_current(lookup_of(probe->lookups.next)) ||
        memcmp(probe->sample, reply->body.data, reply->length) == 0)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "%s differs from what the disk cache holds of it, though its ETag, size and "
                      "time are the same; run ncref cache --clear",
                      ncref_location_shown(reply->location).text);
}

static void on_probe_done(struct ncref_request *request)
{
    struct ncref_version_probe *probe = request->context;
    ncref_engine_lock();
    bool is_useful = false;
    NCREF_LIST_EACH (link, &probe->lookups)
        is_useful = is_useful || may_be_current(lookup_of(link));
    struct ncref_error err;
    probe->has_other_bytes = check_sample(probe, &err) != NC_NOERR;
    if (probe->has_other_bytes)
        end_probe(&probe->validation, &err);
    else if (request->outcome == NCREF_GOT_BYTES && is_useful)
        ncref_validation_ask(&probe->validation, request, &request->body);
    else
        end_probe(&probe->validation, request->outcome == NCREF_GOT_ERROR ? &request->error : NULL);
    ncref_engine_unlock();
}

/* Any byte tells the version, so the probe asks for some that can be compared as well. */
static void choose_sample(struct ncref_version_probe *probe, const struct lookup *lookup)
{
    const struct ncref_fetch_item *item = &lookup->item;
    if (item->span == NCREF_SPAN_SUFFIX || item->pieces || lookup->bytes.size == 0)
        return;
    probe->request.length = ncref_min(lookup->bytes.size, NCREF_DISK_SAMPLE_BYTES);
    size_t middle = (lookup->bytes.size - probe->request.length) / 2;
    probe->request.offset = item->offset + middle;
    probe->sample = lookup->bytes.data + middle;
}

/* Null if memory ran out. */
static struct ncref_version_probe *start_probe(struct ncref_fetcher *fetcher,
                                               const struct lookup *first)
{
    const struct ncref_fetch_item *item = &first->item;
    struct ncref_version_probe *probe = malloc(sizeof *probe);
    if (!probe)
        return NULL;
    *probe = (struct ncref_version_probe){
        .fetcher = fetcher,
        .began_us = ncref_now_us(),
        .request = {.location = item->target->location,
                    .length = 1,
                    .flags = item->may_be_absent ? NCREF_MAY_BE_ABSENT : 0,
                    .pin = &item->target->pin,
                    .done = on_probe_done,
                    .context = probe},
        .validation = {.done = end_probe,
                       .validator = &fetcher->validator,
                       .target = item->target,
                       .skips_guard = true}};
    struct ncref_error unused;
    if (ncref_validation_init(&probe->validation, ncref_item_watched_index(item), &unused) !=
        NC_NOERR) {
        free(probe);
        return NULL;
    }
    choose_sample(probe, first);
    ncref_list_init(&probe->lookups);
    ncref_list_append(&fetcher->lookups.probes, &probe->among_probes);
    fetcher->cache->background.count++;
    ncref_io_submit(settings_of(fetcher), &probe->request);
    ncref_validation_expect(&probe->validation, NCREF_DEMAND);
    return probe;
}

static void use_found(struct ncref_fetcher *fetcher, struct lookup *lookup)
{
    struct ncref_target *target = lookup->item.target;
    if (lookup->item.entry->cached.is_dropped)
        end_lookup(lookup, NULL);
    else if (!may_be_current(lookup))
        queue(fetcher, lookup);
    else if (target->has_passed)
        deliver(lookup);
    else if (target->probe || (target->probe = start_probe(fetcher, lookup)))
        move_to(&target->probe->lookups, lookup);
    else
        end_without_memory(lookup);
}

/* The job. A reader has one at a time. */

static void *poll_later(void *argument)
{
    struct ncref_fetcher *fetcher = argument;
    usleep(POLL_US);
    ncref_engine_lock();
    NCREF_LIST_EACH (link, &fetcher->lookups.waiting)
        queue(fetcher, lookup_of(link));
    ncref_background_end(&fetcher->cache->background);
    ncref_engine_unlock();
    return NULL;
}

/* A job must not sleep, so a thread does. False if none can be started. */
static bool wait_for_other(struct ncref_fetcher *fetcher, struct lookup *lookup)
{
    if (ncref_list_is_empty(&fetcher->lookups.waiting)) {
        pthread_t thread;
        if (!ncref_thread_start(&thread, poll_later, fetcher))
            return false;
        pthread_detach(thread);
        fetcher->cache->background.count++;
    }
    fetcher->lookups.has_missed |= priority_of(lookup) == NCREF_DEMAND;
    move_to(&fetcher->lookups.waiting, lookup);
    return true;
}

static void act_on_results(struct ncref_fetcher *fetcher, struct ncref_link by_result[RESULTS])
{
    NCREF_LIST_EACH (link, &by_result[FOUND])
        use_found(fetcher, lookup_of(link));
    NCREF_LIST_EACH (link, &by_result[CLAIMED_BY_OTHER]) {
        struct lookup *lookup = lookup_of(link);
        if (lookup->item.entry->cached.is_dropped)
            end_lookup(lookup, NULL);
        else if (!wait_for_other(fetcher, lookup))
            move_to(&by_result[MISSING], lookup);
    }
    fetch_all(fetcher, &by_result[MISSING]);
}

static void run_job(struct ncref_job *job)
{
    struct ncref_fetcher *fetcher = NCREF_CONTAINER_OF(job, struct ncref_fetcher, lookups.job);
    struct ncref_link *queues = fetcher->lookups.queues;
    struct ncref_link todo;
    struct ncref_link by_result[RESULTS];
    for (size_t result = 0; result < RESULTS; result++)
        ncref_list_init(&by_result[result]);
    ncref_engine_lock();
    struct ncref_link *from =
        &queues[ncref_list_is_empty(&queues[NCREF_DEMAND]) ? NCREF_AHEAD : NCREF_DEMAND];
    ncref_list_move_all(from, &todo);
    bool is_closing = fetcher->cache->background.is_closing;
    ncref_engine_unlock();

    struct ncref_disk disk = {0};
    if (!is_closing)
        (void)ncref_disk_open(&disk, settings_of(fetcher), NCREF_DISK_CHUNKS);
    for (size_t count = 0, bytes = 0;
         count < JOB_LOOKUPS && bytes < JOB_BYTES && !ncref_list_is_empty(&todo); count++) {
        struct lookup *lookup = lookup_of(todo.next);
        move_to(&by_result[look(&disk, settings_of(fetcher), lookup)], lookup);
        bytes += lookup->bytes.size;
    }
    ncref_disk_close(&disk);

    ncref_engine_lock();
    NCREF_LIST_EACH (link, from) /* what has come meanwhile goes behind the rest */
        move_to(&todo, lookup_of(link));
    ncref_list_move_all(&todo, from);
    act_on_results(fetcher, by_result);
    job->run = NULL;
    start_job(fetcher);
    ncref_background_end(&fetcher->cache->background);
    ncref_engine_unlock();
}

static void start_job(struct ncref_fetcher *fetcher)
{
    struct ncref_lookups *lookups = &fetcher->lookups;
    if (lookups->job.run || (ncref_list_is_empty(&lookups->queues[NCREF_DEMAND]) &&
                             ncref_list_is_empty(&lookups->queues[NCREF_AHEAD])))
        return;
    lookups->job.run = run_job;
    fetcher->cache->background.count++;
    ncref_engine_defer(&lookups->job, NCREF_DEMAND);
}

/* The budget goes on counting the items that are taken. */
static void take_items(struct ncref_batch *batch)
{
    size_t left = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct ncref_fetch_item *item = &batch->items[i];
        ncref_target_make_disk_key(item->target);
        struct lookup *lookup = item->target->has_disk_key ? malloc(sizeof *lookup) : NULL;
        if (!lookup) {
            batch->items[left++] = *item;
            continue;
        }
        *lookup = (struct lookup){.item = *item, .key = ncref_item_disk_key(item)};
        ncref_entry_pin(&item->entry->cached);
        queue(batch->fetcher, lookup);
    }
    batch->count = left;
}

void ncref_lookups_init(struct ncref_fetcher *fetcher)
{
    struct ncref_lookups *lookups = &fetcher->lookups;
    bool is_on = ncref_disk_limit(settings_of(fetcher), NCREF_DISK_CHUNKS) > 0;
    *lookups = (struct ncref_lookups){.take_items = is_on ? take_items : NULL};
    for (size_t priority = 0; priority < NCREF_PRIORITIES; priority++)
        ncref_list_init(&lookups->queues[priority]);
    ncref_list_init(&lookups->waiting);
    ncref_list_init(&lookups->probes);
}

void ncref_lookups_cancel(struct ncref_fetcher *fetcher)
{
    NCREF_LIST_EACH (link, &fetcher->lookups.probes)
        ncref_io_cancel(
            &NCREF_CONTAINER_OF(link, struct ncref_version_probe, among_probes)->request);
}

void ncref_lookups_abandon(struct ncref_fetcher *fetcher)
{
    NCREF_LIST_EACH (link, &fetcher->lookups.probes)
        NCREF_CONTAINER_OF(link, struct ncref_version_probe, among_probes)
            ->validation.target->probe = NULL;
    ncref_lookups_init(fetcher);
}
