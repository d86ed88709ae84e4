/* The disk cache: entries that all of a user's processes share.
 *
 * An entry is some bytes under a key, with the version of what they were made from. The caller
 * compares that with the version that it sees now. Any entry may be lost at any time, so nothing
 * here fails: a cache that cannot be used is empty. These functions block on the disk.
 *
 * To have an entry made once among the processes of a node: get it; if that fails, wait for the
 * claim on ncref_disk_claim_name and get it again; if that fails too, make it and put it; release
 * the claim. */
#ifndef NCREF_IO_DISK_DISK_H
#define NCREF_IO_DISK_DISK_H

#include "io/disk/claim.h"
#include "io/disk/folder.h"
#include "io/disk/key.h"

/* The request that asks for a file's version fetches this much, to compare it with what is kept. */
#define NCREF_DISK_SAMPLE_BYTES 256

/* It is open for one run of work, so a cache that was cleared meanwhile is found anew. Threads may
 * share it. */
struct ncref_disk {
    int fds[NCREF_DISK_FILES];
    uint64_t ring_bytes; /* 0 if the cache cannot be used */
    uint64_t ring_claim;
};

/* False if the cache is off or cannot be used. The other functions may be called all the same. */
bool ncref_disk_open(struct ncref_disk *disk, const struct ncref_settings *settings,
                     enum ncref_disk_kind kind);
void ncref_disk_close(struct ncref_disk *disk);

/* Gives an entry that was put under the key, and nearly always the last. `value` starts empty, and
 * stays so if there is none. */
bool ncref_disk_get(const struct ncref_disk *disk, const struct ncref_disk_hash *key,
                    struct ncref_disk_hash *version, struct ncref_block *value);
/* The oldest entries make room for it. */
void ncref_disk_put(const struct ncref_disk *disk, const struct ncref_disk_hash *key,
                    const struct ncref_disk_hash *version, const void *bytes, size_t size);

/* The name under which to claim the making of an entry. The cache must be on. */
uint64_t ncref_disk_claim_name(const struct ncref_settings *settings,
                               const struct ncref_disk_hash *key);

#endif
