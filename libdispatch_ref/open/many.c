#include "open/many.h"

#include "base/parallel.h"
#include "io/location.h"
#include "open/open.h"
#include "sources/hdf5/helpers.h"
#include "sources/scan/scan.h"

#include <sys/stat.h>

/* From here on, long heads take more time than the round trip that a short one may cost. */
#define MANY_REMOTE_FILES 32

struct opening {
    char *const *locations;
    struct ncref_dataset **datasets;
    struct ncref_open_options options;
    const struct ncref_observer *observer;
    const struct ncref_scan_cache *cache; /* or null */
    struct ncref_buf *notes;              /* or null */
    bool waits;                           /* for the files that other processes are scanning */
};

/* Users expect a folder to stand for the files in it. */
static void suggest_naming_files(const char *location, struct ncref_error *err)
{
    struct stat info;
    struct ncref_error cause = *err;
    if (stat(location, &info) == 0 && S_ISDIR(info.st_mode))
        ncref_error_set(err, cause.code, "%s; name each file in it, with wildcards", cause.text);
}

static int open_one(void *context, size_t index, struct ncref_error *err)
{
    const struct opening *opening = context;
    const char *location = opening->locations[index];
    struct ncref_dataset **dataset = &opening->datasets[index];
    if (*dataset != NULL)
        return NC_NOERR;
    if (!ncref_location_is_local(location))
        ncref_hdf5_helper_start_early(opening->options.scan->helpers);
    NCREF_TRY(ncref_open_location(location, location, &opening->options, dataset, err));
    if (*dataset == NULL) {
        suggest_naming_files(location, err);
        return err->code;
    }
    /* A file's scan takes them itself, while it has the file's first bytes. */
    if (opening->options.scan->with_checksums && !(*dataset)->is_scanned)
        NCREF_TRY(ncref_checksums_add(*dataset, NULL, err));
    ncref_observer_advance(opening->observer, 1);
    return NC_NOERR;
}

static int open_one_cached(void *context, size_t index, struct ncref_error *err)
{
    const struct opening *opening = context;
    const struct ncref_scan_cache *cache = opening->cache;
    const struct ncref_cache_entry *entry = &cache->files[index].entry;
    struct ncref_dataset **dataset = &opening->datasets[index];
    if (*dataset != NULL || !ncref_scan_cache_claim(cache, entry, opening->waits))
        return NC_NOERR;
    int status = NC_NOERR;
    if ((*dataset = ncref_scan_cache_get_file(cache, index)) != NULL)
        ncref_observer_skip(opening->observer, 1);
    else if ((status = open_one(context, index, err)) == NC_NOERR)
        ncref_scan_cache_put_file(cache, index, *dataset);
    ncref_scan_cache_release(cache, entry);
    return status;
}

static void tell(const struct opening *opening, const char *location, struct ncref_slice note)
{
    struct ncref_shown shown = ncref_location_shown(location);
    ncref_observer_note(opening->observer, "%s: %.*s", shown.text, NCREF_SLICE_ARGS(note));
    if (opening->notes != NULL)
        ncref_buf_printf(opening->notes, "%s: %.*s\n", shown.text, NCREF_SLICE_ARGS(note));
}

/* Takes the notes out of the data sets. */
static void pass_on_notes(const struct opening *opening, size_t count)
{
    struct ncref_map told = {0};
    for (size_t i = 0; i < count; i++) {
        struct ncref_buf *notes = &opening->datasets[i]->notes;
        for (struct ncref_slice rest = {notes->data, notes->size}; rest.size > 0;) {
            struct ncref_slice line = ncref_slice_take(&rest, '\n');
            if (ncref_map_find(&told, line.start, line.size) == NULL)
                tell(opening, opening->locations[i], line);
            (void)ncref_map_add(&told, line.start, line.size);
        }
        ncref_buf_reset(notes);
    }
    ncref_map_reset(&told, NULL);
}

/* Remote files are scanned in rounds. A last round for only a few would cost a whole round trip,
 * so those are spread over the others. */
static size_t threads_for(size_t remote_files)
{
    size_t threads = ncref_io_threads(remote_files > 0);
    size_t rounds = ncref_max((remote_files + threads - threads / 4) / threads, 1);
    return ncref_max(ncref_ceil_div(remote_files, rounds), threads);
}

static int open_all(struct opening opening, size_t count, struct ncref_error *err)
{
    size_t unopened = 0;
    size_t remote_files = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_unopened = opening.datasets[i] == NULL;
        unopened += is_unopened;
        remote_files += is_unopened && !ncref_location_is_local(opening.locations[i]);
    }
    struct ncref_scan_options scan = *opening.options.scan;
    NCREF_TRY(ncref_hdf5_helpers_new(&scan.helpers, err));
    _Atomic bool has_short_heads = remote_files >= MANY_REMOTE_FILES;
    scan.has_short_heads = &has_short_heads;
    opening.options.scan = &scan;

    size_t threads = threads_for(remote_files);
    ncref_parallel_task *task = opening.cache ? open_one_cached : open_one;
    ncref_observer_begin(opening.observer, "scanning", "files", unopened);
    int status = ncref_parallel_for(count, threads, task, &opening, err);
    opening.waits = true;
    if (status == NC_NOERR && opening.cache)
        status = ncref_parallel_for(count, threads, task, &opening, err);
    ncref_observer_end(opening.observer);
    ncref_hdf5_helpers_free(scan.helpers);
    if (status == NC_NOERR)
        pass_on_notes(&opening, count);
    return status;
}

int ncref_open_many(char *const *locations, size_t count, const struct ncref_open_options *options,
                    const struct ncref_observer *observer, struct ncref_dataset **datasets,
                    struct ncref_error *err)
{
    return open_all((struct opening){locations, datasets, *options, .observer = observer}, count,
                    err);
}

int ncref_open_many_cached(const struct ncref_scan_cache *cache,
                           const struct ncref_open_options *options,
                           const struct ncref_observer *observer, struct ncref_dataset **datasets,
                           struct ncref_buf *notes, struct ncref_error *err)
{
    /* What is cached must not count among the files that threads are started for. */
    const struct ncref_locations *sources = cache->sources;
    for (size_t i = 0; i < sources->count; i++)
        datasets[i] = ncref_scan_cache_get_file(cache, i);
    return open_all((struct opening){sources->items, datasets, *options, observer, .cache = cache,
                                     .notes = notes},
                    sources->count, err);
}
