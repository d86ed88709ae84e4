#include "open/probe.h"

#include "base/channel.h"
#include "io/countdown.h"
#include "io/location.h"
#include "open/kept_head.h"
#include "open/table.h"
#include "sources/grib/index.h"
#include "sources/grib/messages.h"
#include "sources/kerchunk/recent.h"
#include "sources/scan/scan.h"
#include "sources/zarr/root.h"
#include "sources/zarr/store.h"

#include <string.h>
#include <strings.h>

/* Most remote sets then cost one round trip. */
#define REMOTE_HEAD_BYTES (2 * NCREF_MIB)
#define LOCAL_HEAD_BYTES (60 * NCREF_KIB)

void ncref_prefix_location(const char *location, struct ncref_error *err)
{
    struct ncref_shown shown = ncref_location_shown(location);
    if (!strstr(err->text, shown.text))
        ncref_error_prefix(err, "%s", shown.text);
}

static bool is_candidate(const struct ncref_source *source, const struct ncref_probe *probe)
{
    return source->sniff && source->is_folder == (probe->root != NULL) && source->sniff(probe);
}

int ncref_probe_scan(struct ncref_input *input, const struct ncref_scan_options *options,
                     struct ncref_dataset **dataset, struct ncref_error *err)
{
    int status = NC_NOERR;
    *dataset = NULL;
    for (const struct ncref_source *const *row = ncref_sources; *row && !*dataset && !status; row++)
        if ((*row)->scan)
            status = (*row)->scan(input, options, dataset, err);
    if (status == NC_NOERR && *dataset)
        status = ncref_scan_fingerprint(*dataset, input, options, err);
    if (options->has_short_heads && ncref_input_outgrew_head(input))
        *options->has_short_heads = false;
    if (status == NC_NOERR)
        return NC_NOERR;
    ncref_dataset_free(*dataset);
    *dataset = NULL;
    if (status == NC_ENOMEM || status == NCREF_ECHANNEL) /* the file is not to blame */
        ncref_error_prefix(err, "while scanning %s", ncref_location_shown(input->location).text);
    ncref_prefix_location(input->location, err);
    return err->code = status;
}

bool ncref_is_named_as_plain(const char *location)
{
    static const char *const suffixes[] = {".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".he5"};
    size_t size = ncref_location_size_before_query(location);
    const char *dot = memrchr(location, '.', size);
    for (size_t i = 0; dot && i < NCREF_COUNT_OF(suffixes); i++)
        if (strlen(suffixes[i]) == (size_t)(location + size - dot) &&
            strncasecmp(dot, suffixes[i], strlen(suffixes[i])) == 0)
            return true;
    return false;
}

static bool has_signature(const uint8_t *start, size_t size)
{
    for (const struct ncref_source *const *row = ncref_sources; *row; row++)
        if ((*row)->has_signature && (*row)->has_signature(start, size))
            return true;
    return false;
}

static bool is_non_netcdf(const struct ncref_request *head, size_t size)
{
    for (const struct ncref_source *const *row = ncref_sources; *row; row++)
        if ((*row)->is_unknown_to_netcdf && (*row)->has_signature(head->body.data, size))
            return true;
    return false;
}

/* A user block may hide the signature, so the name counts too. A file that comes only whole is of
 * no use, and its server may well speak OPeNDAP. */
static bool may_be_plain(const struct ncref_request *head, size_t size)
{
    return !head->is_whole && !head->is_coded &&
           (has_signature(head->body.data, size) || ncref_is_named_as_plain(head->location));
}

/* The head is only lent to the scanners, since the other sources need it if the file is a set. */
static int try_scanners(struct ncref_probe *probe, struct ncref_dataset **dataset,
                        struct ncref_error *err)
{
    struct ncref_input input = {0};
    const struct ncref_open_options *options = probe->options;
    int status = ncref_input_start(&input, probe->head, options->settings, err);
    const struct ncref_scan_options *scan = options->scan ? options->scan : options->plain;
    if (status == NC_NOERR)
        status = ncref_probe_scan(&input, scan ? scan : &ncref_scan_for_reading, dataset, err);
    probe->head->body = input.head;
    input.head = (struct ncref_block){0};
    ncref_input_reset(&input);
    return status;
}

static bool should_scan(const struct ncref_probe *probe)
{
    const struct ncref_open_options *options = probe->options;
    const struct ncref_request *head = probe->head;
    return head && !head->has_coding &&
           (options->scan || (options->plain && may_be_plain(head, probe->start.size)) ||
            (options->takes_non_netcdf && is_non_netcdf(head, probe->start.size)));
}

/* The sources that scan share one input, so they all have their turn at the first one's row. */
static enum ncref_probe_outcome try_sources(struct ncref_probe *probe,
                                            struct ncref_probe_result *result)
{
    int status = NC_NOERR;
    bool may_scan = should_scan(probe);
    for (const struct ncref_source *const *row = ncref_sources;
         *row && status == NC_NOERR && !result->dataset; row++) {
        if ((*row)->scan && may_scan) {
            status = try_scanners(probe, &result->dataset, &result->error);
            may_scan = false;
        } else if (is_candidate(*row, probe)) {
            status = (*row)->open(probe, &result->dataset, &result->error);
            result->is_sniffed = status != NC_NOERR || result->dataset;
        }
    }
    if (status != NC_NOERR)
        return NCREF_PROBE_FAILED;
    return result->dataset ? NCREF_PROBE_OPENED : NCREF_PROBE_FOREIGN;
}

/* A guess may have gone to an OPeNDAP server, whose errors say nothing about the name. */
static void judge_failure(const struct ncref_request *request, struct ncref_probe_result *result)
{
    int code = request->error.code;
    result->error = request->error;
    if ((request->flags & NCREF_PROBE) && !request->is_in_bucket && code != NC_ENOMEM)
        result->outcome = NCREF_PROBE_FOREIGN;
    else if (code == NCREF_EDENIED || code == NCREF_EMISSING)
        result->outcome = NCREF_PROBE_REFUSED;
    else
        result->outcome = NCREF_PROBE_FAILED;
}

/* Ends the request early for a file that is no source's, which may be of any length. */
static bool may_be_set(const struct ncref_request *head, size_t size)
{
    struct ncref_probe probe = {.location = head->location,
                                .start = {(const char *)head->body.data, size}};
    for (const struct ncref_source *const *row = ncref_sources; *row; row++)
        if (is_candidate(*row, &probe))
            return true;
    return false;
}

static bool may_be_set_or_non_netcdf(const struct ncref_request *head, size_t size)
{
    return may_be_set(head, size) || is_non_netcdf(head, size);
}

static bool may_be_set_or_plain(const struct ncref_request *head, size_t size)
{
    return may_be_set(head, size) || may_be_plain(head, size);
}

/* What a form wants of a file that is named like its own, or 0. */
static size_t head_bytes_by_name(const char *location)
{
    size_t bytes = 0;
    for (const struct ncref_source *const *row = ncref_sources; *row && bytes == 0; row++)
        bytes = (*row)->head_bytes ? (*row)->head_bytes(location) : 0;
    return ncref_is_named_as_plain(location) ? 0 : bytes;
}

static struct ncref_request head_request(const struct ncref_probe *probe)
{
    struct ncref_request head = {.location = probe->location,
                                 .span = NCREF_SPAN_START,
                                 .flags = NCREF_ANY_CODING | (probe->is_guess ? NCREF_PROBE : 0)};
    if (probe->options->scan || probe->options->plain)
        head.length = head_bytes_by_name(probe->location);
    if (head.length > 0) {
        head.accepts = probe->options->scan ? NULL : may_be_set_or_plain;
        head.flags |= NCREF_LIKELY;
        return head;
    }
    if (probe->options->scan) {
        const _Atomic bool *is_short = probe->options->scan->has_short_heads;
        head.length = is_short && *is_short ? NCREF_SHORT_HEAD_BYTES
                                            : ncref_input_head_bytes(probe->location);
        return head;
    }
    head.length = ncref_location_is_local(probe->location) ? LOCAL_HEAD_BYTES : REMOTE_HEAD_BYTES;
    head.accepts = probe->options->plain              ? may_be_set_or_plain
                   : probe->options->takes_non_netcdf ? may_be_set_or_non_netcdf
                                                      : may_be_set;
    if (probe->options->plain && ncref_is_named_as_plain(probe->location)) {
        head.length = ncref_input_head_bytes(probe->location);
        head.flags |= NCREF_LIKELY;
    }
    if (ncref_is_named_as_dmrpp(probe->location))
        head.flags |= NCREF_LIKELY;
    return head;
}

/* A long heading may reach beyond the head, so the name counts too. */
static const char *describe_unknown(const struct ncref_probe *probe)
{
    const struct ncref_block *body = &probe->head->body;
    if (ncref_grib_occurs_in(body->data, body->size) || head_bytes_by_name(probe->location) > 0)
        return "it does not start as netCDF, HDF5, GRIB or a reference set does; if it is GRIB "
               "behind a heading, grib_copy IN OUT removes that";
    return "it is not netCDF, HDF5 or a reference set";
}

static const char *describe_foreign(const struct ncref_probe *probe)
{
    static const char *const kinds[][2] = {
        {"\x0e\x03\x13\x01", "it is HDF4, not netCDF or HDF5"},
        {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
        {"version https://git-lfs", "it is a Git LFS pointer, not the file itself"},
        {"<", "it is a web page or XML, not netCDF or HDF5"},
    };
    if (probe->head->has_coding)
        return "it is no reference set, and the reply has a Content-Encoding, so its bytes are not "
               "the file's; store or serve the object without that header";
    if (probe->head->is_whole && !probe->head->is_coded && probe->head->identity.size == 0)
        return "it is empty";
    /* A bucket sends only its listing whole. */
    if (probe->head->outcome == NCREF_GOT_DECLINED && probe->options->plain)
        return probe->head->is_whole && !probe->head->is_in_bucket
                   ? "the server sent a web page, such as a login form, or the whole file; a plain "
                     "file needs its own URL, on a server that honours Range"
                   : describe_unknown(probe);
    if (!probe->options->scan && !probe->options->plain)
        return "not a reference set; ncref scan makes one of a netCDF or HDF5 file";
    for (size_t i = 0; i < NCREF_COUNT_OF(kinds); i++)
        if (ncref_probe_starts_with(probe, kinds[i][0]))
            return kinds[i][1];
    return probe->start.size == 0 ? "it is empty" : describe_unknown(probe);
}

static void try_file(struct ncref_probe probe, struct ncref_probe_result *result)
{
    /* A copy, since a source may take the body and then find that it is not its own. */
    char start[NCREF_SNIFFED_BYTES];
    const struct ncref_block *body = &probe.head->body;
    probe.start = (struct ncref_slice){start, ncref_min(body->size, sizeof start)};
    if (body->size > 0)
        memcpy(start, body->data, probe.start.size);
    if (probe.head->outcome == NCREF_GOT_BYTES)
        result->outcome = try_sources(&probe, result);
    if (!result->dataset && ncref_grib_index_has_signature(probe.start))
        ncref_error_set(&result->error, NC_ENOTNC,
                        "it is the index of a GRIB file; name that file, or put a pattern that "
                        "matches both in quotes");
    else if (result->outcome == NCREF_PROBE_FOREIGN)
        ncref_error_set(&result->error, NC_ENOTNC, "%s", describe_foreign(&probe));
}

/* A look at a file whose head is on its way. Starts zeroed but for `probe`. */
struct file_look {
    struct ncref_probe probe;
    struct ncref_request head;
    struct ncref_store *recent; /* or null */
    struct ncref_identity recent_identity;
    bool should_keep; /* the head, if it is that of a plain file */
    atomic_size_t remaining;
};

static void start_look(struct file_look *look)
{
    const struct ncref_open_options *options = look->probe.options;
    const struct ncref_settings *settings = options->settings;
    look->head = head_request(&look->probe);
    look->probe.head = &look->head;
    bool may_keep = !options->scan && options->plain && options->plain->is_lazy &&
                    !ncref_location_is_local(look->probe.location);
    if (may_keep && ncref_head_get_kept(settings, &look->head))
        return;
    look->should_keep = may_keep;
    look->recent = ncref_recent_set_find(settings, look->probe.location, &look->recent_identity);
    look->head.unless = look->recent ? &look->recent_identity : NULL;
    look->remaining = 1;
    ncref_io_start(settings, &look->head, &look->remaining);
}

static void reset_look(struct file_look *look)
{
    ncref_store_release(look->recent);
    ncref_block_reset(&look->head.body);
}

static struct ncref_probe_result finish_look(struct file_look *look)
{
    struct ncref_probe_result result = {.outcome = NCREF_PROBE_FOREIGN};
    ncref_countdown_wait(&look->remaining);
    const struct ncref_block *body = &look->head.body;
    if (look->should_keep && body->size > 0 && has_signature(body->data, body->size))
        ncref_head_keep(&look->head);
    if (look->head.outcome == NCREF_GOT_ERROR)
        judge_failure(&look->head, &result);
    else if (look->head.outcome != NCREF_GOT_UNCHANGED)
        try_file(look->probe, &result);
    else if (ncref_dataset_import(look->recent, &result.dataset, &result.error) == NC_NOERR)
        result.outcome = NCREF_PROBE_OPENED;
    else
        result.outcome = NCREF_PROBE_FAILED;
    reset_look(look);
    if (!result.dataset)
        ncref_prefix_location(look->probe.location, &result.error);
    return result;
}

struct ncref_probe_result ncref_probe_file(const char *location, bool is_guess,
                                           const struct ncref_open_options *options)
{
    struct file_look look = {
        .probe = {.location = location, .options = options, .is_guess = is_guess}};
    start_look(&look);
    return finish_look(&look);
}

static void explain_empty_folder(const struct ncref_root *root, struct ncref_probe_result *result)
{
    for (size_t i = 0; i < root->batch.count; i++) {
        if (root->batch.requests[i].outcome == NCREF_GOT_ERROR) {
            judge_failure(&root->batch.requests[i], result);
            return;
        }
    }
    ncref_error_set(&result->error, NCREF_EMISSING,
                    "there is no zarr.json, .zmetadata, .zgroup or .zarray, so it is no store, or "
                    "one whose copy has not finished");
}

/* Starts `next`, unless it is null, as soon as the folder has proved to be no store. */
static struct ncref_probe_result probe_folder(const char *location, bool is_guess,
                                              const struct ncref_open_options *options,
                                              struct file_look *next)
{
    struct ncref_probe_result result = {.outcome = NCREF_PROBE_FAILED};
    struct ncref_root root = {0};
    if (ncref_root_fetch(&root, location, is_guess, options->settings, &result.error) == NC_NOERR) {
        struct ncref_probe probe = {
            .location = root.folder, .options = options, .is_guess = is_guess, .root = &root};
        if (next && root.first == NCREF_NO_ROOT)
            start_look(next);
        result.outcome = try_sources(&probe, &result);
    }
    if (result.outcome == NCREF_PROBE_FOREIGN)
        explain_empty_folder(&root, &result);
    if (!result.dataset)
        ncref_prefix_location(root.folder ? root.folder : location, &result.error);
    ncref_root_reset(&root);
    return result;
}

struct ncref_probe_result ncref_probe_folder(const char *location, bool is_guess,
                                             const struct ncref_open_options *options)
{
    return probe_folder(location, is_guess, options, NULL);
}

void ncref_probe_folder_then_file(const char *location, const struct ncref_open_options *options,
                                  struct ncref_probe_result *folder,
                                  struct ncref_probe_result *file)
{
    struct file_look look = {.probe = {.location = location, .options = options, .is_guess = true}};
    *folder = probe_folder(location, true, options, &look);
    if (!ncref_probe_is_final(folder)) {
        if (!look.probe.head)
            start_look(&look);
        *file = finish_look(&look);
    } else if (look.probe.head) {
        ncref_io_cancel(&look.head);
        ncref_countdown_wait(&look.remaining);
        reset_look(&look);
    }
}
