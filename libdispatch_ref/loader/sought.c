#include "loader/sought.h"

#include "loader/host.h"
#include "loader/route.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMPARED_BYTES 255

/* Python calls __xstat64 if it was built for a glibc before 2.33, and gfortran calls access. The
 * labels keep these apart from what each version's headers make of the names. */
NCREF_EXPORT int watch_access(const char *path, int mode) __asm__("access");
NCREF_EXPORT int watch_stat(const char *path, struct stat64 *about) __asm__("stat64");
NCREF_EXPORT int watch_xstat(int version, const char *path,
                             struct stat64 *about) __asm__("__xstat64");

static __typeof__(watch_access) *next_access;
static __typeof__(watch_stat) *next_stat;
static __typeof__(watch_xstat) *next_xstat;

static _Thread_local char sought[COMPARED_BYTES + 1];

/* A signal handler may make these calls, and must not run dlsym. Until this has run, and where libc
 * lacks a name, the calls go to their equals that take a folder. */
__attribute__((constructor)) static void find_next(void)
{
    next_access = (__typeof__(next_access))dlsym(RTLD_NEXT, "access");
    next_stat = (__typeof__(next_stat))dlsym(RTLD_NEXT, "stat64");
    next_xstat = (__typeof__(next_xstat))dlsym(RTLD_NEXT, "__xstat64");
    dlerror();
}

static int note(const char *path, int result)
{
    /* After another error, `path` may not even be readable. */
    if (result != 0 && errno == ENOENT && strstr(path, "://") && ncref_names_new_store(path))
        strncpy(sought, path, COMPARED_BYTES);
    return result;
}

int watch_access(const char *path, int mode)
{
    return note(path, next_access ? next_access(path, mode) : faccessat(AT_FDCWD, path, mode, 0));
}

int watch_stat(const char *path, struct stat64 *about)
{
    return note(path, next_stat ? next_stat(path, about) : fstatat64(AT_FDCWD, path, about, 0));
}

int watch_xstat(int version, const char *path, struct stat64 *about)
{
    return note(path, next_xstat ? next_xstat(version, path, about)
                                 : fstatat64(AT_FDCWD, path, about, 0));
}

bool ncref_was_sought(const char *name)
{
    if (strncmp(sought, name, COMPARED_BYTES) != 0)
        return false;
    sought[0] = '\0';
    return true;
}
