#include "open/patterns.h"

#include "base/buf.h"
#include "base/checked.h"
#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "io/url.h"
#include "open/link/file.h"
#include "open/link/names.h"
#include "open/link/signature.h"
#include "open/revision.h"

#include <fnmatch.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ANY_DEPTH "**"
#define AS_THE_SHELL (FNM_PATHNAME | FNM_PERIOD | FNM_NOESCAPE)
/* A larger match is not fetched just to see whether it is a link. */
#define LARGEST_LINK_BYTES (4 * NCREF_MIB)

/* What one listing finds. */
struct search {
    const struct ncref_settings *settings;
    const char *pattern; /* one step or more, each with a NUL at its end */
    const char *pattern_end;
    bool wants_folders;
    struct ncref_map names; /* each with what the listing told of its identity */
};

static int add_name(struct ncref_map *names, const char *name, struct ncref_error *err)
{
    return ncref_map_add(names, name, strlen(name)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int add_entry(struct search *search, const struct ncref_folder_entry *entry,
                     struct ncref_error *err)
{
    struct ncref_identity *identity =
        ncref_map_obtain(&search->names, entry->name, strlen(entry->name), sizeof *identity);
    if (!identity)
        return NCREF_FAIL_MEMORY(err);
    /* Azure's listings lack the quotes that its replies have. */
    const char *quote = !*entry->etag || *entry->etag == '"' ? "" : "\"";
    (void)snprintf(identity->etag, sizeof identity->etag, "%s%s%s", quote, entry->etag, quote);
    identity->size = entry->size;
    return NC_NOERR;
}

/* A name that is spelled like the pattern is all that it means. */
static int visit_child(void *context, const struct ncref_folder_entry *entry,
                       struct ncref_error *err)
{
    struct search *search = context;
    if (search->wants_folders && !entry->is_folder)
        return NC_NOERR;
    if (strcmp(entry->name, search->pattern) == 0) {
        ncref_map_reset(&search->names, free);
        NCREF_TRY(add_entry(search, entry, err));
        return NCREF_STOP_LISTING;
    }
    return fnmatch(search->pattern, entry->name, AS_THE_SHELL) == 0 ? add_entry(search, entry, err)
                                                                    : NC_NOERR;
}

/* Whether the steps from `step` to `end` match all of a path. */
static bool matches_path(const char *step, const char *end, const char *path)
{
    const char *next = step + strlen(step);
    next += next < end;
    while (next < end && *next == '\0')
        next++;
    const char *slash = strchr(path, '/');
    if (strcmp(step, ANY_DEPTH) == 0)
        return (next < end && matches_path(next, end, path)) ||
               (*path != '.' && (slash ? matches_path(step, end, slash + 1) : next == end));
    if (fnmatch(step, path, AS_THE_SHELL | FNM_LEADING_DIR) != 0)
        return false;
    return next == end ? !slash : slash && matches_path(next, end, slash + 1);
}

static int visit_descendant(void *context, const struct ncref_folder_entry *entry,
                            struct ncref_error *err)
{
    struct search *search = context;
    return matches_path(search->pattern, search->pattern_end, entry->name)
               ? add_entry(search, entry, err)
               : NC_NOERR;
}

/* Finds the names in `folder` that `steps` mean: one step, or all from a "**" on. */
static int search_steps(const char *folder, char *steps, bool is_last, struct search *search,
                        struct ncref_error *err)
{
    search->pattern = steps;
    search->pattern_end = steps + strlen(steps);
    search->wants_folders = !is_last;
    for (char *slash = steps; (slash = strchr(slash, '/'));)
        *slash++ = '\0';
    if (strcmp(steps, ANY_DEPTH) == 0)
        return ncref_io_list(search->settings, folder, "", NCREF_DESCENDANTS, visit_descendant,
                             search, err);
    if (!is_last && !strpbrk(steps, NCREF_WILDCARDS))
        return add_name(&search->names, steps, err);
    char *start = strndup(steps, strcspn(steps, NCREF_WILDCARDS));
    int status = start ? ncref_io_list(search->settings, folder, start, NCREF_CHILDREN, visit_child,
                                       search, err)
                       : NCREF_FAIL_MEMORY(err);
    free(start);
    return status;
}

/* Takes the identity over, which may be null. */
static int add_match(struct ncref_map *matches, const char *location, void **identity,
                     struct ncref_error *err)
{
    if (ncref_map_get(matches, location))
        return NC_NOERR;
    NCREF_TRY(ncref_map_put(matches, location, *identity, err));
    *identity = NULL;
    return NC_NOERR;
}

static int expand(const struct ncref_settings *settings, struct ncref_map *matches,
                  const char *folder, const char *pattern, struct ncref_error *err)
{
    bool is_deep = strncmp(pattern, ANY_DEPTH "/", strlen(ANY_DEPTH "/")) == 0;
    size_t size = is_deep ? strlen(pattern) : strcspn(pattern, "/");
    const char *rest = pattern + size + strspn(pattern + size, "/");
    char *steps = strndup(pattern, size);
    struct search search = {.settings = settings};
    int status =
        steps ? search_steps(folder, steps, *rest == '\0', &search, err) : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < search.names.count && status == NC_NOERR; i++) {
        char *location = NULL;
        status = ncref_location_join(folder, search.names.entries[i].key, &location, err);
        if (status == NC_NOERR)
            status = *rest ? expand(settings, matches, location, rest, err)
                           : add_match(matches, location, &search.names.entries[i].value, err);
        free(location);
    }
    ncref_map_reset(&search.names, free);
    free(steps);
    return status;
}

/* In the program's own locale, "?" would stand for one byte of a letter. */
static int expand_as_utf8(const struct ncref_settings *settings, struct ncref_map *matches,
                          const char *folder, const char *pattern, struct ncref_error *err)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t usual = uselocale(utf8);
    int status = expand(settings, matches, folder, pattern, err);
    uselocale(usual);
    if (utf8)
        freelocale(utf8);
    return status;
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
    struct ncref_url url = ncref_url_split(location);
    const char *wildcard = strpbrk(url.path.start, NCREF_WILDCARDS);
    const char *end = url.path.start + url.path.size;
    if (!wildcard || wildcard >= end || !ncref_io_can_list(location) ||
        ncref_revision_fragment(location) ||
        (ncref_location_is_local(location) && access(location, F_OK) == 0))
        return NC_NOERR;
    const char *start = wildcard;
    while (start > url.path.start && start[-1] != '/')
        start--;
    char *folder = ncref_format("%.*s%s", (int)(start - location), location, end);
    char *pattern = strndup(start, (size_t)(end - start));
    struct ncref_map matches = {0};
    int status = folder && pattern ? expand_as_utf8(settings, &matches, folder, pattern, err)
                                   : NCREF_FAIL_MEMORY(err);
    if (matches.count > 0)
        status = status == NC_NOERR ? add_in_order(locations, &matches, err) : status;
    /* Without a star it may be an object's own name, in a bucket that cannot be listed. */
    else if (status == NCREF_EDENIED && !strchr(pattern, '*'))
        status = NC_NOERR;
    else if (status == NC_NOERR && strchr(pattern, '*'))
        status = NCREF_FAIL(err, NCREF_EMISSING, "no file matches %s",
                            ncref_location_shown(location).text);
    for (size_t i = 0; i < matches.count && status == NC_NOERR; i++)
        if (matches.entries[i].value)
            status = add_match(&locations->listed, matches.entries[i].key,
                               &matches.entries[i].value, err);
    ncref_map_reset(&matches, free);
    free(pattern);
    free(folder);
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
