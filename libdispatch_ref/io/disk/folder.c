#include "io/disk/folder.h"

#include "base/buf.h"
#include "base/checked.h"
#include "io/local/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCANS_BYTES (256 * NCREF_MIB)

/* The cache touches no other name, so its folder may hold anything else. */
static const char *const names[NCREF_DISK_KINDS][NCREF_DISK_FILES] = {
    [NCREF_DISK_SCANS] = {"scans.ncref-index", "scans.ncref-data"},
    [NCREF_DISK_CHUNKS] = {"chunks.ncref-index", "chunks.ncref-data"},
};

uint64_t ncref_disk_limit(const struct ncref_settings *settings, enum ncref_disk_kind kind)
{
    if (!settings->cache_dir)
        return 0;
    return kind == NCREF_DISK_SCANS ? SCANS_BYTES : settings->cache_disk_bytes;
}

uint64_t ncref_largest_file_bytes(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

/* A link or a second name would lead to a file that is not the cache's. */
static bool is_own_file(const struct stat *info)
{
    return S_ISREG(info->st_mode) && info->st_uid == geteuid() && info->st_nlink <= 1;
}

int ncref_open_private(int folder, const char *name, int flags)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for its other end. */
    int fd = openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK, 0600);
    struct stat info;
    if (fd < 0 || (fstat(fd, &info) == 0 && is_own_file(&info) && !(info.st_mode & 077)))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

static int fail(const struct ncref_settings *settings, const char *name, struct ncref_error *err)
{
    char text[128];
    return NCREF_FAIL(err, NC_EIO, "%s/%s: %s", settings->cache_dir, name,
                      strerror_r(errno, text, sizeof text));
}

/* Whoever can write to the folder could choose the values that the user's programs read. */
static int open_folder(const struct ncref_settings *settings, int *folder, struct ncref_error *err)
{
    *folder = open(settings->cache_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*folder < 0)
        return fail(settings, "", err);
    struct stat info;
    if (fstat(*folder, &info) == 0 && info.st_uid == geteuid() && !(info.st_mode & 022))
        return NC_NOERR;
    close(*folder);
    return NCREF_FAIL(err, NC_EPERM,
                      "%s belongs to another user, or others can write to it; use chmod go-w, or "
                      "set NCREF_CACHE_DIR",
                      settings->cache_dir);
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

int ncref_disk_files_open(const struct ncref_settings *settings, enum ncref_disk_kind kind,
                          int fds[NCREF_DISK_FILES], struct ncref_error *err)
{
    int folder;
    char *inside =
        is_missing(settings->cache_dir) ? ncref_format("%s/", settings->cache_dir) : NULL;
    if (inside)
        (void)ncref_make_parents(inside, 0700);
    free(inside);
    NCREF_TRY(open_folder(settings, &folder, err));
    int status = NC_NOERR;
    for (size_t file = 0; file < NCREF_DISK_FILES && status == NC_NOERR; file++) {
        fds[file] = ncref_open_private(folder, names[kind][file], O_RDWR | O_CREAT);
        if (fds[file] >= 0)
            continue;
        status = fail(settings, names[kind][file], err);
        fds[file] = ncref_open_private(folder, names[kind][file], O_RDONLY);
        if (fds[file] >= 0)
            status = NC_NOERR;
        else if (file == NCREF_DISK_DATA)
            close(fds[NCREF_DISK_INDEX]);
    }
    close(folder);
    return status;
}

int ncref_disk_files_measure(const struct ncref_settings *settings, enum ncref_disk_kind kind,
                             bool clears, uint64_t *bytes, struct ncref_error *err)
{
    int folder;
    *bytes = 0;
    if (is_missing(settings->cache_dir))
        return NC_NOERR;
    NCREF_TRY(open_folder(settings, &folder, err));
    int status = NC_NOERR;
    for (size_t file = 0; file < NCREF_DISK_FILES; file++) {
        const char *name = names[kind][file];
        struct stat info;
        if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !is_own_file(&info))
            continue;
        *bytes += (uint64_t)info.st_size;
        if (clears && unlinkat(folder, name, 0) != 0 && errno != ENOENT)
            status = fail(settings, name, err);
    }
    close(folder);
    return status;
}
