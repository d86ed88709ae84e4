#include "io/location.h"
#include "model/fingerprint.h"
#include "sources/zarr/annotations.h"

#include <stdlib.h>
#include <string.h>

static const struct ncref_item *lines_of(const struct ncref_store *store)
{
    const struct ncref_item *lines =
        ncref_json_member(ncref_store_node_at(store, 0)->attributes, NCREF_FINGERPRINTS);
    return ncref_json_is_object(lines) ? lines : NULL;
}

/* What is not text becomes a line that does not parse, so that it is never taken for a pass. */
static char *line_of(const struct ncref_item *member)
{
    static char no_line[] = "";
    return ncref_json_is_string(member) ? member->text : no_line;
}

int ncref_fingerprints_put(struct ncref_store *store, const char *target, const char *line,
                           struct ncref_error *err)
{
    struct ncref_node *root = ncref_store_node_at(store, 0);
    if (root->attributes == NULL)
        root->attributes = ncref_json_new_object();
    struct ncref_item *lines = ncref_json_member(root->attributes, NCREF_FINGERPRINTS);
    if (lines == NULL)
        lines = ncref_json_put_object(root->attributes, NCREF_FINGERPRINTS);
    if (ncref_json_put_string(lines, target, line) == NULL)
        return NCREF_FAIL_MEMORY(err);
    return NC_NOERR;
}

int ncref_fingerprints_record(struct ncref_store *store, const char *target,
                              const struct ncref_fingerprint *fingerprint, struct ncref_error *err)
{
    struct ncref_buf line = {0};
    ncref_fingerprint_print(fingerprint, &line);
    int status = line.failed ? NCREF_FAIL_MEMORY(err)
                             : ncref_fingerprints_put(store, target, line.data, err);
    ncref_buf_reset(&line);
    return status;
}

int ncref_fingerprints_by_location(const struct ncref_store *store, struct ncref_map *lines,
                                   struct ncref_error *err)
{
    const struct ncref_item *members = lines_of(store);
    const struct ncref_item *member = NULL;
    NCREF_JSON_EACH (member, members) {
        char *location = NULL;
        int status = ncref_location_from_target(store->settings, store->location, member->name,
                                                &location, err);
        /* A target that no reference may name needs no fingerprint. */
        if (status != NC_NOERR && status != NC_ENOMEM)
            continue;
        struct ncref_map_entry *entry =
            status == NC_NOERR ? ncref_map_add(lines, location, strlen(location)) : NULL;
        free(location);
        if (entry == NULL)
            return NCREF_FAIL_MEMORY(err);
        entry->value = line_of(member);
    }
    return NC_NOERR;
}
