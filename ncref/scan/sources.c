#include "scan/sources.h"

#include "base/log.h"
#include "base/parallel.h"
#include "cli/progress.h"
#include "io/location.h"
#include "scan/checksums.h"
#include "sources/open.h"
#include "sources/zarr/folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

int ncref_sources_add(struct ncref_sources *sources, const char *name, struct ncref_error *err)
{
    if (!NCREF_RESERVE(sources->items, sources->capacity, sources->count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_source source = {0};
    NCREF_TRY(ncref_location_from_user(name, &source.location, err));
    sources->items[sources->count++] = source;
    return NC_NOERR;
}

static int add_name(struct ncref_sources *sources, char *name, struct ncref_error *err)
{
    for (size_t size = strlen(name); size > 0 && strchr(BLANKS, name[size - 1]) != NULL;)
        name[--size] = '\0';
    if (strncmp(name, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        name += strlen(BYTE_ORDER_MARK);
    name += strspn(name, BLANKS);
    return name[0] == '\0' || name[0] == '#' ? NC_NOERR : ncref_sources_add(sources, name, err);
}

/* Some spreadsheets end their lines with a carriage return alone. */
static int add_line(struct ncref_sources *sources, char *line, size_t size, struct ncref_error *err)
{
    if (strlen(line) != size)
        return NCREF_FAIL(err, NC_EINVAL, "it is not a list of names in UTF-8 text");
    while (line != NULL)
        NCREF_TRY(add_name(sources, strsep(&line, "\r"), err));
    return NC_NOERR;
}

int ncref_sources_add_list(struct ncref_sources *sources, const char *path, struct ncref_error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (file == NULL)
        return NCREF_FAIL(err, NCREF_EMISSING, "%s: %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    int status = NC_NOERR;
    for (ssize_t size; status == NC_NOERR && (size = getline(&line, &capacity, file)) >= 0;)
        status = add_line(sources, line, (size_t)size, err);
    if (status == NC_NOERR && ferror(file))
        status = NCREF_FAIL(err, NC_EIO, "%s", strerror(errno));
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", path);
    free(line);
    if (file != stdin)
        (void)fclose(file);
    return status;
}

static void reset_source(struct ncref_source *source)
{
    free(source->location);
    if (source->store != NULL)
        ncref_store_release(source->store);
    ncref_buf_reset(&source->notes);
}

void ncref_sources_keep(struct ncref_sources *sources, const bool *is_wanted)
{
    size_t kept = 0;
    for (size_t i = 0; i < sources->count; i++) {
        if (is_wanted[i])
            sources->items[kept++] = sources->items[i];
        else
            reset_source(&sources->items[i]);
    }
    sources->count = kept;
}

void ncref_sources_reset(struct ncref_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        reset_source(&sources->items[i]);
    free(sources->items);
    *sources = (struct ncref_sources){0};
}

struct loading {
    struct ncref_source *sources;
    struct ncref_scanner *scanner;
    bool with_checksums;
    struct ncref_progress progress;
};

/* Keeps the earlier failure unless the source turns out to be a set or a store. */
static int open_as_set(struct ncref_source *source, int status, struct ncref_error *err)
{
    struct ncref_error set_err = {0};
    int set_status = ncref_store_open(source->location, &source->store, &set_err);
    if (set_status == NC_ENOTNC)
        return status;
    source->is_set = true;
    if (set_status == NC_NOERR)
        set_status = ncref_folder_read_own_documents(&source->store, &set_err);
    *err = set_err;
    return set_status;
}

/* Users expect a folder or a pattern to stand for the files in it. */
static void suggest_naming_files(const char *location, int status, struct ncref_error *err)
{
    struct stat info;
    bool is_folder = stat(location, &info) == 0 && S_ISDIR(info.st_mode);
    struct ncref_error cause = *err;
    if (is_folder)
        ncref_error_set(err, status, "%s; name each file, with wildcards or --from", cause.text);
    else if (status == NCREF_EMISSING && strchr(location, '*') != NULL)
        ncref_error_set(err, status,
                        "%s; name each file, since wildcards work neither over http nor in a list",
                        cause.text);
}

static int load_source(void *context, size_t index, struct ncref_error *err)
{
    struct loading *loading = context;
    struct ncref_source *source = &loading->sources[index];
    struct ncref_input input = {0};
    int status = ncref_input_open(&input, source->location, ncref_settings_current(), 0, err);
    /* A folder is no object, which is all that a server says of it. */
    bool may_be_folder = status == NCREF_EMISSING || status == NCREF_EDENIED ||
                         (status != NC_NOERR && ncref_location_is_local(source->location));
    if (status == NC_NOERR)
        status = ncref_scanner_scan(loading->scanner, &input, &source->store, &source->notes, err);
    if (status == NC_NOERR && loading->with_checksums)
        status = ncref_checksums_add(source->store, &input, err);
    ncref_input_reset(&input);
    if (status == NC_ENOTNC || may_be_folder)
        status = open_as_set(source, status, err);
    if (status != NC_NOERR && !source->is_set)
        suggest_naming_files(source->location, status, err);
    if (status == NC_NOERR && source->is_set && loading->with_checksums)
        status = ncref_checksums_add(source->store, NULL, err);
    ncref_progress_add(&loading->progress, 1);
    return status;
}

static void print_notes(const struct ncref_source *sources, size_t count)
{
    struct ncref_map printed = {0};
    for (size_t i = 0; i < count; i++) {
        for (const char *line = sources[i].notes.data; line != NULL && *line != '\0';) {
            size_t size = strcspn(line, "\n");
            if (ncref_map_find(&printed, line, size) == NULL)
                ncref_log(NCREF_LOG_ERROR, "%s: %.*s",
                          ncref_location_shown(sources[i].location).text, (int)size, line);
            (void)ncref_map_add(&printed, line, size);
            line += size + (line[size] == '\n');
        }
    }
    ncref_map_reset(&printed, NULL);
}

int ncref_sources_load(struct ncref_source *sources, size_t count, struct ncref_scanner *scanner,
                       bool with_checksums, struct ncref_error *err)
{
    struct loading loading = {
        .sources = sources, .scanner = scanner, .with_checksums = with_checksums};
    bool are_remote = false;
    for (size_t i = 0; i < count; i++)
        are_remote |= !ncref_location_is_local(sources[i].location);
    ncref_progress_start(&loading.progress, "scanning", "files", count);
    int status =
        ncref_parallel_for(count, ncref_io_threads(are_remote), load_source, &loading, err);
    ncref_progress_clear(&loading.progress);
    if (status == NC_NOERR)
        print_notes(sources, count);
    return status;
}
