#include "write/puts/spool.h"

#include "base/checked.h"
#include "io/local/descriptor.h"
#include "io/local/errors.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A file system frees only whole blocks. */
static uint64_t room_for(uint64_t size)
{
    return ncref_ceil_div(size, 4 * NCREF_KIB) * 4 * NCREF_KIB;
}

/* /tmp is often in memory. */
static bool open_file(struct ncref_spool *spool)
{
    const char *folder = getenv("TMPDIR");
    char *path = ncref_format("%s/ncref-XXXXXX", folder && *folder ? folder : "/var/tmp");
    spool->fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    spool->is_open = spool->fd >= 0;
    if (spool->is_open)
        (void)unlink(path);
    free(path);
    return spool->is_open;
}

bool ncref_spool_write(struct ncref_spool *spool, const struct ncref_block *bytes,
                       struct ncref_range *range)
{
    uint64_t room = room_for(bytes->size);
    struct statvfs space;
    if ((!spool->is_open && !open_file(spool)) || fstatvfs(spool->fd, &space) != 0 ||
        space.f_bavail * space.f_frsize < spool->used_bytes + 2 * room)
        return false;
    if (spool->used_bytes == 0)
        spool->end = 0;
    if (!ncref_write_at(spool->fd, bytes->data, bytes->size, spool->end))
        return false;
    *range = (struct ncref_range){spool->end, bytes->size};
    spool->end += room;
    spool->used_bytes += room;
    return true;
}

int ncref_spool_read(const struct ncref_spool *spool, struct ncref_range range,
                     struct ncref_block *bytes, struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(bytes, range.length, err));
    if (ncref_read_at(spool->fd, bytes->data, bytes->size, range.offset))
        return NC_NOERR;
    errno = errno ? errno : EIO; /* the file has become too short */
    return ncref_fail_errno(err, "read a temporary file");
}

void ncref_spool_release(struct ncref_spool *spool, struct ncref_range *range)
{
    if (range->length == 0)
        return;
    uint64_t room = room_for(range->length);
    (void)fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)range->offset,
                    (off_t)room);
    spool->used_bytes -= room;
    *range = (struct ncref_range){0};
}

void ncref_spool_reset(struct ncref_spool *spool)
{
    if (spool->is_open)
        close(spool->fd);
    spool->is_open = false;
}
