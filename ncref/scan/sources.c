#include "scan/sources.h"

#include "open/many.h"
#include "sources/scan/scan.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

static int add_name(struct ncref_locations *locations, char *name, struct ncref_error *err)
{
    for (size_t size = strlen(name); size > 0 && strchr(BLANKS, name[size - 1]) != NULL;)
        name[--size] = '\0';
    if (strncmp(name, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        name += strlen(BYTE_ORDER_MARK);
    name += strspn(name, BLANKS);
    return name[0] == '\0' || name[0] == '#' ? NC_NOERR : ncref_locations_add(locations, name, err);
}

/* Some spreadsheets end their lines with a carriage return alone. */
static int add_line(struct ncref_locations *locations, char *line, size_t size,
                    struct ncref_error *err)
{
    if (strlen(line) != size)
        return NCREF_FAIL(err, NC_EINVAL, "it is not a list of names in UTF-8 text");
    while (line != NULL)
        NCREF_TRY(add_name(locations, strsep(&line, "\r"), err));
    return NC_NOERR;
}

int ncref_scan_sources_add_list(struct ncref_locations *locations, const char *path,
                                struct ncref_error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (file == NULL)
        return NCREF_FAIL(err, NCREF_EMISSING, "%s: %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    int status = NC_NOERR;
    for (ssize_t size; status == NC_NOERR && (size = getline(&line, &capacity, file)) >= 0;)
        status = add_line(locations, line, (size_t)size, err);
    if (status == NC_NOERR && ferror(file))
        status = NCREF_FAIL(err, NC_EIO, "%s", strerror(errno));
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", path);
    free(line);
    if (file != stdin)
        (void)fclose(file);
    return status;
}

int ncref_scan_sources_open_again(char *const *locations, size_t count,
                                  const struct ncref_open_options *options,
                                  const struct ncref_observer *observer,
                                  struct ncref_dataset **datasets, struct ncref_error *err)
{
    if (options->scan->with_checksums) /* which the cached scans lack */
        return ncref_open_many(locations, count, options, observer, datasets, err);
    const struct ncref_scan_sources *sources =
        NCREF_CONTAINER_OF(options, struct ncref_scan_sources, how);
    struct ncref_locations list = {(char **)locations, count, .listed = sources->locations.listed};
    struct ncref_join_options join = {options->settings, .drop = options->scan->drop};
    struct ncref_scan_cache cache;
    struct ncref_cache_entry unused;
    int status = ncref_scan_cache_open(&cache, &list, &join, &unused, err);
    if (status == NC_NOERR)
        status = ncref_open_many_cached(&cache, options, observer, datasets, NULL, err);
    ncref_scan_cache_close(&cache);
    return status;
}

void ncref_scan_sources_reset(struct ncref_scan_sources *sources)
{
    for (size_t i = 0; sources->datasets != NULL && i < sources->locations.count; i++)
        ncref_dataset_free(sources->datasets[i]);
    free(sources->datasets);
    ncref_locations_reset(&sources->locations);
    sources->datasets = NULL;
}
