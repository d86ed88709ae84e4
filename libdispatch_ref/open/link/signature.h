/* How a link is told from any other HDF5 file. The loader uses this too, so it needs only libc. */
#ifndef NCREF_OPEN_LINK_SIGNATURE_H
#define NCREF_OPEN_LINK_SIGNATURE_H

#include "base/bytes.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#define NCREF_LINK_HDF5_SIGNATURE "\211HDF\r\n\032\n"
#define NCREF_LINK_MARK "\nncref link\n"
enum {
    NCREF_LINK_SIZE_AT = 40, /* the superblock's "end of file address" */
    NCREF_LINK_MARK_AT = 96, /* just after the superblock */
    NCREF_LINK_SIGNATURE_BYTES = NCREF_LINK_MARK_AT + sizeof NCREF_LINK_MARK - 1,
};

/* A link is padded to a size that few other files have, so that theirs need not be looked into. */
static inline bool ncref_link_may_have_size(uint64_t bytes)
{
    return bytes % 1024 == 1021;
}

/* A program that adds to a link without ncref changes its size, and makes it an ordinary file. */
static inline bool ncref_link_has_signature(const char *start, size_t size)
{
    return size >= NCREF_LINK_SIGNATURE_BYTES &&
           memcmp(start, NCREF_LINK_HDF5_SIGNATURE, strlen(NCREF_LINK_HDF5_SIGNATURE)) == 0 &&
           memcmp(start + NCREF_LINK_MARK_AT, NCREF_LINK_MARK, strlen(NCREF_LINK_MARK)) == 0 &&
           ncref_link_may_have_size(ncref_load_le(start + NCREF_LINK_SIZE_AT, 8));
}

/* `about` is what stat says of `path`. */
static inline bool ncref_link_is_at(const char *path, const struct stat *about)
{
    if (!S_ISREG(about->st_mode) || !ncref_link_may_have_size((uint64_t)about->st_size))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    char start[NCREF_LINK_SIGNATURE_BYTES];
    ssize_t size = read(file, start, sizeof start);
    close(file);
    return size > 0 && ncref_link_has_signature(start, (size_t)size);
}

#endif
