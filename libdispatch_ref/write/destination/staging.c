#include "write/destination/staging.h"

#include "io/list.h"
#include "io/local/draft.h"
#include "io/local/errors.h"
#include "io/local/folder_draft.h"
#include "write/destination/checkpoint.h"
#include "write/destination/keys.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int ncref_staging_init(const struct ncref_settings *settings, struct ncref_staging *staging,
                       const char *destination, struct ncref_error *err)
{
    const char *name = ncref_key_leaf(destination);
    char *beside =
        ncref_format("%.*s.%s" NCREF_STAGING_NAME, (int)(name - destination), destination, name);
    *staging = (struct ncref_staging){
        .settings = settings,
        .destination = destination,
        .beside = beside,
        .inside = ncref_format("%s/" NCREF_STAGING_NAME, destination),
        .aside = beside ? ncref_format("%s" NCREF_ASIDE_SUFFIX, beside) : NULL,
        .moving = ncref_format("%s/.ncref-moving", destination)};
    return staging->aside && staging->inside && staging->moving ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

void ncref_staging_reset(struct ncref_staging *staging)
{
    free(staging->beside);
    free(staging->inside);
    free(staging->aside);
    free(staging->moving);
    *staging = (struct ncref_staging){0};
}

bool ncref_staging_has(const struct ncref_staging *staging, const char *folder)
{
    struct stat info;
    return folder && lstat(folder, &info) == 0 && S_ISDIR(info.st_mode) &&
           (folder == staging->inside || folder == staging->moving || info.st_uid == geteuid());
}

/* rename replaces nothing but an empty folder. */
void ncref_staging_restore(const struct ncref_staging *staging)
{
    if (ncref_staging_has(staging, staging->aside) && ncref_staging_has(staging, staging->beside))
        (void)rename(staging->aside, staging->destination);
}

/* A swap would take the folder from its owner, or from under the user's shell. */
static bool may_be_swapped(const char *destination)
{
    struct stat info;
    struct stat working;
    return stat(destination, &info) == 0 && info.st_uid == geteuid() &&
           (stat(".", &working) != 0 || working.st_ino != info.st_ino ||
            working.st_dev != info.st_dev);
}

/* Made inside, the folder inherits the destination's default ACL and striping. It can be moved out
 * only if the parent is writable and on the same mount, which a swap needs too. */
int ncref_staging_open(const struct ncref_staging *staging, const char **folder,
                       struct ncref_error *err)
{
    *folder = ncref_staging_has(staging, staging->beside) ? staging->beside : staging->inside;
    if (ncref_staging_has(staging, *folder))
        return NC_NOERR;
    if (mkdir(staging->inside, ACCESSPERMS) != 0)
        return ncref_fail_errno_at(err, staging->inside, "write");
    ncref_inherit_access(staging->destination, staging->inside, S_IFDIR);
    if (may_be_swapped(staging->destination) && rename(staging->inside, staging->beside) == 0)
        *folder = staging->beside;
    return NC_NOERR;
}

static int add_name(void *names, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    return ncref_keys_add(names, entry->name, err);
}

static int move_entry(const struct ncref_staging *staging, const char *name,
                      struct ncref_error *err)
{
    char *from = ncref_format("%s/%s", staging->moving, name);
    char *to = ncref_format("%s/%s", staging->destination, name);
    int status = from && to ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && rename(from, to) != 0)
        status = ncref_fail_errno_at(err, from, "move it up");
    free(from);
    free(to);
    return status;
}

/* The documents that make the store open go last. */
static int move_entries(const struct ncref_staging *staging, const struct ncref_keys *names,
                        struct ncref_error *err)
{
    for (int opens = 0; opens <= 1; opens++) {
        NCREF_TRY(ncref_checkpoint_flush(staging->destination, err));
        for (size_t i = 0; i < names->count; i++)
            if (ncref_key_opens_store(names->keys[i]) == opens)
                NCREF_TRY(move_entry(staging, names->keys[i], err));
    }
    return rmdir(staging->moving) == 0 ? NC_NOERR
                                       : ncref_fail_errno_at(err, staging->moving, "delete");
}

int ncref_staging_move_in(const struct ncref_staging *staging, const char *folder,
                          struct ncref_error *err)
{
    if (folder && rename(folder, staging->moving) != 0)
        return ncref_fail_errno_at(err, folder, "move it");
    struct ncref_keys names = {0};
    int status =
        ncref_io_list(staging->settings, staging->moving, NCREF_CHILDREN, add_name, &names, err);
    if (status == NC_NOERR)
        status = move_entries(staging, &names, err);
    ncref_keys_reset(&names);
    return status;
}
