/* The keys and versions of the disk cache's entries. Both are hashes, so they show no name. */
#ifndef NCREF_IO_DISK_KEY_H
#define NCREF_IO_DISK_KEY_H

#include "io/io.h"

/* Starts zeroed, and then takes in all that the entry depends on. */
struct ncref_disk_hash {
    uint64_t words[4];
};

void ncref_disk_hash_add(struct ncref_disk_hash *hash, const void *bytes, size_t size);
/* Adds a location without its passwords and signatures. False if memory ran out. */
bool ncref_disk_hash_add_location(struct ncref_disk_hash *hash, const char *location);
/* Adds the version of a local or remote file. False if the file could change and still look the
 * same: a server gave no strong ETag, or the file was only just written. Keep nothing of it then.
 */
bool ncref_disk_hash_add_version(struct ncref_disk_hash *hash,
                                 const struct ncref_identity *identity);

bool ncref_disk_hashes_equal(const struct ncref_disk_hash *a, const struct ncref_disk_hash *b);

#endif
