#include "read/fetch/keep.h"

#include "io/disk/disk.h"

#include <stdlib.h>
#include <string.h>

struct ncref_keeper {
    struct ncref_job job;
    const struct ncref_settings *settings;
    const struct ncref_request *requests;
    size_t request_count;
    uint64_t offset;
    const struct ncref_block *bytes;
    void (*done)(void *context);
    void *context;

    size_t count;
    struct part {
        struct ncref_disk_hash key;
        struct ncref_range range;
    } parts[];
};

/* Only bytes that have passed the target's fingerprint are kept. With that in the key, an entry
 * also proves that its version of the target passes. */
void ncref_target_make_disk_key(struct ncref_target *target)
{
    if (target->is_local || target->has_disk_key)
        return;
    target->has_disk_key = ncref_disk_hash_add_location(&target->disk_key, target->location);
    if (target->has_disk_key && target->fingerprint)
        ncref_disk_hash_add(&target->disk_key, target->fingerprint, strlen(target->fingerprint));
}

struct ncref_disk_hash ncref_item_disk_key(const struct ncref_fetch_item *item)
{
    const uint64_t place[] = {item->span, item->offset,
                              item->span == NCREF_SPAN_WHOLE ? 0 : item->length,
                              item->object_bytes};
    struct ncref_disk_hash key = item->target->disk_key;
    ncref_disk_hash_add(&key, place, sizeof place);
    if (item->pieces)
        ncref_disk_hash_add(&key, item->pieces, item->piece_count * sizeof *item->pieces);
    return key;
}

static void release_claim(const struct ncref_settings *settings, struct ncref_disk_hash key)
{
    ncref_claim_release(ncref_disk_claim_name(settings, &key));
}

struct ncref_keeper *ncref_keeper_new(const struct ncref_settings *settings,
                                      const struct ncref_fetch_item *items, size_t count)
{
    if (!items->target->has_disk_key)
        return NULL;
    struct ncref_keeper *keeper = malloc(sizeof *keeper + count * sizeof *keeper->parts);
    if (keeper)
        *keeper = (struct ncref_keeper){.settings = settings, .count = count};
    for (size_t i = 0; i < count; i++) {
        struct part part = {ncref_item_disk_key(&items[i]), {items[i].offset, items[i].length}};
        if (keeper)
            keeper->parts[i] = part;
        else
            release_claim(settings, part.key);
    }
    return keeper;
}

/* The version that was validated is the pinned one, and every reply must show just that. An object
 * that came compressed is left out, since no request for one byte of it would tell its version. */
static bool find_version(const struct ncref_keeper *keeper, struct ncref_disk_hash *version)
{
    struct ncref_identity pinned;
    if (!ncref_pin_get(keeper->requests->pin, &pinned) ||
        !ncref_disk_hash_add_version(version, &pinned))
        return false;
    for (size_t i = 0; i < keeper->request_count; i++) {
        const struct ncref_request *request = &keeper->requests[i];
        struct ncref_disk_hash shown = {0};
        if (request->is_coded || !ncref_disk_hash_add_version(&shown, &request->identity) ||
            !ncref_disk_hashes_equal(&shown, version))
            return false;
    }
    return true;
}

static void write_parts(struct ncref_job *job)
{
    struct ncref_keeper *keeper = NCREF_CONTAINER_OF(job, struct ncref_keeper, job);
    const struct ncref_request *first = keeper->requests;
    struct ncref_disk_hash version = {0};
    struct ncref_disk disk;
    if (find_version(keeper, &version) &&
        ncref_disk_open(&disk, keeper->settings, NCREF_DISK_CHUNKS)) {
        for (const struct part *part = keeper->parts; part < keeper->parts + keeper->count; part++)
            ncref_disk_put(&disk, &part->key, &version,
                           keeper->bytes->data + (part->range.offset - keeper->offset),
                           first->span == NCREF_SPAN_WHOLE ? keeper->bytes->size
                                                           : part->range.length);
        ncref_disk_close(&disk);
    }
    ncref_engine_lock();
    keeper->done(keeper->context);
    ncref_engine_unlock();
}

void ncref_keeper_write(struct ncref_keeper *keeper, const struct ncref_request *requests,
                        size_t request_count, uint64_t offset, const struct ncref_block *bytes,
                        void (*done)(void *context), void *context)
{
    keeper->job.run = write_parts;
    keeper->requests = requests;
    keeper->request_count = request_count;
    keeper->offset = offset;
    keeper->bytes = bytes;
    keeper->done = done;
    keeper->context = context;
    ncref_engine_defer(&keeper->job, NCREF_DEMAND);
}

void ncref_keeper_free(struct ncref_keeper *keeper)
{
    for (size_t i = 0; keeper && i < keeper->count; i++)
        release_claim(keeper->settings, keeper->parts[i].key);
    free(keeper);
}
