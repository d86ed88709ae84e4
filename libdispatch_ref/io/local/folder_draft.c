#include "io/local/folder_draft.h"

#include "base/buf.h"
#include "io/local/draft.h"
#include "io/local/errors.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define OPEN_FOLDERS 16

int ncref_folder_draft_open(const char *path, char **draft, struct ncref_error *err)
{
    *draft = ncref_temporary_path(path);
    if (*draft && mkdir(*draft, ACCESSPERMS) == 0) {
        ncref_inherit_access(path, *draft, S_IFDIR);
        return NC_NOERR;
    }
    int status = ncref_fail_errno_at(err, path, "write");
    free(*draft);
    *draft = NULL;
    return status;
}

/* Afterwards `draft` holds what was at `path`, if anything. NFS and Lustre cannot exchange two
 * names, so there the folder is away for a moment. */
int ncref_folder_draft_commit(const char *draft, const char *path, struct ncref_error *err)
{
    if (rename(draft, path) == 0 ||
        renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
        return NC_NOERR;
    char *aside = ncref_format("%s" NCREF_ASIDE_SUFFIX, draft);
    if (!aside)
        return NCREF_FAIL_MEMORY(err);
    int status = rename(path, aside) == 0 ? NC_NOERR : ncref_fail_errno_at(err, path, "write");
    if (status == NC_NOERR && rename(draft, path) != 0) {
        status = ncref_fail_errno_at(err, path, "write");
        (void)rename(aside, path);
    } else if (status == NC_NOERR) {
        (void)rename(aside, draft);
    }
    free(aside);
    return status;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void ncref_folder_draft_free(char *draft)
{
    if (draft)
        (void)nftw(draft, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(draft);
}
