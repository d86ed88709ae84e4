/* Decides from a name whether to look for a file or a folder, in which order, and whose failure to
 * report. A server has no cheap way to tell which of the two a URL is. */
#include "open/open.h"

#include "base/log.h"
#include "io/list.h"
#include "io/location.h"
#include "io/url.h"
#include "model/grib_ids.h"
#include "open/joined.h"
#include "open/probe.h"
#include "open/revision.h"
#include "open/table.h"
#include "sources/hdf5/helpers.h"
#include "sources/hdf5/kept.h"
#include "sources/scan/scan.h"
#include "sources/zarr/root.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* Whether a location's path ends in `suffix`, perhaps before a slash, .gz or .zst. */
static bool ends_in(const char *location, const char *suffix)
{
    static const char *const tails[] = {"", "/", ".gz", ".zst", ".zstd"};
    size_t size = ncref_location_size_before_query(location);
    for (size_t i = 0; i < NCREF_COUNT_OF(tails); i++) {
        size_t tail_size = strlen(tails[i]);
        size_t ending = strlen(suffix) + tail_size;
        if (size >= ending && strncasecmp(location + size - ending, suffix, strlen(suffix)) == 0 &&
            strncasecmp(location + size - tail_size, tails[i], tail_size) == 0)
            return true;
    }
    return false;
}

/* The source that a location's ending promises, or null. */
static const struct ncref_source *promised_source(const char *location)
{
    for (const struct ncref_source *const *row = ncref_sources; *row; row++)
        for (const char *const *suffix = (*row)->suffixes; *suffix; suffix++)
            if (ends_in(location, *suffix))
                return *row;
    return NULL;
}

static bool has_suffix(const char *location)
{
    struct ncref_slice path = ncref_url_split(location).path;
    size_t size = path.size;
    while (size > 0 && path.start[size - 1] != '/' && path.start[size - 1] != '.')
        size--;
    return size > 0 && path.start[size - 1] == '.';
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

/* The host would look for a bucket at an endpoint of its own, so nothing there is left to it. */
static bool is_in_bucket(const char *name)
{
    enum ncref_scheme scheme = ncref_url_split(name).scheme;
    return scheme == NCREF_SCHEME_S3 || scheme == NCREF_SCHEME_GS || scheme == NCREF_SCHEME_AZURE;
}

static bool is_for_program(const struct ncref_open_options *options)
{
    return options->plain && options->plain->is_lazy;
}

static bool is_refused(const struct ncref_probe_result *result, int code)
{
    return result->outcome == NCREF_PROBE_REFUSED && result->error.code == code;
}

static struct ncref_probe_result open_local(const char *location,
                                            const struct ncref_open_options *options)
{
    struct stat file;
    if (stat(location, &file) == 0 && (S_ISDIR(file.st_mode) || ncref_root_is_document(location)))
        return ncref_probe_folder(location, true, options);
    const struct ncref_source *promised = promised_source(location);
    return ncref_probe_file(location, !promised || promised->is_folder, options);
}

/* It may yet be a file with a misleading name. If not, the folder's failure is the one to tell. */
static struct ncref_probe_result open_promised_folder(const char *location,
                                                      const struct ncref_open_options *options)
{
    struct ncref_probe_result folder = ncref_probe_folder(location, false, options);
    if (ncref_probe_is_final(&folder) || is_refused(&folder, NCREF_EMISSING))
        return folder;
    struct ncref_probe_result file = ncref_probe_file(location, true, options);
    folder.outcome = NCREF_PROBE_FAILED;
    return ncref_probe_is_final(&file) ? file : folder;
}

struct suggestion {
    const char *folder;
    struct ncref_error *err;
};

static int suggest_pattern_for(void *context, const struct ncref_folder_entry *file,
                               struct ncref_error *err)
{
    (void)err;
    const struct suggestion *suggestion = context;
    struct ncref_shown shown = ncref_location_shown(suggestion->folder);
    ncref_error_set(suggestion->err, suggestion->err->code,
                    "%s is a folder, and no store; name its files, such as %s, with a pattern "
                    "such as '%s%s**/*%s'",
                    shown.text, file->name, shown.text,
                    shown.text[strlen(shown.text) - 1] == '/' ? "" : "/",
                    ncref_is_named_as_plain(file->name) ? strrchr(file->name, '.') : "");
    return NCREF_STOP_LISTING;
}

/* A bucket answers for a folder as for a missing object, and only a listing tells them apart. */
static void suggest_pattern(const char *folder, const struct ncref_settings *settings,
                            struct ncref_error *err)
{
    struct ncref_error unused;
    (void)ncref_io_list(settings, folder, "", NCREF_DESCENDANTS, suggest_pattern_for,
                        &(struct suggestion){folder, err}, &unused);
}

/* The likelier kind is asked for first, which saves a round trip. Sets nearly always have a suffix,
 * and stores such as CMIP6's often have none. What a scan is given is nearly always a file. */
static struct ncref_probe_result open_either(const char *location,
                                             const struct ncref_open_options *options)
{
    struct ncref_probe_result file = {.outcome = NCREF_PROBE_FOREIGN};
    struct ncref_probe_result folder = file;
    if (options->scan || has_suffix(location)) {
        file = ncref_probe_file(location, !options->scan, options);
        if (!ncref_probe_is_final(&file))
            folder = ncref_probe_folder(location, true, options);
    } else {
        ncref_probe_folder_then_file(location, options, &folder, &file);
    }
    if (ncref_probe_is_final(&file) || ncref_probe_is_final(&folder))
        return ncref_probe_is_final(&file) ? file : folder;

    /* The reply about the location itself says most, unless it is only that a folder is no object.
     * A bucket's denial is reported, and anything else is left for someone else to try. */
    bool is_denied_inside = is_refused(&file, NCREF_EMISSING) && is_refused(&folder, NCREF_EDENIED);
    struct ncref_probe_result *told = is_denied_inside ? &folder : &file;
    if (is_refused(told, NCREF_EDENIED))
        return *told;
    told->outcome = NCREF_PROBE_FOREIGN;
    if (is_in_bucket(location) && (options->scan || !has_suffix(location)) &&
        (told->error.code == NCREF_EMISSING || told->error.code == NC_ENOTNC))
        suggest_pattern(location, options->settings, &told->error);
    return *told;
}

/* The host can read "#mode=bytes" too, so it keeps the plain files that ncref would show otherwise,
 * or cannot open. It would show a link as an empty file. */
static struct ncref_probe_result open_bytes(const char *location,
                                            const struct ncref_open_options *options)
{
    struct ncref_probe_result result = ncref_probe_file(location, true, options);
    struct ncref_dataset *dataset = result.dataset;
    if (result.is_sniffed)
        return result;
    if (dataset && (dataset->differs_from_netcdf || dataset->notes.size > 0)) {
        ncref_error_set(&result.error, NC_ENOTNC,
                        "%s: ncref does not show its types, names or filters as netCDF-C would; "
                        "open it without #mode=bytes",
                        ncref_location_shown(location).text);
        ncref_dataset_free(dataset);
        result.dataset = NULL;
    }
    if (!result.dataset)
        result.outcome = NCREF_PROBE_FOREIGN;
    return result;
}

static struct ncref_probe_result open_remote(const char *name, const char *location,
                                             const struct ncref_open_options *options)
{
    const struct ncref_source *promised = promised_source(location);
    bool is_folder = has_mode(name, "zarr") || has_mode(name, "nczarr") ||
                     ncref_root_is_document(location) || (promised && promised->is_folder);
    if (promised && !is_folder)
        return ncref_probe_file(location, false, options);
    struct ncref_probe_result result =
        is_folder ? open_promised_folder(location, options) : open_either(location, options);

    /* The host signs and lists an https:// address as S3, which may get it further. */
    bool is_failure = !result.dataset && result.outcome != NCREF_PROBE_FOREIGN;
    bool is_out_of_reach =
        result.error.code == NCREF_EDENIED || result.error.code == NCREF_EMISSING;
    if (is_failure && is_out_of_reach && has_mode(name, "s3") && !is_in_bucket(location)) {
        ncref_log(NCREF_LOG_INFO, "leaving it to netCDF-C: %s", result.error.text);
        result.outcome = NCREF_PROBE_FOREIGN;
    }
    return result;
}

static struct ncref_probe_result open_file_or_folder(const char *name, const char *location,
                                                     const struct ncref_open_options *options)
{
    if (is_for_program(options) && has_mode(name, "bytes"))
        return open_bytes(location, options);
    return ncref_location_is_local(location) ? open_local(location, options)
                                             : open_remote(name, location, options);
}

/* Whether to have a helper load libhdf5 while the file's first bytes are on their way. */
static bool needs_helper(const char *location, const struct ncref_open_options *options)
{
    return !ncref_location_is_local(location) && ncref_is_named_as_plain(location) &&
           !(is_for_program(options) && ncref_hdf5_is_kept(location, options->settings));
}

/* Only a repository has revisions, so nothing else is looked for. */
static int open_revision(const char *location, const struct ncref_settings *settings,
                         struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_split_name split = {0};
    *dataset = NULL;
    int status = ncref_name_split(location, &split, err);
    struct ncref_revision revision = {split.kind, split.revision};
    for (const struct ncref_source *const *row = ncref_sources; *row; row++)
        if (status == NC_NOERR && !*dataset && (*row)->open_revision)
            status = (*row)->open_revision(split.rest, revision, settings, dataset, err);
    if (status != NC_NOERR && split.rest)
        ncref_prefix_location(split.rest, err);
    ncref_split_name_reset(&split);
    return status;
}

/* A word that names nothing in the data set, such as "?download" or "?v1.2", selects nothing. */
static bool selects_part(const char *location, const struct ncref_dataset *dataset)
{
    struct ncref_slice query = ncref_url_split(location).query;
    const char *word = query.start + strspn(query.start, "&"); /* as in "?&time>3" or "?&key=1" */
    struct ncref_slice first = {word, strcspn(word, ",.%&/<>=!")};
    bool selects = first.size == 0 || strpbrk(query.start, "[(") ||
                   strcasestr(query.start, "%5B") || ncref_query_find(query, "dap4.ce", NULL);
    for (size_t i = 0; i < dataset->var_count && !selects; i++)
        selects = ncref_slice_is(first, dataset->vars[i]->name);
    return selects;
}

/* A plain file is left to a program's host, which asks the server for that part. */
static void refuse_constraint(const char *location, const struct ncref_open_options *options,
                              struct ncref_probe_result *result)
{
    bool is_plain =
        !result->is_sniffed && (result->dataset ? !ncref_dataset_is_grib(result->dataset)
                                                : ncref_is_named_as_plain(location));
    if (result->dataset && selects_part(location, result->dataset)) {
        ncref_dataset_free(result->dataset);
        *result = (struct ncref_probe_result){.outcome = NCREF_PROBE_FAILED};
        ncref_error_set(
            &result->error, NC_EURL,
            "%s: what follows ? is an OPeNDAP constraint, which ncref cannot apply; name "
            "the whole, and take a part with copy's --vars and --slice or in the program",
            ncref_location_shown(location).text);
    }
    if (!result->dataset && is_plain && is_for_program(options))
        result->outcome = NCREF_PROBE_FOREIGN;
}

/* A link that is read over http has the wildcards of its relative names escaped. */
static void explain_wildcards(const char *location, struct ncref_error *err)
{
    struct ncref_error cause = *err;
    if (cause.code == NCREF_EMISSING && (strchr(location, '*') || strstr(location, "%2A") ||
                                         strstr(location, "%3F") || strstr(location, "%5B")))
        ncref_error_set(err, cause.code,
                        "%s; name each file to ncref link or ncref scan, since wildcards work "
                        "neither over http nor in a list",
                        cause.text);
}

void ncref_log_notes(const char *location, const struct ncref_buf *notes)
{
    struct ncref_shown shown = ncref_location_shown(location ? location : "");
    for (struct ncref_slice rest = {notes->data, notes->size}; rest.size > 0;) {
        struct ncref_slice line = ncref_slice_take(&rest, '\n');
        ncref_log(NCREF_LOG_ERROR, "%s%s%.*s", shown.text, location ? ": " : "",
                  NCREF_SLICE_ARGS(line));
    }
}

int ncref_open_location(const char *location, const char *name,
                        const struct ncref_open_options *options, struct ncref_dataset **dataset,
                        struct ncref_error *err)
{
    if (ncref_revision_fragment(location))
        return open_revision(location, options->settings, dataset, err);
    struct ncref_open_options chosen = *options;
    struct ncref_scan_options plain = {0};
    if (chosen.plain && !chosen.plain->helpers && needs_helper(location, &chosen)) {
        plain = *chosen.plain;
        NCREF_TRY(ncref_hdf5_helpers_new(&plain.helpers, err));
        ncref_hdf5_helper_start_early(plain.helpers);
        chosen.plain = &plain;
    }
    struct ncref_probe_result result = open_file_or_folder(name, location, &chosen);
    ncref_hdf5_helpers_free(plain.helpers);
    if (ncref_has_constraint(location) && !has_mode(name, "bytes"))
        refuse_constraint(location, options, &result);
    if (result.dataset && !result.is_sniffed && is_for_program(&chosen))
        ncref_log_notes(result.dataset->location, &result.dataset->notes);
    *dataset = result.dataset;
    if (*dataset)
        return NC_NOERR;
    *err = result.error;
    if (result.outcome != NCREF_PROBE_FOREIGN || is_in_bucket(location))
        return err->code;
    explain_wildcards(location, err);
    return NC_NOERR;
}

int ncref_open_if_recognised(const char *name, const struct ncref_open_options *options,
                             struct ncref_dataset **dataset, struct ncref_error *err)
{
    char *location;
    *dataset = NULL;
    int status = ncref_source_from_user(name, &location, err);
    if (status != NC_NOERR)
        return status == NC_ENOMEM || is_in_bucket(name) || ncref_revision_fragment(name)
                   ? status
                   : NC_NOERR;
    status = ncref_open_pattern(name, options, NULL, dataset, err);
    if (status == NCREF_EMISSING && ncref_location_is_local(location))
        status = NC_NOERR; /* as for any path that does not exist */
    else if (status == NC_NOERR && !*dataset)
        status = ncref_open_location(location, name, options, dataset, err);
    free(location);
    return status;
}

int ncref_open(const char *name, const struct ncref_open_options *options,
               struct ncref_dataset **dataset, struct ncref_error *err)
{
    NCREF_TRY(ncref_open_if_recognised(name, options, dataset, err));
    return *dataset ? NC_NOERR : err->code;
}
