#include "open/wildcards.h"

#include "base/buf.h"
#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "io/url.h"
#include "open/revision.h"

#include <fnmatch.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ANY_DEPTH "**"
#define AS_THE_SHELL (FNM_PATHNAME | FNM_PERIOD | FNM_NOESCAPE)

/* What one listing finds. */
struct search {
    const struct ncref_settings *settings;
    const char *pattern; /* one step or more, each with a NUL at its end */
    const char *pattern_end;
    bool wants_folders;
    struct ncref_map names; /* each with what the listing told of its identity */
};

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
        return ncref_map_add(&search->names, steps, strlen(steps)) ? NC_NOERR
                                                                   : NCREF_FAIL_MEMORY(err);
    char *start = strndup(steps, strcspn(steps, NCREF_WILDCARDS));
    int status = start ? ncref_io_list(search->settings, folder, start, NCREF_CHILDREN, visit_child,
                                       search, err)
                       : NCREF_FAIL_MEMORY(err);
    free(start);
    return status;
}

int ncref_match_add(struct ncref_map *matches, const char *location, void **identity,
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
            status = *rest
                         ? expand(settings, matches, location, rest, err)
                         : ncref_match_add(matches, location, &search.names.entries[i].value, err);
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

int ncref_wildcards_expand(const char *location, const struct ncref_settings *settings,
                           struct ncref_map *matches, struct ncref_error *err)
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
    int status = folder && pattern ? expand_as_utf8(settings, matches, folder, pattern, err)
                                   : NCREF_FAIL_MEMORY(err);
    /* Without a star it may be an object's own name, in a bucket that cannot be listed. */
    if (matches->count == 0 && status == NCREF_EDENIED && !strchr(pattern, '*'))
        status = NC_NOERR;
    else if (matches->count == 0 && status == NC_NOERR && strchr(pattern, '*'))
        status = NCREF_FAIL(err, NCREF_EMISSING, "no file matches %s",
                            ncref_location_shown(location).text);
    free(pattern);
    free(folder);
    return status;
}
