#include "base/installed.h"

#include "base/checked.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The driver, which is loaded by its absolute path, or else the running program. */
static const char *own_file(void)
{
    static const char anchor = 0;
    Dl_info info;
    void *found = NULL;
    const struct link_map *file = dladdr1(&anchor, &info, &found, RTLD_DL_LINKMAP) ? found : NULL;
    return file != NULL && file->l_name[0] != '\0' ? file->l_name : "/proc/self/exe";
}

int ncref_installed_path(const char *name, char path[PATH_MAX], struct ncref_error *err)
{
    /* The library folder as seen from an installed bin/, the build tree's bin/ and lib/ncref/. */
    static const char *const ways[] = {NCREF_LIBDIR_FROM_BINDIR, "../lib", ".."};

    char program[PATH_MAX];
    if (!realpath(own_file(), program))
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
