#include "open/output.h"

#include "io/location.h"
#include "open/link/signature.h"
#include "open/open.h"
#include "write/set/set.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int fail_with_errno(struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EIO, "%s", strerror(errno));
}

/* The set's folder has its links resolved, because readers resolve relative targets from there. */
static int resolve_output(char *location, char **path, struct ncref_error *err)
{
    if (!ncref_location_is_local(location))
        return NCREF_FAIL(err, NC_EURL,
                          "a set or link is written to a local path; upload it afterwards");
    for (size_t size = strlen(location); size > 1 && location[size - 1] == '/';)
        location[--size] = '\0';
    char *name = strrchr(location, '/');
    *name++ = '\0';
    char *folder = realpath(location[0] != '\0' ? location : "/", NULL);
    int status = folder != NULL && access(folder, W_OK) == 0 ? NC_NOERR : fail_with_errno(err);
    if (status == NC_NOERR)
        *path = ncref_format("%s/%s", strcmp(folder, "/") != 0 ? folder : "", name);
    free(folder);
    return status == NC_NOERR && *path == NULL ? NCREF_FAIL_MEMORY(err) : status;
}

/* An empty file, as mktemp leaves it, has nothing to lose. */
static int check_replaceable(const struct ncref_settings *settings, const char *path,
                             enum ncref_output_kind kind, struct ncref_error *err)
{
    struct stat found;
    if (stat(path, &found) != 0)
        return errno == ENOENT ? NC_NOERR : fail_with_errno(err);
    if (S_ISREG(found.st_mode) && found.st_size == 0)
        return NC_NOERR;
    bool is_link = ncref_link_is_at(path, &found);
    if (is_link != (kind == NCREF_OUTPUT_LINK))
        return NCREF_FAIL(err, NC_EEXIST, "it exists and is %sa link, so it is not replaced",
                          is_link ? "" : "not ");
    if (is_link)
        return NC_NOERR;
    struct ncref_open_options options = {.settings = settings};
    struct ncref_dataset *dataset = NULL;
    bool may_be_set =
        S_ISDIR(found.st_mode) ? ncref_parquet_folder_is_pure(path) : S_ISREG(found.st_mode);
    int status = may_be_set ? ncref_open(path, &options, &dataset, err) : NC_EEXIST;
    if (status == NC_ENOMEM)
        return status;
    if (status != NC_NOERR)
        return NCREF_FAIL(err, NC_EEXIST,
                          "it exists and is not a sound reference set, so it is not replaced");
    /* A Zarr store without chunks can consist of its .zmetadata alone. */
    if (!ncref_slice_starts_with(ncref_slice_of(dataset->form), "Kerchunk"))
        status = NCREF_FAIL(err, NC_EEXIST, "it is a %s %s, so it is not replaced",
                            dataset->holds_chunks ? "Zarr" : dataset->form,
                            S_ISDIR(found.st_mode) ? "store" : "file");
    ncref_dataset_free(dataset);
    return status;
}

int ncref_output_path(const struct ncref_settings *settings, const char *name,
                      enum ncref_output_kind kind, char **path, struct ncref_error *err)
{
    char *location = NULL;
    *path = NULL;
    NCREF_TRY(ncref_location_from_user(name, &location, err));
    int status = resolve_output(location, path, err);
    free(location);
    if (status == NC_NOERR)
        status = check_replaceable(settings, *path, kind, err);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "cannot write %s", ncref_location_shown(name).text);
        free(*path);
        *path = NULL;
    }
    return status;
}
