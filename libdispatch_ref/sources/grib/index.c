#include "sources/grib/index.h"

#include "base/checked.h"
#include "base/json_tree.h"
#include "io/location.h"

#include <stdlib.h>
#include <string.h>

#define MOST_LINE_BYTES (4 * NCREF_KIB)

/* A file's ending, and what its index has in that place. */
static const char *const endings[][2] = {{"", ".idx"}, {".grib2", ".index"}};

/* {"param": "2t", "_offset": 0, "_length": 609069} */
static bool read_json_line(struct ncref_slice line, struct ncref_range *message)
{
    struct ncref_item *object = NULL;
    struct ncref_error unused;
    bool is_read = ncref_json_parse(line.start, line.size, &object, &unused) == NC_NOERR &&
                   ncref_json_to_uint64(ncref_json_member(object, "_offset"), &message->offset) &&
                   ncref_json_to_uint64(ncref_json_member(object, "_length"), &message->length);
    ncref_json_free(object);
    return is_read;
}

/* 112.1:4711:d=2023082318:UGRD:surface:1 hour fcst: */
static bool read_line(struct ncref_slice line, struct ncref_range *message)
{
    if (line.start[0] == '{')
        return read_json_line(line, message);
    (void)ncref_slice_take(&line, ':');
    return ncref_slice_to_number(ncref_slice_take(&line, ':'), &message->offset);
}

int ncref_grib_index_parse(struct ncref_slice text, uint64_t file_bytes, struct ncref_ranges *marks,
                           struct ncref_error *err)
{
    while (text.size > 0) {
        struct ncref_slice line = ncref_slice_trimmed(ncref_slice_take(&text, '\n'));
        struct ncref_range message = {0};
        if (line.size == 0)
            continue;
        if (line.size > MOST_LINE_BYTES || !read_line(line, &message))
            break;
        if (message.offset < file_bytes)
            NCREF_TRY(ncref_ranges_add(marks, message.offset, 1, err));
        if (message.offset < file_bytes && message.length > 0 &&
            message.length < file_bytes - message.offset)
            NCREF_TRY(ncref_ranges_add(marks, ncref_range_end(message), 1, err));
    }
    ncref_ranges_merge(marks, 0);
    return NC_NOERR;
}

int ncref_grib_index_fetch(const struct ncref_input *input, struct ncref_ranges *marks,
                           struct ncref_error *err)
{
    const char *location = input->location;
    size_t size = ncref_location_size_before_query(location);
    struct ncref_request requests[NCREF_COUNT_OF(endings)];
    size_t count = 0;
    for (size_t i = 0; i < NCREF_COUNT_OF(endings); i++) {
        size_t cut = strlen(endings[i][0]);
        char *name = size >= cut && memcmp(location + size - cut, endings[i][0], cut) == 0
                         ? ncref_format("%.*s%s%s", (int)(size - cut), location, endings[i][1],
                                        location + size)
                         : NULL;
        if (name)
            requests[count++] =
                (struct ncref_request){.location = name,
                                       .span = NCREF_SPAN_WHOLE,
                                       .length = NCREF_GRIB_MOST_INDEX_BYTES,
                                       .flags = NCREF_MAY_BE_ABSENT | NCREF_PROBE | NCREF_LIKELY};
    }
    struct ncref_error unused;
    (void)ncref_io_run(input->settings, requests, count, &unused);
    int status = NC_NOERR;
    for (struct ncref_request *reply = requests; reply < requests + count; reply++) {
        struct ncref_slice text = {(const char *)reply->body.data, reply->body.size};
        if (status == NC_NOERR && reply->outcome == NCREF_GOT_BYTES)
            status = ncref_grib_index_parse(text, input->identity.size, marks, err);
        ncref_block_reset(&reply->body);
        free((char *)reply->location);
    }
    return status;
}

bool ncref_grib_index_has_signature(struct ncref_slice start)
{
    struct ncref_slice line = ncref_slice_take(&start, '\n');
    struct ncref_range message;
    return line.size > 0 && (line.start[0] == '{' || memmem(line.start, line.size, ":d=", 3)) &&
           read_line(line, &message);
}

/* Whether `files` has the location with `ending` in the place of the bytes from `cut` to `size`. */
static bool has_file(const struct ncref_map *files, const char *location, size_t cut, size_t size,
                     const char *ending)
{
    char *name = ncref_format("%.*s%s%s", (int)cut, location, ending, location + size);
    bool is_found = name && ncref_map_find(files, name, strlen(name));
    free(name);
    return is_found;
}

bool ncref_grib_index_is_beside(const char *location, const struct ncref_map *files)
{
    size_t size = ncref_location_size_before_query(location);
    for (size_t i = 0; i < NCREF_COUNT_OF(endings); i++) {
        size_t cut = size - ncref_min(size, strlen(endings[i][1]));
        if (strncmp(location + cut, endings[i][1], strlen(endings[i][1])) != 0)
            continue;
        /* cfgrib leaves its own index beside each file that it reads, as FILE.923a8.idx. */
        bool has_hash = cut > 6 && location[cut - 6] == '.' &&
                        strspn(location + cut - 5, "0123456789abcdef") == 5;
        return has_file(files, location, cut, size, endings[i][0]) ||
               (has_hash && has_file(files, location, cut - 6, size, ""));
    }
    return false;
}
