#include "sources/open.h"

#include "base/log.h"
#include "io/location.h"
#include "io/url.h"
#include "sources/kerchunk/open.h"
#include "sources/zarr/folder.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static size_t path_size(const char *location)
{
    struct ncref_slice query = ncref_url_split(location).query;
    return query.size > 0 ? (size_t)(query.start - location) - 1 : strlen(location);
}

/* Whether the last part of a location's path ends in `suffix`, perhaps before .gz or .zst. */
static bool name_says(const char *location, const char *suffix)
{
    static const char *const tails[] = {"", "/", ".gz", ".zst", ".zstd"};
    size_t size = path_size(location);
    for (size_t i = 0; i < NCREF_COUNT_OF(tails); i++) {
        size_t tail_size = strlen(tails[i]);
        size_t ending = strlen(suffix) + tail_size;
        if (size >= ending && strncasecmp(location + size - ending, suffix, strlen(suffix)) == 0 &&
            strncasecmp(location + size - tail_size, tails[i], tail_size) == 0)
            return true;
    }
    return false;
}

/* netCDF-C's "#mode=a,b". */
static bool has_mode(const char *name, const char *mode)
{
    const char *fragment = strchr(name, '#');
    struct ncref_slice modes = {0};
    if (!fragment || !ncref_query_find(ncref_slice_of(fragment + 1), "mode", &modes))
        return false;
    while (modes.size > 0) {
        if (ncref_slice_is(ncref_slice_take(&modes, ','), mode))
            return true;
    }
    return false;
}

/* The size of the path without a final name of a store's own root document. */
static size_t without_document(const char *location, size_t size)
{
    static const char *const names[] = {"/zarr.json", "/.zmetadata", "/.zgroup", "/.zarray"};
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++) {
        size_t name_size = strlen(names[i]);
        if (size > name_size && strncmp(location + size - name_size, names[i], name_size) == 0)
            return size - name_size;
    }
    return size;
}

static bool names_document(const char *location)
{
    return without_document(location, path_size(location)) < path_size(location);
}

static int open_folder(const char *location, bool is_probe, struct ncref_store **store,
                       struct ncref_error *err)
{
    size_t size = without_document(location, path_size(location));
    while (size > 1 && location[size - 1] == '/')
        size--;
    char *folder = ncref_format("%.*s%s", (int)size, location, location + path_size(location));
    int status = folder ? ncref_folder_open(folder, is_probe, store, err) : NCREF_FAIL_MEMORY(err);
    free(folder);
    return status;
}

static int open_local(const char *location, struct ncref_store **store, struct ncref_error *err)
{
    struct stat file;
    if (stat(location, &file) == 0 && (S_ISDIR(file.st_mode) || names_document(location)))
        return open_folder(location, true, store, err);
    return ncref_json_set_open(location, !name_says(location, ".json"), store, err);
}

/* Of two attempts that both find nothing, the first one's message is the one to keep. */
static int open_likely_folder(const char *location, struct ncref_store **store,
                              struct ncref_error *err)
{
    int status = open_folder(location, false, store, err);
    if (status != NC_ENOTNC && status != NCREF_EDENIED)
        return status;
    struct ncref_error second;
    int second_status = ncref_json_set_open(location, true, store, &second);
    if (second_status == NC_ENOTNC)
        return err->code = status == NC_ENOTNC ? NCREF_EMISSING : status;
    if (second_status != NC_NOERR)
        *err = second;
    return second_status;
}

/* Sets nearly always have a suffix, and stores such as CMIP6's often have none. */
static bool has_suffix(const char *location)
{
    struct ncref_slice path = ncref_url_split(location).path;
    size_t size = path.size;
    while (size > 0 && path.start[size - 1] != '/' && path.start[size - 1] != '.')
        size--;
    return size > 0 && path.start[size - 1] == '.';
}

typedef int opener(const char *location, bool is_probe, struct ncref_store **store,
                   struct ncref_error *err);

/* A bucket's denial is reported, unless the name has proved to be some other file's. Otherwise the
 * reply about the location itself says most. */
static int explain_neither(const struct ncref_error *as_set, const struct ncref_error *as_folder,
                           struct ncref_error *err)
{
    bool is_denied_inside = as_set->code == NCREF_EMISSING && as_folder->code == NCREF_EDENIED;
    *err = is_denied_inside ? *as_folder : *as_set;
    if (err->code != NCREF_EDENIED)
        err->code = NC_ENOTNC;
    return err->code;
}

/* The likelier form is asked for first, which saves a round trip. */
static int probe(const char *location, struct ncref_store **store, struct ncref_error *err)
{
    opener *const openers[] = {ncref_json_set_open, open_folder};
    struct ncref_error errors[2];
    size_t form = has_suffix(location) ? 0 : 1;
    int status = openers[form](location, true, store, &errors[form]);
    if (status == NC_ENOTNC) {
        form = 1 - form;
        status = openers[form](location, true, store, &errors[form]);
    }
    if (status == NC_ENOTNC)
        return explain_neither(&errors[0], &errors[1], err);
    if (status != NC_NOERR)
        *err = errors[form];
    return status;
}

static int open_remote(const char *name, const char *location, struct ncref_store **store,
                       struct ncref_error *err)
{
    int status;
    if (has_mode(name, "zarr") || has_mode(name, "nczarr") || names_document(location) ||
        name_says(location, ".zarr") || name_says(location, ".parq") ||
        name_says(location, ".parquet"))
        status = open_likely_folder(location, store, err);
    else if (name_says(location, ".json"))
        return ncref_json_set_open(location, false, store, err);
    else
        status = probe(location, store, err);
    /* The host signs and lists an https:// address as S3, which may get it further. */
    bool is_out_of_reach = status == NCREF_EDENIED || status == NCREF_EMISSING;
    if (is_out_of_reach && has_mode(name, "s3")) {
        ncref_log(NCREF_LOG_INFO, "leaving it to netCDF-C: %s", err->text);
        return err->code = NC_ENOTNC;
    }
    return status;
}

int ncref_store_open(const char *name, struct ncref_store **store, struct ncref_error *err)
{
    char *location;
    if (ncref_location_from_user(name, &location, err) != NC_NOERR)
        return err->code = NC_ENOTNC;
    int status = ncref_location_is_local(location) ? open_local(location, store, err)
                                                   : open_remote(name, location, store, err);
    free(location);
    return status;
}
