#include "open/output.h"

#include "io/io.h"
#include "io/local/draft.h"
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
        return NCREF_FAIL(err, NC_EURL, "a link is written to a local path; upload it afterwards");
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

static int fail_unsound(struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EEXIST,
                      "it exists and is not a sound reference set, so it is not replaced");
}

static int check_is_set(const struct ncref_settings *settings, const char *path, bool is_folder,
                        struct ncref_error *err)
{
    struct ncref_dataset *dataset = NULL;
    int status =
        ncref_open(path, &(struct ncref_open_options){.settings = settings}, &dataset, err);
    if (status != NC_NOERR)
        return status == NC_ENOMEM ? status : fail_unsound(err);
    /* A Zarr store without chunks can consist of its .zmetadata alone. */
    if (!ncref_slice_starts_with(ncref_slice_of(dataset->form), "Kerchunk"))
        status = NCREF_FAIL(err, NC_EEXIST, "it is a %s %s, so it is not replaced",
                            dataset->holds_chunks ? "Zarr" : dataset->form,
                            is_folder ? "store" : "file");
    ncref_dataset_free(dataset);
    return status;
}

static int check_object(const struct ncref_settings *settings, const char *location,
                        struct ncref_error *err)
{
    NCREF_TRY(ncref_io_check_writable(location, err));
    if (ncref_set_name_is_parquet(location) || location[strlen(location) - 1] == '/')
        return NCREF_FAIL(err, NC_EURL,
                          "a bucket cannot replace a folder in one step, so write a set there as "
                          "JSON, such as SET.json.zst");
    struct ncref_request head = {.location = location,
                                 .span = NCREF_SPAN_START,
                                 .length = NCREF_LINK_SIGNATURE_BYTES,
                                 .flags = NCREF_MAY_BE_ABSENT | NCREF_ANY_CODING};
    int status = ncref_io_run(settings, &head, 1, err);
    if (status == NC_NOERR && head.body.size > 0)
        status = ncref_link_has_signature((const char *)head.body.data, head.body.size)
                     ? fail_unsound(err)
                     : check_is_set(settings, location, false, err);
    ncref_block_reset(&head.body);
    return status;
}

/* An empty file, as mktemp leaves it, has nothing to lose. */
static int check_replaceable(const struct ncref_settings *settings, const char *path,
                             enum ncref_output_kind kind, struct ncref_error *err)
{
    ncref_drafts_sweep(path); /* first, since it may bring the set back */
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
    bool is_folder = S_ISDIR(found.st_mode);
    bool may_be_set = is_folder ? ncref_parquet_folder_is_pure(path) : S_ISREG(found.st_mode);
    return may_be_set ? check_is_set(settings, path, is_folder, err) : fail_unsound(err);
}

int ncref_output_path(const struct ncref_settings *settings, const char *name,
                      enum ncref_output_kind kind, char **path, struct ncref_error *err)
{
    char *location = NULL;
    *path = NULL;
    NCREF_TRY(ncref_location_from_user(name, &location, err));
    int status = NC_NOERR;
    if (kind == NCREF_OUTPUT_SET && !ncref_location_is_local(location)) {
        status = check_object(settings, *path = location, err);
    } else {
        status = resolve_output(location, path, err);
        free(location);
        if (status == NC_NOERR)
            status = check_replaceable(settings, *path, kind, err);
    }
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "cannot write %s", ncref_location_shown(name).text);
        free(*path);
        *path = NULL;
    }
    return status;
}
