/* Opening and closing, and the slots about a file as a whole. */
#include "dispatch/file.h"

#include "base/helper.h"
#include "base/log.h"
#include "base/stats.h"
#include "base/traps.h"
#include "dispatch/draft.h"
#include "dispatch/report.h"
#include "dispatch/slots.h"
#include "io/location.h"
#include "io/url.h"
#include "open/open.h"
#include "open/probe.h"
#include "settings/capture.h"
#include "sources/scan/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct ncref_file *_Atomic ncref_files[NCREF_MAX_FILES];

static struct ncref_shown name_of(const struct ncref_file *file)
{
    return ncref_location_shown(file->draft ? file->draft->name : file->dataset->location);
}

int ncref_file_fail(const struct ncref_file *file, struct ncref_error *err)
{
    ncref_error_prefix(err, "%s", name_of(file).text);
    ncref_report(err->text);
    return err->code;
}

/* A bad setting must not keep the host from opening a name that is its own. */
static int open_dataset(const char *name, struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_error bad_setting;
    const struct ncref_settings *settings;
    int settings_status = ncref_settings_capture(&settings, &bad_setting);
    if (settings_status == NC_NOERR)
        settings_status = ncref_location_check_remap(settings, &bad_setting);
    /* A netCDF or HDF5 file at a path is the host's, even if the host has refused it. */
    bool is_url = ncref_url_split(name).scheme != NCREF_SCHEME_NONE;
    struct ncref_open_options options = {.settings = settings,
                                         .plain = is_url ? &ncref_scan_for_reading : NULL,
                                         .takes_non_netcdf = true};
    ncref_helpers_hide_from_host();
    int status = ncref_open_if_recognised(name, &options, dataset, err);
    if (settings_status == NC_NOERR || (status == NC_NOERR && !*dataset))
        return status;
    *err = bad_setting;
    return settings_status;
}

static int prepare_reading(struct ncref_file *file, const struct ncref_open_request *request,
                           struct ncref_error *err)
{
    if (request->for_writing)
        return NCREF_FAIL(err, NC_EPERM, NCREF_CANNOT_CHANGE);
    for (size_t i = 0; i < file->dataset->var_count; i++)
        if (!ncref_file_add_hints(file, i, &request->cache))
            return NCREF_FAIL_MEMORY(err);

    NCREF_TRY(ncref_reader_new(file->dataset, &file->reader, err));
    if (request->cache_is_chosen)
        ncref_reader_limit_cache(file->reader, NULL, request->cache.size_bytes);
    return NC_NOERR;
}

/* Whether the reason why ncref left a name to the host is worth telling, should the host fail. */
static bool is_likely_meant_for_us(const char *name)
{
    struct ncref_url url = ncref_url_split(name);
    if (url.scheme == NCREF_SCHEME_NONE)
        return strstr(name, ".zarr") != NULL;
    return ncref_url_is_web(&url) && ncref_is_named_as_plain(ncref_location_shown(name).text);
}

struct ncref_file *ncref_file_new(const struct ncref_open_request *request)
{
    struct ncref_file *made = calloc(1, sizeof *made);
    if (!made) {
        ncref_report("out of memory");
        return NULL;
    }
    made->name_rules = request->name_rules;
    made->is_parallel = request->is_parallel;
    ncref_stats_get(&made->stats_at_open);
    return made;
}

bool ncref_file_add_hints(struct ncref_file *file, size_t index,
                          const struct ncref_chunk_cache *cache)
{
    if (!NCREF_RESERVE(file->cache_hints, file->cache_hint_capacity, index + 1))
        return false;
    atomic_init(&file->cache_hints[index].size_bytes, cache->size_bytes);
    atomic_init(&file->cache_hints[index].slots, cache->slots);
    atomic_init(&file->cache_hints[index].preemption, cache->preemption);
    return true;
}

int ncref_file_open(const struct ncref_open_request *request, struct ncref_file **file)
{
    struct ncref_file *made = ncref_file_new(request);
    if (!made)
        return NC_ENOMEM;
    struct ncref_error err;
    struct ncref_traps traps;
    ncref_traps_hold(&traps);
    int status = open_dataset(request->name, &made->dataset, &err);
    ncref_traps_restore(&traps);
    bool is_left = status == NC_NOERR && !made->dataset;
    ncref_report_hold(is_left && is_likely_meant_for_us(request->name) ? err.text : "");
    if (status != NC_NOERR)
        ncref_report(err.text);
    else if (is_left)
        ncref_log(NCREF_LOG_DEBUG, "left to netCDF-C: %s", err.text);
    else if (prepare_reading(made, request, &err) != NC_NOERR)
        status = ncref_file_fail(made, &err);

    if (status == NC_NOERR && made->dataset)
        *file = made;
    else
        ncref_file_free(made);
    return status;
}

int ncref_file_attach(struct ncref_file *file, int ncid)
{
    struct ncref_file *none = NULL;
    if (atomic_compare_exchange_strong(&ncref_files[(unsigned)ncid >> NCREF_GROUP_BITS], &none,
                                       file))
        return NC_NOERR;
    struct ncref_error err;
    ncref_error_set(&err, NC_ENFILE,
                    "this process holds two copies of netCDF-C, and the other has a set open under "
                    "the same ncid; close that one first");
    return ncref_file_fail(file, &err);
}

void ncref_file_free(struct ncref_file *file)
{
    ncref_draft_free(file->draft);
    if (file->reader)
        ncref_reader_free(file->reader);
    if (file->dataset)
        ncref_dataset_free(file->dataset);
    ncref_target_list_reset(&file->targets);
    free(file->cache_hints);
    free(file);
}

/* The counters are the process's, so they include other sets that were read meanwhile. */
static void log_summary(const struct ncref_file *file)
{
    const struct ncref_stats *then = &file->stats_at_open;
    struct ncref_stats now;
    ncref_stats_get(&now);
    ncref_log(NCREF_LOG_INFO,
              "%s: closed; since it was opened: %" PRIu64 " requests (%" PRIu64
              " retries), %" PRIu64 " bytes; chunks: %" PRIu64 " fetched (%" PRIu64
              " ahead), %" PRIu64 " decoded, %" PRIu64 " evicted; cache peak %" PRIu64 " bytes",
              name_of(file).text, now.requests - then->requests, now.retries - then->retries,
              now.bytes_fetched - then->bytes_fetched, now.chunks_fetched - then->chunks_fetched,
              now.chunks_ahead - then->chunks_ahead, now.chunks_decoded - then->chunks_decoded,
              now.chunks_evicted - then->chunks_evicted, now.cache_peak_bytes);
}

static int end_file(int ncid, bool is_abort)
{
    struct ncref_file *file =
        atomic_exchange(&ncref_files[(unsigned)ncid >> NCREF_GROUP_BITS], NULL);
    if (!file)
        return NC_EBADID;
    int status = file->draft ? ncref_draft_close(file, is_abort) : NC_NOERR;
    if (ncref_log_enabled(NCREF_LOG_INFO))
        log_summary(file);
    ncref_file_free(file);
    return status;
}

/* Any group's ncid closes the file, and the host forgets the ncid whatever this returns. */
int ncref_slot_abort(int ncid)
{
    return end_file(ncid, true);
}

int ncref_slot_close(int ncid, void *memory)
{
    (void)memory;
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    return subject.group->parent ? NC_EBADGRPID : end_file(ncid, false);
}

int ncref_slot_do_nothing(int ncid)
{
    struct ncref_subject subject;
    return ncref_find_group(ncid, &subject);
}

int ncref_slot_inq_format(int ncid, int *format)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    int of_file = subject.file->dataset->format;
    NCREF_ANSWER(format, of_file != 0 ? of_file : NC_FORMAT_NETCDF4);
    return NC_NOERR;
}

/* Tools know no user-defined format: `ncdump -K` fails on one. */
int ncref_slot_inq_format_extended(int ncid, int *format, int *mode)
{
    static const int modes[] = {[NC_FORMAT_64BIT_OFFSET] = NC_64BIT_OFFSET,
                                [NC_FORMAT_NETCDF4] = NC_NETCDF4,
                                [NC_FORMAT_NETCDF4_CLASSIC] = NC_NETCDF4,
                                [NC_FORMAT_CDF5] = NC_64BIT_DATA};
    int kind = 0;
    NCREF_TRY(ncref_slot_inq_format(ncid, &kind));
    NCREF_ANSWER(format, modes[kind] == NC_NETCDF4 ? NC_FORMATX_NC_HDF5 : NC_FORMATX_NC3);
    NCREF_ANSWER(mode, modes[kind]);
    return NC_NOERR;
}
