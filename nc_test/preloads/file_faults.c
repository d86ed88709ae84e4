/* Preloaded into a program, it spoils the calls that write, rename and delete files.
 *
 *   DIE_AT_STEP=N   the process ends with status 9, as if killed, before the Nth call that renames
 *                   or deletes
 *   NO_EXCHANGE=1   names cannot be exchanged, as on NFS and Lustre
 *   NO_CHOWN=1      a group cannot be given, as in a container that does not know it
 *   FULL_AT=N       pwrite fails beyond N bytes of a file, as on a full disk
 *   READ_ONLY=PATH  mkdir fails below PATH, and so does openat for writing in a folder there */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static void step(void)
{
    static atomic_long count;
    const char *fatal = getenv("DIE_AT_STEP");
    if (fatal && ++count >= strtol(fatal, NULL, 10))
        syscall(SYS_exit_group, 9);
}

static bool is_read_only(const char *path)
{
    const char *folder = getenv("READ_ONLY");
    return folder && strncmp(path, folder, strlen(folder)) == 0;
}

static int fail_with(int number)
{
    errno = number;
    return -1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    const char *full_at = getenv("FULL_AT");
    off_t room = full_at ? strtol(full_at, NULL, 10) - offset : LONG_MAX;
    if (room <= 0)
        return fail_with(ENOSPC);
    return syscall(SYS_pwrite64, fd, bytes, size < (size_t)room ? size : (size_t)room, offset);
}

EXPORTED int mkdir(const char *path, mode_t mode)
{
    return is_read_only(path) ? fail_with(EROFS) : mkdirat(AT_FDCWD, path, mode);
}

EXPORTED int chown(const char *path, uid_t owner, gid_t group)
{
    return getenv("NO_CHOWN") ? fail_with(EINVAL) : fchownat(AT_FDCWD, path, owner, group, 0);
}

EXPORTED int openat(int folder, const char *name, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    char in_proc[64];
    char found[PATH_MAX] = "";
    (void)snprintf(in_proc, sizeof in_proc, "/proc/self/fd/%d", folder);
    if ((flags & O_ACCMODE) != O_RDONLY && readlink(in_proc, found, sizeof found - 1) > 0 &&
        is_read_only(found))
        return fail_with(EROFS);
    return (int)syscall(SYS_openat, folder, name, flags, mode);
}

EXPORTED int rename(const char *from, const char *to)
{
    step();
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

EXPORTED int renameat2(int from_folder, const char *from, int to_folder, const char *to,
                       unsigned flags)
{
    step();
    if (!getenv("NO_EXCHANGE"))
        return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
    return fail_with(EINVAL);
}

EXPORTED int unlink(const char *path)
{
    step();
    return unlinkat(AT_FDCWD, path, 0);
}

EXPORTED int rmdir(const char *path)
{
    step();
    return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
