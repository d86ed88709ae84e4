/* Appends that join all the files again. A set that is joined by labels or along several dimensions
 * needs that once anything has changed, since a new file may add to any of them. */
#include "join/append/state.h"

#include "io/location.h"
#include "model/grib_ids.h"

#include <string.h>

/* A remembered "DIM=LABEL,..." that the options have not taken over, or null. */
static const char *old_labels(const struct ncref_append *append)
{
    const char *along = append->how.join->along;
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, append->how.set->remembered) {
        const char *value = ncref_json_text(ncref_json_at(pair, 1));
        if (value && strcmp(pair->first->text, "join") == 0 && !(along && strstr(along, value)))
            return value;
    }
    return NULL;
}

bool ncref_append_is_nested(const struct ncref_append *append)
{
    const char *along = append->how.join->along;
    bool adds_file = false; /* unlike another set, a file lacks the labelled dimension */
    for (size_t i = 0; i < append->file_count; i++)
        adds_file |= append->files[i].source.dataset && append->files[i].source.dataset->is_scanned;
    return (along && strpbrk(along, "=,\n")) || ncref_json_count(append->set->join.steps) > 1 ||
           (adds_file && old_labels(append)) || ncref_dataset_is_grib(append->set);
}

const char *ncref_append_find_unnamed(const struct ncref_append *append,
                                      const struct ncref_changes *changes)
{
    for (size_t i = 0; i < append->lines.count && !changes->has_only_stores; i++) {
        const char *location = append->lines.entries[i].key;
        if (!ncref_map_get(&append->named, location) &&
            !ncref_map_get(&changes->locations, location))
            return location;
    }
    return ncref_changes_keep_stores(changes) ? "its other stores" : NULL;
}

static bool is_up_to_date(const struct ncref_append *append)
{
    size_t same = 0;
    for (size_t i = 0; i < append->file_count; i++)
        same += append->files[i].state == NCREF_FILE_SAME;
    const struct ncref_item *options = append->how.set->remembered;
    const struct ncref_item *old = append->set->join.options; /* a set stores no empty list */
    return same == append->file_count && same >= append->lines.count && append->gone.count == 0 &&
           (old ? ncref_json_equal(options, old) : ncref_json_count(options) == 0);
}

static int join_all(struct ncref_append *append, bool repeats, struct ncref_changes *changes,
                    struct ncref_dataset **joined, struct ncref_error *err)
{
    NCREF_TRY(ncref_append_rescan_all(append, repeats, err));
    bool has_only_stores = changes->has_only_stores; /* which only a trace can tell */
    ncref_changes_reset(changes);
    changes->has_only_stores = has_only_stores;
    NCREF_TRY(ncref_append_list_changes(append, changes, err));
    const char *unnamed = ncref_append_find_unnamed(append, changes);
    if (unnamed)
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "%s is joined by labels or along several dimensions, so --append needs "
                          "all its files: name %s too, or add --prune if it is gone",
                          append->how.path, ncref_location_shown(unnamed).text);
    if (changes->count == 1)
        return ncref_append_fail_all_gone(append, err);
    return ncref_join(changes->sources + 1, changes->count - 1, append->how.join,
                      ncref_set_join_location(append->how.path), joined, err);
}

int ncref_append_join_nested(struct ncref_append *append, struct ncref_changes *changes,
                             struct ncref_dataset **joined, struct ncref_error *err)
{
    if (is_up_to_date(append))
        return NC_NOERR;
    const char *labels = old_labels(append);
    if (labels)
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "the labels of %s were typed for the sources of that day: give every "
                          "--join again, with --join %.*s=LABEL,... for those of today",
                          append->how.path, (int)strcspn(labels, "="), labels);
    NCREF_TRY(ncref_append_list_targets(append, err));
    return join_all(append, false, changes, joined, err);
}

int ncref_append_join_again(struct ncref_append *append, struct ncref_changes *changes,
                            struct ncref_dataset **joined, struct ncref_error *err)
{
    ncref_observer_note(append->how.join->observer,
                        "the files no longer fit %s as it is, so all are scanned again",
                        ncref_location_shown(append->how.path).text);
    NCREF_TRY(join_all(append, true, changes, joined, err));
    return ncref_changes_check_fresh(changes->sources, *joined, err);
}
