/* The data file is a ring: each entry is written behind the last, and at the limit writing starts
 * over. So the cache cannot outgrow its size, and a process that is killed leaves nothing to tidy.
 *
 * The index file is only a hint at where to look. An entry carries its key and checksums, which
 * expose one that was overwritten, half written or damaged.
 *
 * The index has a hash table for each *level* of the ring, and each level ends eight times further
 * in than the one before. So the index grows with the ring, and survives a change of its size. */
#include "io/disk/disk.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "base/log.h"
#include "io/local/descriptor.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_LEVEL_BYTES (256 * NCREF_KIB)
#define LEVEL_FACTOR 8
/* An entry takes at least this much of the ring, so the tables are at most half full. */
#define LEAST_ENTRY_BYTES (4 * NCREF_KIB)
#define BUCKET_SLOTS 16
#define RING_BYTES_A_BUCKET (LEAST_ENTRY_BYTES * BUCKET_SLOTS / 2)
#define MOST_RING_WAIT_US 2000000

/* Stands before an entry's bytes. */
struct header {
    struct ncref_disk_hash key;
    struct ncref_disk_hash version;
    uint64_t size;
    uint32_t value_checksum;
    uint32_t checksum; /* of the fields above */
};

/* The index starts with this, in the room of one bucket. */
struct head {
    uint64_t offset; /* where the next entry goes */
    uint64_t serial; /* of the last entry */
};

struct slot {
    uint64_t offset;
    uint32_t tag; /* a part of the key, or 0 in a free slot */
    uint32_t serial;
};

struct bucket {
    struct slot slots[BUCKET_SLOTS];
};

/* A level is named by the offset in the ring at which it ends. */
static uint64_t level_of(uint64_t offset)
{
    uint64_t level = FIRST_LEVEL_BYTES;
    while (level <= offset)
        level *= LEVEL_FACTOR;
    return level;
}

/* The bytes of the index up to the end of a level's table. */
static uint64_t table_end(uint64_t level)
{
    uint64_t buckets = 1;
    for (; level >= FIRST_LEVEL_BYTES; level /= LEVEL_FACTOR)
        buckets += level / RING_BYTES_A_BUCKET;
    return buckets * sizeof(struct bucket);
}

static uint32_t tag_of(const struct ncref_disk_hash *key)
{
    return (uint32_t)key->words[1] | 1;
}

static uint32_t checksum_of(const struct header *header)
{
    return ncref_crc32c(0, header, offsetof(struct header, checksum));
}

/* Returns where it is in the index. What was never written there is free. */
static uint64_t read_bucket(const struct ncref_disk *disk, const struct ncref_disk_hash *key,
                            uint64_t level, struct bucket *bucket)
{
    uint64_t number = key->words[0] % (level / RING_BYTES_A_BUCKET);
    uint64_t position = table_end(level / LEVEL_FACTOR) + number * sizeof *bucket;
    *bucket = (struct bucket){0};
    (void)ncref_read_at(disk->fds[NCREF_DISK_INDEX], bucket, sizeof *bucket, position);
    return position;
}

/* Cuts a file that was written under a larger limit. Returns a number that tells it from others. */
static uint64_t cut_to(int fd, uint64_t bytes)
{
    struct stat info = {0};
    if (fstat(fd, &info) == 0 && (uint64_t)info.st_size > bytes && ftruncate(fd, (off_t)bytes) != 0)
        ncref_log(NCREF_LOG_INFO, "the disk cache is too large, and cannot be cut");
    return (info.st_ino ^ info.st_dev << 32) * 0x9e3779b97f4a7c15U;
}

/* Only a user who has asked for the cache is told without asking for more messages. */
static void report_once(enum ncref_disk_kind kind, const struct ncref_error *err)
{
    static atomic_bool has_reported[NCREF_DISK_KINDS];
    if (!atomic_exchange(&has_reported[kind], true))
        ncref_log(kind == NCREF_DISK_CHUNKS ? NCREF_LOG_ERROR : NCREF_LOG_INFO,
                  "going on without the disk cache: %s", err->text);
}

bool ncref_disk_open(struct ncref_disk *disk, const struct ncref_settings *settings,
                     enum ncref_disk_kind kind)
{
    *disk = (struct ncref_disk){0};
    uint64_t limit = ncref_disk_limit(settings, kind);
    if (limit == 0)
        return false;
    limit = ncref_min(limit, ncref_largest_file_bytes());
    uint64_t index_bytes = table_end(level_of(limit - (limit > 0)));
    if (limit <= index_bytes)
        return false;
    struct ncref_error err;
    if (ncref_disk_files_open(settings, kind, disk->fds, &err) != NC_NOERR) {
        report_once(kind, &err);
        return false;
    }
    disk->ring_bytes = limit - index_bytes;
    disk->ring_claim = cut_to(disk->fds[NCREF_DISK_INDEX], index_bytes);
    (void)cut_to(disk->fds[NCREF_DISK_DATA], disk->ring_bytes);
    return true;
}

void ncref_disk_close(struct ncref_disk *disk)
{
    for (size_t file = 0; disk->ring_bytes > 0 && file < NCREF_DISK_FILES; file++)
        close(disk->fds[file]);
    disk->ring_bytes = 0;
}

static bool read_entry(const struct ncref_disk *disk, uint64_t offset,
                       const struct ncref_disk_hash *key, struct ncref_disk_hash *version,
                       struct ncref_block *value)
{
    int fd = disk->fds[NCREF_DISK_DATA];
    struct header header;
    struct ncref_error unused;
    if (!ncref_read_at(fd, &header, sizeof header, offset) ||
        !ncref_disk_hashes_equal(&header.key, key) || header.checksum != checksum_of(&header) ||
        ncref_block_resize(value, header.size, &unused) != NC_NOERR)
        return false;
    *version = header.version;
    if (ncref_read_at(fd, value->data, value->size, offset + sizeof header) &&
        ncref_crc32c(0, value->data, value->size) == header.value_checksum)
        return true;
    ncref_block_reset(value);
    return false;
}

bool ncref_disk_get(const struct ncref_disk *disk, const struct ncref_disk_hash *key,
                    struct ncref_disk_hash *version, struct ncref_block *value)
{
    if (disk->ring_bytes == 0)
        return false;
    for (uint64_t level = level_of(disk->ring_bytes - 1); level >= FIRST_LEVEL_BYTES;
         level /= LEVEL_FACTOR) {
        struct bucket bucket;
        (void)read_bucket(disk, key, level, &bucket);
        for (const struct slot *slot = bucket.slots; slot < bucket.slots + BUCKET_SLOTS; slot++)
            if (slot->tag == tag_of(key) && read_entry(disk, slot->offset, key, version, value))
                return true;
    }
    return false;
}

/* Frees the slots that a key has in a bucket. False if it had none. */
static bool remove_key(struct bucket *bucket, uint32_t tag)
{
    bool had_key = false;
    for (struct slot *slot = bucket->slots; slot < bucket->slots + BUCKET_SLOTS; slot++) {
        if (slot->tag == tag) {
            *slot = (struct slot){0};
            had_key = true;
        }
    }
    return had_key;
}

static struct slot *free_or_oldest(struct bucket *bucket, uint32_t serial)
{
    struct slot *oldest = bucket->slots;
    for (struct slot *slot = bucket->slots; slot < bucket->slots + BUCKET_SLOTS; slot++) {
        if (slot->tag == 0)
            return slot;
        if (serial - slot->serial > serial - oldest->serial)
            oldest = slot;
    }
    return oldest;
}

/* Takes the next `bytes` of the ring, and points the key there alone. Needs the ring's claim. */
static bool take_room(const struct ncref_disk *disk, const struct ncref_disk_hash *key,
                      uint64_t bytes, uint64_t *offset)
{
    int fd = disk->fds[NCREF_DISK_INDEX];
    struct head head = {0};
    (void)ncref_read_at(fd, &head, sizeof head, 0);
    *offset = head.offset <= disk->ring_bytes - bytes ? head.offset : 0;
    head = (struct head){*offset + bytes, head.serial + 1};
    bool is_written = ncref_write_at(fd, &head, sizeof head, 0);

    const struct slot slot = {*offset, tag_of(key), (uint32_t)head.serial};
    for (uint64_t level = level_of(disk->ring_bytes - 1); is_written && level >= FIRST_LEVEL_BYTES;
         level /= LEVEL_FACTOR) {
        struct bucket bucket;
        uint64_t position = read_bucket(disk, key, level, &bucket);
        bool has_changed = remove_key(&bucket, slot.tag);
        if (level == level_of(slot.offset)) {
            *free_or_oldest(&bucket, slot.serial) = slot;
            has_changed = true;
        }
        is_written = !has_changed || ncref_write_at(fd, &bucket, sizeof bucket, position);
    }
    return is_written;
}

void ncref_disk_put(const struct ncref_disk *disk, const struct ncref_disk_hash *key,
                    const struct ncref_disk_hash *version, const void *bytes, size_t size)
{
    uint64_t room = ncref_max(sizeof(struct header) + size, LEAST_ENTRY_BYTES);
    if (room > disk->ring_bytes || !ncref_claim_wait(disk->ring_claim, MOST_RING_WAIT_US))
        return;
    uint64_t offset;
    bool has_room = take_room(disk, key, room, &offset);
    ncref_claim_release(disk->ring_claim);

    int fd = disk->fds[NCREF_DISK_DATA];
    struct header header = {*key, *version, size, ncref_crc32c(0, bytes, size), 0};
    header.checksum = checksum_of(&header);
    if (has_room && ncref_write_at(fd, bytes, size, offset + sizeof header) &&
        ncref_write_at(fd, &header, sizeof header, offset))
        return;
    /* On a full disk the ring starts over early, and reuses the blocks that it has. */
    const uint64_t start = 0;
    if (errno == ENOSPC || errno == EDQUOT)
        (void)ncref_write_at(disk->fds[NCREF_DISK_INDEX], &start, sizeof start,
                             offsetof(struct head, offset));
}

uint64_t ncref_disk_claim_name(const struct ncref_settings *settings,
                               const struct ncref_disk_hash *key)
{
    /* A process with another cache has nothing to wait for. */
    return key->words[0] ^ ncref_crc32c(0, settings->cache_dir, strlen(settings->cache_dir));
}
