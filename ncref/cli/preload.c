#include "cli/verb.h"

#include "base/installed.h"

#include <string.h>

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
