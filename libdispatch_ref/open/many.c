#include "open/many.h"

#include "base/parallel.h"
#include "io/location.h"
#include "open/open.h"
#include "sources/hdf5/helpers.h"
#include "sources/scan/scan.h"

#include <string.h>
#include <sys/stat.h>

struct opening {
    char *const *locations;
    struct ncref_dataset **datasets;
    struct ncref_open_options options;
    const struct ncref_observer *observer;
};

/* Users expect a folder or a pattern to stand for the files in it. */
static void suggest_naming_files(const char *location, struct ncref_error *err)
{
    struct stat info;
    struct ncref_error cause = *err;
    if (stat(location, &info) == 0 && S_ISDIR(info.st_mode))
        ncref_error_set(err, cause.code, "%s; name each file, with wildcards or --from",
                        cause.text);
    else if (cause.code == NCREF_EMISSING && strchr(location, '*') != NULL)
        ncref_error_set(err, cause.code,
                        "%s; name each file, since wildcards work neither over http nor in a list",
                        cause.text);
}

static int open_one(void *context, size_t index, struct ncref_error *err)
{
    const struct opening *opening = context;
    const char *location = opening->locations[index];
    struct ncref_dataset **dataset = &opening->datasets[index];
    if (*dataset != NULL)
        return NC_NOERR;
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

/* Takes the notes out of the data sets. */
static void pass_on_notes(const struct opening *opening, size_t count)
{
    struct ncref_map told = {0};
    for (size_t i = 0; i < count; i++) {
        struct ncref_buf *notes = &opening->datasets[i]->notes;
        for (const char *line = notes->data; line != NULL && *line != '\0';) {
            size_t size = strcspn(line, "\n");
            if (ncref_map_find(&told, line, size) == NULL)
                ncref_observer_note(opening->observer, "%s: %.*s",
                                    ncref_location_shown(opening->locations[i]).text, (int)size,
                                    line);
            (void)ncref_map_add(&told, line, size);
            line += size + (line[size] == '\n');
        }
        ncref_buf_reset(notes);
    }
    ncref_map_reset(&told, NULL);
}

int ncref_open_many(char *const *locations, size_t count, const struct ncref_open_options *options,
                    const struct ncref_observer *observer, struct ncref_dataset **datasets,
                    struct ncref_error *err)
{
    size_t unopened = 0;
    size_t remote_files = 0;
    for (size_t i = 0; i < count; i++) {
        unopened += datasets[i] == NULL;
        remote_files += datasets[i] == NULL && !ncref_location_is_local(locations[i]);
    }
    struct ncref_scan_options scan = *options->scan;
    NCREF_TRY(ncref_hdf5_helpers_new(&scan.helpers, err));
    ncref_hdf5_helpers_start_early(scan.helpers, remote_files);

    struct opening opening = {locations, datasets, *options, observer};
    opening.options.scan = &scan;
    ncref_observer_begin(observer, "scanning", "files", unopened);
    int status =
        ncref_parallel_for(count, ncref_io_threads(remote_files > 0), open_one, &opening, err);
    ncref_observer_end(observer);
    ncref_hdf5_helpers_free(scan.helpers);
    if (status == NC_NOERR)
        pass_on_notes(&opening, count);
    return status;
}
