#include "write/set/set.h"

#include "io/location.h"
#include "io/write.h"
#include "sources/open.h"
#include "sources/parquet/form.h"
#include "write/set/json.h"
#include "write/set/parquet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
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
        return NCREF_FAIL(err, NC_EURL, "a set is written to a local path; upload it afterwards");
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
static int check_replaceable(const char *path, struct ncref_error *err)
{
    struct stat found;
    if (stat(path, &found) != 0)
        return errno == ENOENT ? NC_NOERR : fail_with_errno(err);
    if (S_ISREG(found.st_mode) && found.st_size == 0)
        return NC_NOERR;
    struct ncref_store *store = NULL;
    bool may_be_set =
        S_ISDIR(found.st_mode) ? ncref_parquet_folder_is_pure(path) : S_ISREG(found.st_mode);
    if (!may_be_set || ncref_store_open(path, &store, err) != NC_NOERR)
        return NCREF_FAIL(err, NC_EEXIST,
                          "it exists and is not a sound reference set, so it is not replaced");
    /* A Zarr store without chunks can consist of its .zmetadata alone. */
    bool is_zarr = S_ISDIR(found.st_mode) && store->form != &ncref_parquet_form;
    ncref_store_release(store);
    return is_zarr ? NCREF_FAIL(err, NC_EEXIST, "it is a Zarr store, so it is not replaced")
                   : NC_NOERR;
}

int ncref_set_output_path(const char *name, char **path, struct ncref_error *err)
{
    char *location = NULL;
    *path = NULL;
    NCREF_TRY(ncref_location_from_user(name, &location, err));
    int status = resolve_output(location, path, err);
    free(location);
    if (status == NC_NOERR)
        status = check_replaceable(*path, err);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "cannot write %s", ncref_location_shown(name).text);
        free(*path);
        *path = NULL;
    }
    return status;
}

static bool ends_with(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcasecmp(dot, suffix) == 0;
}

static int write_json(struct ncref_set_contents *contents, struct ncref_writer *file,
                      struct ncref_error *err)
{
    enum ncref_set_coding coding = NCREF_SET_PLAIN;
    if (ends_with(contents->path, ".gz"))
        coding = NCREF_SET_GZIP;
    else if (ends_with(contents->path, ".zst"))
        coding = NCREF_SET_ZSTD;
    struct ncref_set_sink *sink = NULL;
    int status = ncref_set_sink_new(file, coding, &sink, err);
    if (status == NC_NOERR)
        status = ncref_json_set_write(contents, sink, err);
    if (status == NC_NOERR)
        status = ncref_set_sink_write(sink, NULL, 0, err);
    ncref_set_sink_free(sink);
    return status;
}

static int write_file(struct ncref_set_contents *contents, struct ncref_error *err)
{
    struct ncref_writer_options options = {.flags = NCREF_WRITE_DURABLE | NCREF_WRITE_KEEP_ACCESS};
    struct ncref_writer *file = NULL;
    NCREF_TRY(ncref_writer_open(ncref_settings_current(), contents->path, &options, &file, err));
    int status = write_json(contents, file, err);
    if (status == NC_NOERR)
        return ncref_writer_commit(file, err);
    ncref_writer_abort(file);
    return status;
}

static bool is_parquet(const char *path)
{
    struct stat old;
    return ends_with(path, ".parq") || ends_with(path, ".parquet") ||
           (stat(path, &old) == 0 && S_ISDIR(old.st_mode));
}

int ncref_set_write(const struct ncref_dataset *dataset, const char *path,
                    const struct ncref_set_options *options, struct ncref_error *err)
{
    struct ncref_set_contents contents = {.dataset = dataset, .path = path, .options = options};
    int status =
        is_parquet(path) ? ncref_parquet_set_write(&contents, err) : write_file(&contents, err);
    ncref_set_contents_reset(&contents);
    return status;
}
