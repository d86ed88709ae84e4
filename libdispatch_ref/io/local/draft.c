#include "io/local/draft.h"

#include "base/buf.h"
#include "base/log.h"
#include "io/local/descriptor.h"
#include "io/local/errors.h"
#include "io/local/folder.h"
#include "io/write.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

void ncref_inherit_access(const char *path, const char *successor, mode_t type)
{
    struct stat old;
    if (stat(path, &old) != 0 || (old.st_mode & S_IFMT) != type)
        return;
    mode_t mode = type == S_IFDIR ? (old.st_mode & ALLPERMS) | S_IRWXU : old.st_mode & ACCESSPERMS;
    /* The user may not be in that group, and a container or an NFS server may not know it. */
    if (chown(successor, (uid_t)-1, old.st_gid) != 0)
        ncref_log(NCREF_LOG_INFO, "%s cannot keep its group", path);
    /* With an access list, the mode's bits for the group only limit those that the list names. */
    char list[4096];
    ssize_t size = getxattr(path, ACCESS_LIST, list, sizeof list);
    if (size > 0)
        (void)setxattr(successor, ACCESS_LIST, list, (size_t)size, 0);
    (void)chmod(successor, mode);
}

int ncref_draft_open(struct ncref_draft *draft, const char *path, unsigned flags,
                     struct ncref_error *err)
{
    bool is_in_place = flags & NCREF_WRITE_IN_PLACE;
    int how = O_WRONLY | O_CREAT | O_CLOEXEC | (is_in_place ? 0 : O_EXCL);
    char *temporary =
        is_in_place ? strdup(path) : ncref_temporary_path(path, flags & NCREF_WRITE_OWNED);
    int fd = temporary ? open(temporary, how, DEFFILEMODE) : -1;
    if (fd < 0 && temporary && errno == ENOENT && ncref_make_parents(temporary, ACCESSPERMS))
        fd = open(temporary, how, DEFFILEMODE);
    if (fd < 0) {
        int status = ncref_fail_errno_at(err, path, "write");
        free(temporary);
        return status;
    }
    if (flags & NCREF_WRITE_KEEP_ACCESS)
        ncref_inherit_access(path, temporary, S_IFREG);
    *draft = (struct ncref_draft){.path = path, .temporary = temporary, .fd = fd, .flags = flags};
    return NC_NOERR;
}

int ncref_draft_append(struct ncref_draft *draft, const void *bytes, size_t size,
                       struct ncref_error *err)
{
    if (!ncref_write_at(draft->fd, bytes, size, draft->size))
        return ncref_fail_errno_at(err, draft->path, "write");
    draft->size += size;
    return NC_NOERR;
}

int ncref_draft_commit(struct ncref_draft *draft, struct ncref_error *err)
{
    if ((draft->flags & NCREF_WRITE_DURABLE) && fsync(draft->fd) != 0)
        return ncref_fail_errno_at(err, draft->path, "write");
    int fd = draft->fd;
    draft->fd = -1;
    /* Network file systems report a full disk only at close. */
    if (close(fd) != 0 || rename(draft->temporary, draft->path) != 0)
        return ncref_fail_errno_at(err, draft->path, "write");
    free(draft->temporary);
    draft->temporary = NULL;
    return NC_NOERR;
}

void ncref_draft_reset(struct ncref_draft *draft)
{
    if (draft->temporary) {
        if (draft->fd >= 0)
            close(draft->fd);
        unlink(draft->temporary);
        free(draft->temporary);
    }
    *draft = (struct ncref_draft){0};
}

int ncref_folder_draft_open(const char *path, char **draft, struct ncref_error *err)
{
    *draft = ncref_temporary_path(path, true);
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

void ncref_folder_draft_free(char *draft)
{
    if (draft)
        ncref_remove_tree(draft);
    free(draft);
}
