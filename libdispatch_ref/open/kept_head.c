#include "open/kept_head.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/disk/disk.h"

#include <string.h>

static bool make_key(const char *location, struct ncref_disk_hash *key)
{
    ncref_disk_hash_add(key, "head", strlen("head"));
    return ncref_disk_hash_add_location(key, location);
}

static bool has_plain_bytes(const struct ncref_request *reply)
{
    return reply->outcome == NCREF_GOT_BYTES && !reply->is_whole && !reply->has_coding;
}

static bool confirms(const struct ncref_request *sample, const struct ncref_block *kept,
                     const struct ncref_disk_hash *then)
{
    struct ncref_disk_hash now = {0};
    return has_plain_bytes(sample) && ncref_disk_hash_add_version(&now, &sample->identity) &&
           ncref_disk_hashes_equal(&now, then) &&
           memcmp(sample->body.data, kept->data + sample->offset, sample->length) == 0;
}

bool ncref_head_get_kept(const struct ncref_settings *settings, struct ncref_request *head)
{
    struct ncref_disk disk;
    struct ncref_disk_hash key = {0};
    struct ncref_disk_hash version;
    struct ncref_block kept = {0};
    bool is_kept = ncref_disk_open(&disk, settings, NCREF_DISK_CHUNKS) &&
                   make_key(head->location, &key) && ncref_disk_get(&disk, &key, &version, &kept);
    ncref_disk_close(&disk);
    if (!is_kept)
        return false;

    /* The end is likeliest to hold values, which tell two files with one ETag apart. */
    uint64_t length = ncref_min(kept.size, NCREF_DISK_SAMPLE_BYTES);
    struct ncref_request sample = {.location = head->location,
                                   .offset = kept.size - length,
                                   .length = length,
                                   .flags = head->flags};
    struct ncref_error unused;
    uint64_t began_us = ncref_now_us();
    bool is_hopeless = ncref_io_run(settings, &sample, 1, &unused) != NC_NOERR &&
                       ncref_has_waited_long(settings, began_us);
    bool is_current = confirms(&sample, &kept, &version);
    ncref_block_reset(&sample.body);
    if (!is_current)
        ncref_block_reset(&kept);
    sample.body = kept;
    if (is_current || is_hopeless)
        *head = sample;
    return is_current || is_hopeless;
}

void ncref_head_keep(const struct ncref_request *head)
{
    struct ncref_disk disk;
    struct ncref_disk_hash key = {0};
    struct ncref_disk_hash version = {0};
    if (ncref_disk_open(&disk, head->settings, NCREF_DISK_CHUNKS) && has_plain_bytes(head) &&
        make_key(head->location, &key) && ncref_disk_hash_add_version(&version, &head->identity))
        ncref_disk_put(&disk, &key, &version, head->body.data, head->body.size);
    ncref_disk_close(&disk);
}
