/* An append to a set that is joined by labels or along several dimensions. A new file may add to
 * any of them, so once anything has changed, all the files are joined again. */
#include "join/append/state.h"

#include "io/location.h"

#include <string.h>

bool ncref_append_is_nested(const struct ncref_append *append)
{
    const char *along = append->how.join->along;
    return (along && strpbrk(along, "=,\n")) || ncref_json_count(append->set->join.steps) > 1;
}

/* Fails if a target would drop out of the set only because it was not named. */
static int check_all_named(const struct ncref_append *append, const struct ncref_changes *changes,
                           struct ncref_error *err)
{
    for (size_t i = 0; i < append->lines.count; i++)
        if (!ncref_map_get(&changes->locations, append->lines.entries[i].key))
            return NCREF_FAIL(err, NCREF_EUSAGE,
                              "%s is joined by labels or along several dimensions, so --append "
                              "needs all its files: name %s too, or add --prune if it is gone",
                              append->how.path,
                              ncref_location_shown(append->lines.entries[i].key).text);
    return NC_NOERR;
}

static bool is_up_to_date(const struct ncref_append *append)
{
    size_t same = 0;
    for (size_t i = 0; i < append->file_count; i++)
        same += append->files[i].state == NCREF_FILE_SAME;
    return same == append->file_count && same >= append->lines.count && append->gone.count == 0 &&
           ncref_json_equal(append->how.set->remembered, append->set->join.options);
}

int ncref_append_join_nested(struct ncref_append *append, struct ncref_changes *changes,
                             struct ncref_dataset **joined, struct ncref_error *err)
{
    if (is_up_to_date(append))
        return NC_NOERR;
    NCREF_TRY(ncref_append_list_targets(append, err));
    NCREF_TRY(ncref_append_rescan_all(append, err));
    NCREF_TRY(ncref_append_list_changes(append, changes, err));
    NCREF_TRY(check_all_named(append, changes, err));
    if (changes->count == 1)
        return ncref_append_fail_all_gone(append, err);
    return ncref_join(changes->sources + 1, changes->count - 1, append->how.join,
                      ncref_set_join_location(append->how.path), joined, err);
}
