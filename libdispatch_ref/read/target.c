#include "read/target.h"

#include "io/location.h"
#include "read/guard.h"

#include <stdlib.h>
#include <string.h>

/* About 5 MB. A store can have far more objects than a reader could remember. */
#define MOST_REMEMBERED_OBJECTS 16384

static void free_target(void *value)
{
    struct ncref_target *target = value;
    if (target) {
        ncref_guard_free(target->guard);
        free(target->location);
    }
    free(target);
}

static int new_target(const struct ncref_reader *reader, const struct ncref_ref *ref,
                      struct ncref_target **target, struct ncref_error *err)
{
    char *location;
    NCREF_TRY(ncref_ref_location(reader->dataset->store, ref, &location, err));
    *target = calloc(1, sizeof **target);
    if (!*target) {
        free(location);
        return NCREF_FAIL_MEMORY(err);
    }
    (*target)->location = location;
    (*target)->number = reader->targets[0].count + reader->targets[1].count;
    (*target)->is_local = ncref_location_is_local(location);
    return NC_NOERR;
}

int ncref_target_find(struct ncref_reader *reader, const struct ncref_ref *ref, bool must_be_pinned,
                      struct ncref_target **target, struct ncref_error *err)
{
    struct ncref_map *targets = &reader->targets[ref->is_key];
    *target = ncref_map_get(targets, ref->target);
    if (*target)
        return NC_NOERR;
    NCREF_TRY(new_target(reader, ref, target, err));
    (*target)->is_transient =
        ref->is_key && !must_be_pinned && targets->count >= MOST_REMEMBERED_OBJECTS;
    if ((*target)->is_transient)
        return NC_NOERR;
    int status = ref->is_key ? NC_NOERR : ncref_guard_new(reader, ref->target, *target, err);
    struct ncref_map_entry *entry =
        status == NC_NOERR ? ncref_map_add(targets, ref->target, strlen(ref->target)) : NULL;
    if (!entry) {
        free_target(*target);
        return status != NC_NOERR ? status : NCREF_FAIL_MEMORY(err);
    }
    entry->value = *target;
    return NC_NOERR;
}

void ncref_target_release(struct ncref_target *target)
{
    if (target->is_transient)
        free_target(target);
}

void ncref_targets_reset(struct ncref_reader *reader)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(reader->targets); i++)
        ncref_map_reset(&reader->targets[i], free_target);
    ncref_map_reset(&reader->fingerprints, NULL);
}
