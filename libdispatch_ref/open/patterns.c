#include "open/patterns.h"

#include "base/checked.h"
#include "io/io.h"
#include "io/location.h"
#include "open/link/file.h"
#include "open/link/names.h"
#include "open/link/signature.h"
#include "open/revision.h"
#include "sources/grib/index.h"

#include <stdlib.h>
#include <string.h>

/* A larger match is not fetched just to see whether it is a link. */
#define LARGEST_LINK_BYTES (4 * NCREF_MIB)

static int add_name(struct ncref_map *names, const char *name, struct ncref_error *err)
{
    return ncref_map_add(names, name, strlen(name)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* They are sorted first, since a source's location is that of the file behind a link. */
static int add_in_order(struct ncref_locations *locations, const struct ncref_map *matches,
                        struct ncref_error *err)
{
    const char **names = calloc(matches->count, sizeof *names);
    if (!names)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < matches->count; i++)
        names[i] = matches->entries[i].key;
    qsort(names, matches->count, sizeof *names, by_text);
    int status = NC_NOERR;
    struct ncref_map seen = {0}; /* "latest.nc" may be a symbolic link to another match */
    for (size_t i = 0; i < matches->count && status == NC_NOERR; i++) {
        if (ncref_grib_index_is_beside(names[i], matches))
            continue;
        char *location =
            ncref_location_is_local(names[i]) ? ncref_path_resolved(names[i]) : strdup(names[i]);
        size_t seen_before = seen.count;
        status = location ? add_name(&seen, location, err) : NCREF_FAIL_MEMORY(err);
        if (seen.count > seen_before)
            status = ncref_locations_take(locations, location, err);
        else
            free(location);
    }
    ncref_map_reset(&seen, NULL);
    free(names);
    return status;
}

static int add_matches(struct ncref_locations *locations, const char *location,
                       const struct ncref_settings *settings, struct ncref_error *err)
{
    struct ncref_map matches = {0};
    int status = ncref_wildcards_expand(location, settings, &matches, err);
    if (status == NC_NOERR && matches.count > 0)
        status = add_in_order(locations, &matches, err);
    for (size_t i = 0; i < matches.count && status == NC_NOERR; i++)
        if (matches.entries[i].value)
            status = ncref_match_add(&locations->listed, matches.entries[i].key,
                                     &matches.entries[i].value, err);
    ncref_map_reset(&matches, free);
    return status;
}

int ncref_locations_take(struct ncref_locations *locations, char *location, struct ncref_error *err)
{
    if (!location || !NCREF_RESERVE(locations->items, locations->capacity, locations->count + 1)) {
        free(location);
        return NCREF_FAIL_MEMORY(err);
    }
    locations->items[locations->count++] = location;
    return NC_NOERR;
}

int ncref_locations_add(struct ncref_locations *locations, const char *name,
                        struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_source_from_user(name, &location, err));
    return ncref_locations_take(locations, location, err);
}

int ncref_locations_add_pattern(struct ncref_locations *locations, const char *name,
                                const struct ncref_settings *settings, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_source_from_user(name, &location, err));
    return ncref_locations_take_pattern(locations, location, settings, err);
}

static int take_matches(struct ncref_locations *locations, char *location,
                        const struct ncref_settings *settings, struct ncref_error *err)
{
    size_t before = locations->count;
    int status = add_matches(locations, location, settings, err);
    if (status == NC_NOERR && locations->count == before)
        return ncref_locations_take(locations, location, err);
    free(location);
    return status;
}

/* The contents of a match that is a link, or null. Its open will say if it is damaged. */
static struct ncref_item *peek_at_link(const struct ncref_locations *locations, const char *match,
                                       const struct ncref_settings *settings)
{
    struct ncref_identity local;
    const struct ncref_identity *file = ncref_map_get(&locations->listed, match);
    if (ncref_location_is_local(match) && ncref_local_identify(match, &local))
        file = &local;
    if (!file || file->size > LARGEST_LINK_BYTES || !ncref_link_may_have_size(file->size))
        return NULL;
    struct ncref_request whole = {
        .location = match, .span = NCREF_SPAN_WHOLE, .length = file->size};
    struct ncref_item *contents = NULL;
    struct ncref_error unused;
    if (ncref_io_run(settings, &whole, 1, &unused) == NC_NOERR &&
        ncref_link_has_signature((const char *)whole.body.data, whole.body.size))
        (void)ncref_link_decode((const char *)whole.body.data, whole.body.size, &contents, &unused);
    ncref_block_reset(&whole.body);
    return contents;
}

/* Whether a link has sources, and all of them are among the matches. */
static bool adds_nothing(const char *link, const struct ncref_item *contents,
                         const struct ncref_map *matches, const struct ncref_settings *settings)
{
    struct ncref_error unused;
    struct ncref_locations sources = {0};
    bool is_among = ncref_link_settings(link, settings, &settings, &unused) == NC_NOERR;
    size_t checked = 0;
    const struct ncref_item *source;
    NCREF_JSON_EACH (source, ncref_json_member(contents, "sources")) {
        const char *name = ncref_link_source_name(source);
        char *location = NULL;
        if (!is_among || !name || ncref_link_locate(link, name, &location, &unused) != NC_NOERR)
            is_among = false;
        else if (ncref_link_source_is_pattern(source))
            is_among = take_matches(&sources, location, settings, &unused) == NC_NOERR;
        else
            is_among = ncref_locations_take(&sources, location, &unused) == NC_NOERR;
        for (; is_among && checked < sources.count; checked++)
            is_among = ncref_map_find(matches, sources.items[checked],
                                      strlen(sources.items[checked])) != NULL;
    }
    ncref_locations_reset(&sources);
    return is_among && checked > 0;
}

/* A link often lies beside its files, and "*.nc" must not find their data twice. One match always
 * stays, so that links that name only each other are reported. */
static int pass_over_links(struct ncref_locations *locations, size_t first,
                           const struct ncref_settings *settings, struct ncref_error *err)
{
    struct ncref_map matches = {0};
    int status = NC_NOERR;
    for (size_t i = first; i < locations->count && status == NC_NOERR; i++)
        status = add_name(&matches, locations->items[i], err);
    size_t kept = first;
    for (size_t i = first; i < locations->count; i++) {
        char *match = locations->items[i];
        bool must_stay = kept == first && i + 1 == locations->count;
        struct ncref_item *contents = must_stay ? NULL : peek_at_link(locations, match, settings);
        if (contents && adds_nothing(match, contents, &matches, settings))
            free(match);
        else
            locations->items[kept++] = match;
        ncref_json_free(contents);
    }
    locations->count = kept;
    ncref_map_reset(&matches, NULL);
    return status;
}

int ncref_locations_take_pattern(struct ncref_locations *locations, char *location,
                                 const struct ncref_settings *settings, struct ncref_error *err)
{
    size_t first = locations->count;
    NCREF_TRY(take_matches(locations, location, settings, err));
    return pass_over_links(locations, first, settings, err);
}

void ncref_locations_reset(struct ncref_locations *locations)
{
    for (size_t i = 0; i < locations->count; i++)
        free(locations->items[i]);
    free(locations->items);
    ncref_map_reset(&locations->listed, free);
    *locations = (struct ncref_locations){0};
}
