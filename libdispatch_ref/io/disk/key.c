#include "io/disk/key.h"

#include "io/location.h"

/* Unlike their successors, these functions of OpenSSL cannot fail and need no start-up. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

/* File times, and the ETags that web servers make of them, may count only whole seconds. */
#define LEAST_AGE_NS (2 * NCREF_SECOND_NS)

void ncref_disk_hash_add(struct ncref_disk_hash *hash, const void *bytes, size_t size)
{
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, hash, sizeof *hash);
    SHA256_Update(&context, bytes, size);
    SHA256_Final((unsigned char *)hash->words, &context);
}

bool ncref_disk_hash_add_location(struct ncref_disk_hash *hash, const char *location)
{
    char *name = ncref_location_without_secrets(location);
    if (!name)
        return false;
    ncref_disk_hash_add(hash, name, strlen(name));
    free(name);
    return true;
}

bool ncref_disk_hash_add_version(struct ncref_disk_hash *hash,
                                 const struct ncref_identity *identity)
{
    bool is_local = identity->inode != 0;
    bool is_fresh =
        identity->placed_ns != 0 && identity->replied_ns - identity->placed_ns < LEAST_AGE_NS;
    if (is_fresh || (!is_local && !identity->etag[0]))
        return false;
    const uint64_t numbers[] = {identity->size, identity->inode, (uint64_t)identity->modified_ns,
                                (uint64_t)identity->placed_ns};
    ncref_disk_hash_add(hash, numbers, sizeof numbers);
    ncref_disk_hash_add(hash, identity->etag, strlen(identity->etag));
    return true;
}

bool ncref_disk_hashes_equal(const struct ncref_disk_hash *a, const struct ncref_disk_hash *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}
