/* The targets of the set that is appended to, and the names that it has for them. */
#include "join/append/state.h"

#include "io/location.h"
#include "io/url.h"
#include "model/fingerprint.h"

#include <stdlib.h>
#include <string.h>

int ncref_append_name_in_set(const struct ncref_append *append, const char *location, char **named,
                             struct ncref_error *err)
{
    if (ncref_map_get(&append->lines, location)) /* a rule that is new has yet to rename it */
        return (*named = strdup(location)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    char *target = ncref_set_target(append->how.path, append->how.set, location);
    const char *from = target && ncref_location_is_local(target)
                           ? ncref_set_join_location(append->how.path)
                           : append->how.path;
    int status =
        target ? ncref_location_from_target(append->how.join->settings, from, target, named, err)
               : NCREF_FAIL_MEMORY(err);
    free(target);
    return status;
}

int ncref_append_find_known(const struct ncref_append *append, const char *location,
                            const struct ncref_map_entry **known, struct ncref_error *err)
{
    char *named = NULL;
    int status = ncref_append_name_in_set(append, location, &named, err);
    *known = status == NC_NOERR ? ncref_map_find(&append->lines, named, strlen(named)) : NULL;
    free(named);
    return status;
}

int ncref_append_check_remap(const struct ncref_append *append, const char *location,
                             struct ncref_error *err)
{
    bool has_urls = false;
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, append->set->join.options)
        has_urls |= ncref_set_remembered_rule(pair) && !append->how.set->relative;
    for (size_t i = 0; has_urls && i < append->lines.count; i++)
        has_urls = !ncref_location_is_local(append->lines.entries[i].key);
    if (!has_urls)
        return NC_NOERR;
    char *named = NULL;
    NCREF_TRY(ncref_append_name_in_set(append, location, &named, err));
    bool is_local = ncref_location_is_local(named);
    free(named);
    if (!is_local)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "the --remap that %s remembers does not cover %s: add a rule for its folder",
                      append->how.path, location);
}

/* Nothing short of a scan tells whether a store has changed, whatever fingerprints it has. */
int ncref_append_has_source(const struct ncref_append *append, const struct ncref_dataset *source,
                            bool *is_there, struct ncref_error *err)
{
    struct ncref_map lines = {0};
    int status = ncref_dataset_fingerprints_by_location(source, &lines, err);
    *is_there = lines.count > 0 && !source->is_store;
    for (size_t i = 0; i < lines.count && *is_there && status == NC_NOERR; i++) {
        const struct ncref_map_entry *known;
        status = ncref_append_find_known(append, lines.entries[i].key, &known, err);
        *is_there = known && strcmp(ncref_fingerprint_of_scan(known->value),
                                    ncref_fingerprint_of_scan(lines.entries[i].value)) == 0;
    }
    ncref_map_reset(&lines, NULL);
    return status;
}

/* A set with such a target is served or moved with its files, which absolute paths would end. */
static bool is_relative(const struct ncref_append *append, const char *target, const char *location)
{
    return ncref_location_is_local(location) == ncref_location_is_local(append->how.path) &&
           target[0] != '/' && ncref_url_split(target).scheme == NCREF_SCHEME_NONE;
}

struct listing {
    struct ncref_append *append;
    struct ncref_map seen; /* targets as the set writes them */
};

/* Another tool's set has files that only its references name. They get an empty line, which no file
 * matches. */
static int list_target(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)chunk;
    struct listing *listing = context;
    struct ncref_append *append = listing->append;
    if (ref->kind == NCREF_REF_INLINE || ncref_map_get(&listing->seen, ref->target))
        return NC_NOERR;
    char *location = NULL;
    NCREF_TRY(ncref_map_put(&listing->seen, ref->target, listing, err));
    NCREF_TRY(ncref_target_location(append->set, ref, &location, err));
    append->how.set->relative |= is_relative(append, ref->target, location);
    int status = ncref_map_get(&append->lines, location)
                     ? NC_NOERR
                     : ncref_map_put(&append->lines, location, "", err);
    free(location);
    return status;
}

/* The fingerprints stand in for the pages that are counted. */
int ncref_append_list_targets(struct ncref_append *append, struct ncref_error *err)
{
    const struct ncref_dataset *set = append->set;
    struct listing listing = {.append = append};
    size_t skipped = 0;
    int status = NC_NOERR;
    for (size_t i = 0; i < set->index_count && status == NC_NOERR; i++) {
        size_t counted = set->fingerprints.count > 0 ? set->indexes[i]->counted_count : 0;
        status = ncref_index_each_ref_after(set->indexes[i], counted, list_target, &listing, err);
        skipped += counted;
    }
    for (size_t i = 0; skipped > 0 && i < set->fingerprints.count && status == NC_NOERR; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT,
                                .target = set->fingerprints.entries[i].key};
        status = list_target(&listing, 0, &ref, err);
    }
    ncref_map_reset(&listing.seen, NULL);
    return status;
}

bool ncref_append_keeps_spelling(const struct ncref_append *append)
{
    const struct ncref_map *own = &append->set->fingerprints;
    bool is_same = own->count > 0;
    for (size_t i = 0; i < own->count && is_same; i++) {
        struct ncref_error ignored;
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = own->entries[i].key};
        char *location = NULL;
        char *target = ncref_target_location(append->set, &ref, &location, &ignored) == NC_NOERR
                           ? ncref_set_target(append->how.path, append->how.set, location)
                           : NULL;
        is_same = target && strcmp(target, ref.target) == 0;
        free(target);
        free(location);
    }
    return is_same;
}
