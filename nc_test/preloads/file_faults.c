/* Preloaded into a program, it spoils the calls that rename and delete files.
 *
 *   DIE_AT_STEP=N   the process ends with status 9, as if killed, before the Nth of those calls
 *   NO_EXCHANGE=1   names cannot be exchanged, as on NFS and Lustre */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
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

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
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
    errno = EINVAL;
    return -1;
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
