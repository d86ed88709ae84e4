#include "open/many.h"

#include "base/parallel.h"
#include "io/location.h"
#include "open/open.h"
#include "sources/hdf5/helpers.h"
#include "sources/scan/fingerprint.h"
#include "sources/scan/source.h"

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

static const char *describe_foreign(const struct ncref_block *head)
{
    static const char *const kinds[][2] = {
        {"GRIB", "it is GRIB, not netCDF or HDF5"},
        {"\x0e\x03\x13\x01", "it is HDF4, not netCDF or HDF5"},
        {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
        {"version https://git-lfs", "it is a Git LFS pointer, not the file itself"},
        {"<", "it is a web page or XML, not netCDF or HDF5"},
    };
    for (size_t i = 0; i < NCREF_COUNT_OF(kinds); i++)
        if (head->size >= strlen(kinds[i][0]) &&
            memcmp(head->data, kinds[i][0], strlen(kinds[i][0])) == 0)
            return kinds[i][1];
    return head->size == 0 ? "it is empty" : "it is not netCDF, HDF5 or a reference set";
}

static int open_location(const char *location, const struct ncref_open_options *options,
                         struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_input input = {0};
    int status = ncref_input_open(&input, location, options->settings, 0, err);
    /* A folder is no object, which is all that a server says of it. */
    bool may_be_set = status == NCREF_EMISSING || status == NCREF_EDENIED ||
                      (status != NC_NOERR && ncref_location_is_local(location));
    if (status == NC_NOERR)
        status = ncref_scan_input(&input, options->scan, dataset, err);
    if (status == NC_NOERR && *dataset == NULL) {
        may_be_set = true;
        status = NCREF_FAIL(err, NC_ENOTNC, "%s: %s", ncref_location_shown(location).text,
                            describe_foreign(&input.head));
    }
    ncref_input_reset(&input);
    if (!may_be_set)
        return status;
    struct ncref_error set_err = {0};
    struct ncref_open_options as_set = {options->settings,
                                        .skips_consolidated = options->skips_consolidated};
    int set_status = ncref_open_if_recognised(location, &as_set, dataset, &set_err);
    if (set_status == NC_NOERR && *dataset == NULL) {
        suggest_naming_files(location, err);
        return status;
    }
    *err = set_err;
    return set_status;
}

static int open_one(void *context, size_t index, struct ncref_error *err)
{
    const struct opening *opening = context;
    const char *location = opening->locations[index];
    struct ncref_dataset **dataset = &opening->datasets[index];
    if (*dataset != NULL)
        return NC_NOERR;
    NCREF_TRY(open_location(location, &opening->options, dataset, err));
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
    bool are_remote = false;
    for (size_t i = 0; i < count; i++) {
        bool is_remote = datasets[i] == NULL && !ncref_location_is_local(locations[i]);
        unopened += datasets[i] == NULL;
        remote_files += is_remote;
        are_remote |= is_remote;
    }
    struct ncref_scan_options scan = *options->scan;
    NCREF_TRY(ncref_hdf5_helpers_new(&scan.helpers, err));
    ncref_hdf5_helpers_start_early(scan.helpers, remote_files);

    struct opening opening = {locations, datasets, *options, observer};
    opening.options.scan = &scan;
    ncref_observer_begin(observer, "scanning", "files", unopened);
    int status = ncref_parallel_for(count, ncref_io_threads(are_remote), open_one, &opening, err);
    ncref_observer_end(observer);
    ncref_hdf5_helpers_free(scan.helpers);
    if (status == NC_NOERR)
        pass_on_notes(&opening, count);
    return status;
}
