/* Which steps of the set that is appended to still hold, and which lie in files that changed. */
#include "join/plan.h"

#include <stdlib.h>
#include <string.h>

struct survey {
    const struct ncref_plan *plan;
    const struct ncref_holding *holding;
    const struct ncref_segment *segment;
    uint64_t rows;  /* of chunks along the joined axis */
    uint64_t inner; /* chunks from one row to the next */
    uint8_t *row_tenure;
    struct ncref_map *targets; /* targets as written; a stale one has a value */
};

static int is_stale(const struct survey *survey, const struct ncref_ref *ref, bool *stale,
                    struct ncref_error *err)
{
    size_t known = survey->targets->count;
    struct ncref_map_entry *entry =
        ncref_map_add(survey->targets, ref->target, strlen(ref->target));
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    if (survey->targets->count > known) {
        char *location;
        NCREF_TRY(ncref_ref_location(survey->holding->input->dataset->store, ref, &location, err));
        if (ncref_map_find(survey->plan->stale, location, strlen(location)))
            entry->value = survey->targets;
        free(location);
    }
    *stale = entry->value != NULL;
    return NC_NOERR;
}

static int note_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                    struct ncref_error *err)
{
    struct survey *survey = context;
    bool stale = false;
    if (ref->kind != NCREF_REF_INLINE)
        NCREF_TRY(is_stale(survey, ref, &stale, err));
    uint8_t found = stale                           ? NCREF_STALE
                    : ref->kind == NCREF_REF_INLINE ? NCREF_INLINED
                                                    : NCREF_SOUND;
    uint8_t *tenure = &survey->row_tenure[chunk / survey->inner % survey->rows];
    *tenure = found > *tenure ? found : *tenure;
    return NC_NOERR;
}

static int survey_segment(struct survey *survey, struct ncref_error *err)
{
    const struct ncref_holding *holding = survey->holding;
    const struct ncref_segment *segment = survey->segment;
    int axis = holding->adds_axis ? -1 : holding->axis;
    uint64_t steps = axis >= 0 ? segment->shape[axis] : 1;
    uint64_t chunk = axis >= 0 ? segment->chunk[axis] : 1;
    survey->rows = ncref_ceil_div(steps, chunk);
    survey->inner = 1;
    for (int later = axis + 1; later < holding->var->rank; later++)
        survey->inner *= ncref_ceil_div(segment->shape[later], segment->chunk[later]);
    survey->row_tenure = calloc(survey->rows + 1, 1);
    if (!survey->row_tenure)
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_index_each_ref(&segment->node->index, note_ref, survey, err);
    uint8_t *tenure = holding->tenure + (axis == holding->var->segment_axis ? segment->start : 0);
    for (uint64_t step = 0; step < steps; step++)
        tenure[step] = (uint8_t)ncref_max(tenure[step], survey->row_tenure[step / chunk]);
    free(survey->row_tenure);
    return status;
}

/* Chunks that are inlined or absent name no file, so the set's records must. */
static int consult_origins(const struct ncref_plan *plan, struct ncref_holding *holding)
{
    uint64_t steps = holding->input->step_count;
    uint8_t *evidence = calloc(steps + 1, 1);
    if (!evidence)
        return NCREF_FAIL_MEMORY(plan->err);
    int status = ncref_origins_mark_holding(plan, holding, evidence);
    /* A step that another variable's file still has keeps its time and bounds. */
    bool outlives_file = ncref_holding_describes_steps(holding);
    for (uint64_t step = 0; step < steps; step++) {
        uint8_t *tenure = &holding->tenure[step];
        if (*tenure > NCREF_INLINED)
            continue;
        if (evidence[step] & NCREF_FROM_SOUND_FILE)
            *tenure = NCREF_SOUND;
        else if (evidence[step] & NCREF_FROM_STALE_FILE)
            *tenure = outlives_file ? NCREF_INLINED : NCREF_STALE;
        else if (evidence[step] & NCREF_FROM_NO_FILE)
            *tenure = NCREF_VACANT;
    }
    free(evidence);
    return status;
}

static int survey_holding(struct survey *survey, struct ncref_holding *holding,
                          struct ncref_error *err)
{
    holding->tenure = calloc(holding->axis >= 0 ? holding->input->step_count + 1 : 1, 1);
    if (!holding->tenure)
        return NCREF_FAIL_MEMORY(err);
    survey->holding = holding;
    for (size_t i = 0; i < holding->var->segment_count; i++) {
        survey->segment = &holding->var->segments[i];
        if (survey->segment->node)
            NCREF_TRY(survey_segment(survey, err));
    }
    static const uint8_t evidence[] = {
        [NCREF_SOUND] = NCREF_FROM_SOUND_FILE, [NCREF_STALE] = NCREF_FROM_STALE_FILE};
    for (uint64_t step = 0; holding->axis >= 0 && step < holding->input->step_count; step++)
        holding->input->evidence[step] |= evidence[holding->tenure[step]];
    return holding->axis >= 0 ? consult_origins(survey->plan, holding) : NC_NOERR;
}

int ncref_plan_tenure(struct ncref_plan *plan, struct ncref_input_set *base)
{
    base->evidence = calloc(base->step_count + 1, 1);
    if (!base->evidence)
        return NCREF_FAIL_MEMORY(plan->err);
    NCREF_TRY(ncref_origins_mark(plan, base));
    struct ncref_map targets = {0};
    struct survey survey = {.plan = plan, .targets = &targets};
    int status = NC_NOERR;
    for (size_t i = 0; i < base->dataset->var_count && status == NC_NOERR; i++)
        status = survey_holding(&survey, &base->holdings[i], plan->err);
    ncref_map_reset(&targets, NULL);
    return status;
}
