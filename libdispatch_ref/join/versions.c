/* Sources that share a target must have seen the same version of it. */
#include "join/plan.h"

#include "io/location.h"
#include "model/fingerprint.h"

static int check_version(const char *location, const struct ncref_join_source *earlier,
                         const char *earlier_line, const struct ncref_join_source *source,
                         const char *line, struct ncref_error *err)
{
    struct ncref_fingerprint a = {0};
    struct ncref_fingerprint b = {0};
    int status = ncref_fingerprint_parse(earlier_line, &a, err);
    if (status == NC_NOERR)
        status = ncref_fingerprint_parse(line, &b, err);
    if (status == NC_NOERR && !ncref_fingerprint_matches(&a, &b.identity) &&
        (a.identity.size != b.identity.size || a.digests->checksum != b.digests->checksum))
        status = NCREF_FAIL(err, NCREF_ECLASH,
                            "%s and %s were made from different versions of %s: scan it again",
                            earlier->name, source->name, ncref_location_shown(location).text);
    ncref_fingerprint_reset(&a);
    ncref_fingerprint_reset(&b);
    return status;
}

/* `lines` and `owners` lead from a target to its first line, and to the source that has that. */
static int note_versions(const struct ncref_join_source *source, struct ncref_map *lines,
                         struct ncref_map *owners, struct ncref_error *err)
{
    struct ncref_map own = {0};
    int status = ncref_fingerprints_by_location(source->store, &own, err);
    for (size_t i = 0; i < own.count && status == NC_NOERR; i++) {
        const struct ncref_map_entry *entry = &own.entries[i];
        struct ncref_map_entry *line = ncref_map_add(lines, entry->key, entry->key_size);
        struct ncref_map_entry *owner = ncref_map_add(owners, entry->key, entry->key_size);
        if (!line || !owner) {
            status = NCREF_FAIL_MEMORY(err);
        } else if (line->value) {
            status =
                check_version(entry->key, owner->value, line->value, source, entry->value, err);
        } else {
            line->value = entry->value;
            owner->value = (void *)source;
        }
    }
    ncref_map_reset(&own, NULL);
    return status;
}

/* A set has one fingerprint for a target, which would vouch for the other version's references. */
int ncref_join_check_versions(const struct ncref_join_source *sources, size_t count,
                              struct ncref_error *err)
{
    struct ncref_map lines = {0};
    struct ncref_map owners = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = note_versions(&sources[i], &lines, &owners, err);
    ncref_map_reset(&lines, NULL);
    ncref_map_reset(&owners, NULL);
    return status;
}
