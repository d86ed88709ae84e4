/* Which files the set's steps came from, and which of those have changed. */
#include "join/append/changes.h"

#include "join/provenance/steps.h"

#include <stdlib.h>
#include <string.h>

struct reading {
    const struct ncref_changes *changes;
    struct ncref_step_origin *origins;
};

static void note_file(void *context, const struct ncref_file_steps *file)
{
    const struct reading *reading = context;
    const struct ncref_join_source *new_version = ncref_map_get(&reading->changes->ids, file->id);
    for (uint64_t i = 0; i < file->count; i++) {
        struct ncref_step_origin *origin = &reading->origins[file->first + i];
        origin->is_store |= ncref_id_is_store(file->id);
        origin->is_file |= *file->id && !ncref_id_is_store(file->id);
        origin->is_gap |= !*file->id;
        origin->is_current |= *file->id && !new_version;
        origin->is_outdated |= new_version != NULL;
        origin->continues |= i > 0;
        if (new_version && origin->new_input == 0)
            origin->new_input = (size_t)(new_version - reading->changes->sources);
    }
}

int ncref_changes_read_origins(const struct ncref_changes *changes,
                               const struct ncref_join_inputs *inputs, const struct ncref_var *var,
                               struct ncref_step_origin **origins, struct ncref_error *err)
{
    *origins = calloc(inputs->items->step_count + 1, sizeof **origins);
    if (!*origins)
        return NCREF_FAIL_MEMORY(err);
    if (!inputs->dim_name)
        return NC_NOERR;
    return ncref_steps_each_file(inputs->items, var, inputs->dim_name, note_file,
                                 &(struct reading){changes, *origins}, err);
}

/* The walk over the set's references, which know the files also where it has no records. */
struct walk {
    const struct ncref_changes *changes;
    const struct ncref_join_input *set;
    struct ncref_map locations; /* for ncref_input_locate */
    uint64_t rows;              /* of the array's chunks along the joined axis */
    uint64_t inner;             /* chunks from one row to the next */
    uint8_t *row_states;
    bool trusts_records; /* of the variable in hand, so that counted pages need no reading */
};

static int note_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                    struct ncref_error *err)
{
    struct walk *walk = context;
    uint8_t found = NCREF_STEP_INLINED;
    if (ref->kind != NCREF_REF_INLINE) {
        const char *location = NULL;
        NCREF_TRY(ncref_input_locate(walk->set, ref, &walk->locations, &location, err));
        bool has_changed = ncref_map_get(&walk->changes->locations, location) != NULL;
        found = has_changed ? NCREF_STEP_OUTDATED : NCREF_STEP_CURRENT;
    }
    uint8_t *state = &walk->row_states[chunk / walk->inner % walk->rows];
    *state = (uint8_t)ncref_max(*state, found);
    return NC_NOERR;
}

static int trace_segment(struct walk *walk, const struct ncref_input_var *old,
                         const struct ncref_segment *segment, uint8_t *states,
                         struct ncref_error *err)
{
    int axis = old->adds_axis ? -1 : old->axis;
    uint64_t steps = axis >= 0 ? segment->shape[axis] : 1;
    uint64_t chunk = axis >= 0 ? segment->chunk[axis] : 1;
    walk->rows = ncref_ceil_div(steps, chunk);
    walk->inner = 1;
    for (int later = axis + 1; later < old->var->rank; later++)
        walk->inner *= ncref_ceil_div(segment->shape[later], segment->chunk[later]);
    walk->row_states = calloc(walk->rows + 1, 1);
    if (!walk->row_states)
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_index_each_ref_after(
        segment->index, walk->trusts_records ? segment->index->counted_count : 0, note_ref, walk,
        err);
    states += axis == old->var->segment_axis ? segment->start : 0;
    for (uint64_t step = 0; step < steps; step++)
        states[step] = (uint8_t)ncref_max(states[step], walk->row_states[step / chunk]);
    free(walk->row_states);
    return status;
}

/* The records say all that the references would if they give each step to one kind of file. */
static int check_records(struct walk *walk, const struct ncref_join_inputs *inputs,
                         const struct ncref_input_var *old, struct ncref_error *err)
{
    const struct ncref_chunk_index *first = old->var->segments->index;
    walk->trusts_records = old->axis >= 0 && walk->set->key && first && first->counted_count > 0;
    if (!walk->trusts_records)
        return NC_NOERR;
    struct ncref_step_origin *origins;
    int status = ncref_changes_read_origins(walk->changes, inputs, old->var, &origins, err);
    for (uint64_t step = 0; status == NC_NOERR && step < walk->set->step_count; step++)
        walk->trusts_records &=
            !origins[step].is_store &&
            origins[step].is_current + origins[step].is_outdated + origins[step].is_gap == 1;
    free(origins);
    return status;
}

static int trace_var(struct ncref_changes *changes, struct walk *walk,
                     const struct ncref_join_inputs *inputs, const struct ncref_input_var *old,
                     struct ncref_error *err)
{
    uint64_t steps = old->axis >= 0 ? old->input->step_count : 0;
    uint8_t *states = changes->states[changes->var_count++] = calloc(steps + 1, 1);
    if (!states)
        return NCREF_FAIL_MEMORY(err);
    if (old->var->segment_count > 0)
        NCREF_TRY(check_records(walk, inputs, old, err));
    for (size_t i = 0; !old->is_dropped && i < old->var->segment_count; i++)
        if (old->var->segments[i].index)
            NCREF_TRY(trace_segment(walk, old, &old->var->segments[i], states, err));
    return NC_NOERR;
}

/* The records and the references of one variable, which are brought to agree about its stores. */
struct store_match {
    struct ncref_changes *changes;
    uint8_t *states;
    bool has_failed;
};

/* A store that has moved or is gone shows only in that all its targets have changed. One that is
 * named again has changed as a whole, also where it refers to other files. */
static void match_store(void *context, const struct ncref_file_steps *store)
{
    struct store_match *match = context;
    struct ncref_changes *changes = match->changes;
    if (!ncref_id_is_store(store->id))
        return;
    uint8_t *states = match->states + store->first;
    if (ncref_map_get(&changes->ids, store->id)) {
        for (uint64_t i = 0; i < store->count; i++)
            states[i] = states[i] == NCREF_STEP_CURRENT ? NCREF_STEP_OUTDATED : states[i];
    } else if ((changes->unrecorded_count > 0 || changes->has_pruned) &&
               memchr(states, NCREF_STEP_OUTDATED, store->count) &&
               !memchr(states, NCREF_STEP_CURRENT, store->count)) {
        struct ncref_error unused;
        match->has_failed |=
            ncref_map_put(&changes->ids, store->id, changes->sources, &unused) != NC_NOERR;
        changes->unrecorded_count -= changes->unrecorded_count > 0;
    }
}

static int match_stores(struct ncref_changes *changes, const struct ncref_join_inputs *inputs,
                        struct ncref_error *err)
{
    const struct ncref_join_input *set = inputs->items;
    struct store_match match = {.changes = changes};
    for (size_t i = 0; i < changes->var_count && changes->stores.count > 0; i++) {
        match.states = changes->states[i];
        if (set->vars[i].axis >= 0)
            NCREF_TRY(ncref_steps_each_file(set, set->vars[i].var, inputs->dim_name, match_store,
                                            &match, err));
    }
    return match.has_failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

/* Adds what the references tell of a step. Without any, it may be that of an unrecorded store. */
static int settle_origin(struct ncref_changes *changes, const struct ncref_join_input *set,
                         uint64_t step, bool keeps_files, struct ncref_error *err)
{
    struct ncref_step_origin *origin = &changes->origins[step];
    bool is_known = origin->is_outdated || (origin->is_current && !origin->is_store);
    for (size_t i = 0; i < changes->var_count; i++) {
        uint8_t state = set->vars[i].axis >= 0 ? changes->states[i][step] : NCREF_STEP_EMPTY;
        origin->is_current |= state == NCREF_STEP_CURRENT;
        origin->is_outdated |= state == NCREF_STEP_OUTDATED;
        is_known |= state > NCREF_STEP_INLINED;
    }
    if (is_known || changes->unrecorded_count == 0)
        return NC_NOERR;
    origin->is_outdated = true;
    if (!keeps_files && !origin->is_store)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "%s does not tell which store gave each of its steps: scan all the sources "
                      "again without --append",
                      set->name);
}

static bool has_only_stores(const struct ncref_changes *changes, const struct ncref_join_input *set)
{
    bool is_so = changes->stores.count > 0;
    for (uint64_t step = 0; step < set->step_count; step++)
        is_so &= changes->origins[step].is_store && !changes->origins[step].is_file;
    const struct ncref_item *fixed;
    NCREF_JSON_EACH (fixed, set->dataset->join.origins)
        is_so &= ncref_id_is_store(fixed->text);
    return is_so;
}

int ncref_changes_trace(struct ncref_changes *changes, const struct ncref_join_inputs *inputs,
                        struct ncref_error *err)
{
    const struct ncref_join_input *set = inputs->items;
    changes->states = calloc(set->dataset->var_count + 1, sizeof *changes->states);
    struct walk walk = {.changes = changes, .set = set};
    int status = changes->states ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < set->dataset->var_count && status == NC_NOERR; i++)
        status = trace_var(changes, &walk, inputs, &set->vars[i], err);
    ncref_map_reset(&walk.locations, free);
    NCREF_TRY(status);
    NCREF_TRY(match_stores(changes, inputs, err));
    NCREF_TRY(ncref_changes_read_origins(changes, inputs, NULL, &changes->origins, err));
    changes->has_only_stores = has_only_stores(changes, set);
    bool keeps_files = ncref_changes_keep_files(changes);
    for (uint64_t step = 0; step < set->step_count; step++)
        NCREF_TRY(settle_origin(changes, set, step, keeps_files, err));
    return NC_NOERR;
}
