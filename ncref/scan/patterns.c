/* Wildcards in a source's name, which the shell cannot expand in a bucket. */
#include "scan/sources.h"

#include "io/list.h"
#include "io/location.h"
#include "io/url.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WILDCARDS "*?["
#define ANY_DEPTH "**/"
#define AS_THE_SHELL (FNM_PATHNAME | FNM_PERIOD | FNM_NOESCAPE)

/* What one listing finds. */
struct search {
    const char *pattern;
    bool wants_folders;
    struct ncref_map names;
};

static int add_name(struct ncref_map *names, const char *name, struct ncref_error *err)
{
    return ncref_map_add(names, name, strlen(name)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* A name that is spelled like the pattern is all that it means. */
static int visit_child(void *context, const struct ncref_folder_entry *entry,
                       struct ncref_error *err)
{
    struct search *search = context;
    if (search->wants_folders && !entry->is_folder)
        return NC_NOERR;
    if (strcmp(entry->name, search->pattern) == 0) {
        ncref_map_reset(&search->names, NULL);
        NCREF_TRY(add_name(&search->names, entry->name, err));
        return NCREF_STOP_LISTING;
    }
    return fnmatch(search->pattern, entry->name, AS_THE_SHELL) == 0
               ? add_name(&search->names, entry->name, err)
               : NC_NOERR;
}

static int visit_descendant(void *context, const struct ncref_folder_entry *entry,
                            struct ncref_error *err)
{
    struct search *search = context;
    for (const char *rest = entry->name;; rest = strchr(rest, '/') + 1) {
        if (fnmatch(search->pattern, rest, AS_THE_SHELL) == 0)
            return add_name(&search->names, entry->name, err);
        if (*rest == '.' || !strchr(rest, '/'))
            return NC_NOERR;
    }
}

/* Finds the names in `folder` that the pattern's first step means. After "**" that is all steps. */
static int search_step(const char *folder, const char *step, bool is_last, struct search *search,
                       struct ncref_error *err)
{
    bool is_deep = strncmp(step, ANY_DEPTH, strlen(ANY_DEPTH)) == 0;
    *search = (struct search){.pattern = is_deep ? step + strlen(ANY_DEPTH) : step,
                              .wants_folders = !is_last};
    if (is_deep)
        return ncref_io_list(folder, NCREF_DESCENDANTS, visit_descendant, search, err);
    if (!is_last && !strpbrk(step, WILDCARDS))
        return add_name(&search->names, step, err);
    return ncref_io_list(folder, NCREF_CHILDREN, visit_child, search, err);
}

static int expand(struct ncref_sources *sources, const char *folder, const char *pattern,
                  struct ncref_error *err)
{
    bool is_deep = strncmp(pattern, ANY_DEPTH, strlen(ANY_DEPTH)) == 0;
    size_t size = is_deep ? strlen(pattern) : strcspn(pattern, "/");
    const char *rest = pattern + size + strspn(pattern + size, "/");
    char *step = strndup(pattern, size);
    struct search search = {0};
    int status =
        step ? search_step(folder, step, *rest == '\0', &search, err) : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < search.names.count && status == NC_NOERR; i++) {
        char *location = NULL;
        status = ncref_location_join(folder, search.names.entries[i].key, &location, err);
        if (status == NC_NOERR)
            status = *rest ? expand(sources, location, rest, err)
                           : ncref_sources_add(sources, location, err);
        free(location);
    }
    ncref_map_reset(&search.names, NULL);
    free(step);
    return status;
}

static int by_location(const void *a, const void *b)
{
    return strcmp(((const struct ncref_source *)a)->location,
                  ((const struct ncref_source *)b)->location);
}

static int add_matches(struct ncref_sources *sources, const char *location, struct ncref_error *err)
{
    struct ncref_url url = ncref_url_split(location);
    const char *wildcard = strpbrk(url.path.start, WILDCARDS);
    const char *end = url.path.start + url.path.size;
    if (!wildcard || wildcard >= end || !ncref_io_can_list(location) ||
        (ncref_location_is_local(location) && access(location, F_OK) == 0))
        return NC_NOERR;
    const char *start = wildcard;
    while (start > url.path.start && start[-1] != '/')
        start--;
    char *folder = ncref_format("%.*s%s", (int)(start - location), location, end);
    char *pattern = strndup(start, (size_t)(end - start));
    size_t first = sources->count;
    int status = folder && pattern ? expand(sources, folder, pattern, err) : NCREF_FAIL_MEMORY(err);
    if (sources->count > first)
        qsort(sources->items + first, sources->count - first, sizeof *sources->items, by_location);
    /* Without a star it may be an object's own name, in a bucket that cannot be listed. */
    else if (status == NCREF_EDENIED && !strchr(pattern, '*'))
        status = NC_NOERR;
    else if (status == NC_NOERR && strchr(pattern, '*'))
        status = NCREF_FAIL(err, NCREF_EMISSING, "no file matches %s",
                            ncref_location_shown(location).text);
    free(pattern);
    free(folder);
    return status;
}

int ncref_sources_add_pattern(struct ncref_sources *sources, const char *name,
                              struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_from_user(name, &location, err));
    size_t before = sources->count;
    int status = add_matches(sources, location, err);
    free(location);
    return status == NC_NOERR && sources->count == before ? ncref_sources_add(sources, name, err)
                                                          : status;
}
