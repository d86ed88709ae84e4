#include "cli/installed.h"

#include "base/checked.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ncref_installed_path(const char *name, char path[PATH_MAX], struct ncref_error *err)
{
    /* The library folder as seen from an installed bin/, the build tree's bin/ and lib/ncref/. */
    static const char *const ways[] = {NCREF_LIBDIR_FROM_BINDIR, "../lib", ".."};

    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return NCREF_FAIL(err, NCREF_EMISSING, "cannot tell where ncref is installed: %s",
                          strerror(errno));
    const char *folder = dirname(program);
    for (size_t i = 0; i < NCREF_COUNT_OF(ways); i++) {
        char candidate[PATH_MAX];
        if (snprintf(candidate, sizeof candidate, "%s/%s/%s", folder, ways[i], name) < PATH_MAX &&
            realpath(candidate, path))
            return NC_NOERR;
    }
    return NCREF_FAIL(err, NCREF_EMISSING, "%s/%s/%s is missing; install ncref again", folder,
                      ways[0], name);
}

int ncref_preload_path(char path[PATH_MAX], struct ncref_error *err)
{
    NCREF_TRY(ncref_installed_path("libncref.so", path, err));
    if (strpbrk(path, " :"))
        return NCREF_FAIL(err, NC_EINVAL,
                          "%s: LD_PRELOAD cannot hold a path with a space or a colon; move ncref "
                          "to a folder without one",
                          path);
    return NC_NOERR;
}
