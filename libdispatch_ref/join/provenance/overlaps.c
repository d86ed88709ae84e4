#include "join/provenance/overlaps.h"

#include "model/fingerprint.h"

#include <stdlib.h>
#include <string.h>

static struct ncref_item *part_of(const struct ncref_dataset *set, const char *name)
{
    return ncref_json_member(ncref_json_at(set->join.overlaps, 0), name);
}

const struct ncref_item *ncref_overlaps_hidden(const struct ncref_dataset *set)
{
    return part_of(set, "hidden");
}

/* A set does not name a hidden file, since that may be gone or private. */
const char *ncref_overlaps_hidden_line(const struct ncref_dataset *set, const char *location)
{
    return ncref_json_member_text(ncref_overlaps_hidden(set), ncref_location_hash(location).text);
}

bool ncref_overlaps_is_due(const struct ncref_dataset *set, const char *id)
{
    return ncref_json_member(part_of(set, "due"), id) != NULL;
}

int ncref_overlaps_set_due(struct ncref_dataset *result, const char *id, struct ncref_error *err)
{
    return ncref_json_set(part_of(result, "due"), id, ncref_json_new_bool(true))
               ? NC_NOERR
               : NCREF_FAIL_MEMORY(err);
}

struct widener {
    ncref_file_steps_visitor *visit;
    void *context;
    uint64_t step_count;
};

static void widen(void *context, const struct ncref_file_steps *file)
{
    const struct widener *to = context;
    to->visit(to->context, &(struct ncref_file_steps){file->id, 0, to->step_count});
}

int ncref_overlaps_each_span(const struct ncref_join_input *input, const char *dim_name,
                             ncref_file_steps_visitor *visit, void *context,
                             struct ncref_error *err)
{
    const struct ncref_join_records *records = &input->dataset->join;
    const struct ncref_item *record = ncref_json_member(records->overlaps, dim_name);
    /* In a set without the record, any file may have lost any step. */
    if (!record && records->steps)
        return ncref_steps_each_file(input, NULL, dim_name, widen,
                                     &(struct widener){visit, context, input->step_count}, err);
    return ncref_steps_each_item(input, ncref_json_member(record, "spans"), "_ncref_overlaps",
                                 dim_name, visit, context, err);
}

struct recorder {
    const struct ncref_axis *axis;
    struct ncref_input_steps placed;     /* the keys of the result */
    const struct ncref_input_steps *own; /* of the input in hand */
    struct ncref_item *spans, *hidden, *due;
    struct ncref_map losers; /* the ids in `spans` */
    bool ok;                 /* memory has not run out */
};

static bool is_outdated(const struct recorder *recorder, const char *id)
{
    const struct ncref_map *outdated = recorder->own->input->rules.outdated_ids;
    return outdated && ncref_map_get(outdated, id);
}

static void add_span(struct recorder *recorder, const char *id, uint64_t first, uint64_t count)
{
    recorder->ok &= ncref_json_push(recorder->spans, ncref_file_steps_item(id, first, count)) &&
                    ncref_map_add(&recorder->losers, id, strlen(id));
}

/* Adds the shortest run of the result that encloses a run of the input. */
static void enclose(void *context, const struct ncref_file_steps *file)
{
    struct recorder *recorder = context;
    const struct ncref_input_steps *placed = &recorder->placed;
    long double tolerance = recorder->axis->tolerance;
    if (!*file->id || is_outdated(recorder, file->id))
        return;
    if (file->count == 0) {
        add_span(recorder, file->id, 0, 0);
        return;
    }
    const long double *keys = recorder->own->keys + file->first;
    uint64_t first = ncref_steps_search(placed, keys[0] - tolerance);
    first -= first > 0 && (first == placed->count || placed->keys[first] > keys[0] + tolerance);
    uint64_t last = ncref_steps_search(placed, keys[file->count - 1] - tolerance);
    add_span(recorder, file->id, first, ncref_min(last + 1, placed->count) - first);
}

static void enclose_if_cut(void *context, const struct ncref_file_steps *file)
{
    const uint64_t *places = ((struct recorder *)context)->own->places + file->first;
    bool is_cut = file->count == 0;
    for (uint64_t step = 0; step < file->count; step++)
        is_cut |= places[step] == NCREF_NOWHERE;
    if (is_cut)
        enclose(context, file);
}

static int record_input(struct recorder *recorder, struct ncref_error *err)
{
    const struct ncref_join_input *input = recorder->own->input;
    const char *dim_name = recorder->axis->name;
    const struct ncref_item *old = ncref_json_member(input->dataset->join.overlaps, dim_name);
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, ncref_json_member(old, "hidden"))
        if (item->name && item->text && !is_outdated(recorder, ncref_file_id_of(item->text).text))
            recorder->ok &= ncref_json_put_string(recorder->hidden, item->name, item->text) != NULL;
    NCREF_JSON_EACH (item, ncref_json_member(old, "due"))
        if (item->name && !is_outdated(recorder, item->name))
            recorder->ok &= ncref_json_set(recorder->due, item->name, ncref_json_new_bool(true));
    NCREF_TRY(ncref_overlaps_each_span(input, dim_name, enclose, recorder, err));
    return ncref_steps_each_file(input, NULL, dim_name, enclose_if_cut, recorder, err);
}

static const char *id_in(const struct ncref_item *item)
{
    return ncref_json_text(item->first);
}

struct usage {
    const struct ncref_dataset *result;
    struct ncref_map for_steps, for_fixed; /* the ids of the files that it takes those from */
};

static int note_target(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)chunk;
    struct usage *usage = context;
    const char *line = ref->kind == NCREF_REF_INLINE
                           ? NULL
                           : ncref_map_get(&usage->result->fingerprints, ref->target);
    return line ? ncref_map_put(&usage->for_fixed, ncref_file_id_of(line).text, usage, err)
                : NC_NOERR;
}

static int note_var(struct usage *usage, const struct ncref_var_plan *plan, const char *dim_name,
                    struct ncref_error *err)
{
    for (size_t i = 0; plan->joined->axis < 0 && i < plan->var->segment_count; i++)
        if (plan->var->segments[i].index)
            NCREF_TRY(ncref_index_each_ref(plan->var->segments[i].index, note_target, usage, err));
    if (plan->joined->axis < 0)
        return NC_NOERR;
    const struct ncref_item *own = NULL;
    NCREF_TRY(ncref_steps_own_list(plan->var, dim_name, &own, err));
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, own ? own : usage->result->join.steps->first)
        NCREF_TRY(ncref_map_put(&usage->for_steps, id_in(item), usage, err));
    return NC_NOERR;
}

/* Moves the files that nothing is taken from out of the result's steps and fingerprints. */
static int hide_files(struct recorder *recorder, const struct usage *usage,
                      struct ncref_dataset *result, struct ncref_error *err)
{
    struct ncref_item *steps = result->join.steps->first;
    for (struct ncref_item *item = steps->first, *next; item; item = next) {
        next = item->next;
        if (!ncref_map_get(&usage->for_steps, id_in(item)) && recorder->ok)
            recorder->ok = ncref_map_add(&recorder->losers, id_in(item), strlen(id_in(item))) &&
                           ncref_json_push(recorder->spans, ncref_json_take(steps, item));
    }
    struct ncref_map lines = result->fingerprints;
    result->fingerprints = (struct ncref_map){0};
    int status = NC_NOERR;
    for (size_t i = 0; i < lines.count && status == NC_NOERR; i++) {
        const struct ncref_map_entry *line = &lines.entries[i];
        struct ncref_file_id id = ncref_file_id_of(line->value);
        if (ncref_map_get(&usage->for_steps, id.text) ||
            ncref_map_get(&usage->for_fixed, id.text) ||
            !ncref_map_find(&recorder->losers, id.text, strlen(id.text)))
            status = ncref_dataset_put_fingerprint(result, line->key, line->value, err);
        else
            recorder->ok &= ncref_json_set(recorder->hidden, ncref_location_hash(line->key).text,
                                           ncref_json_new_string(line->value));
    }
    ncref_map_reset(&lines, free);
    return status;
}

static int fill_record(struct recorder *recorder, const struct ncref_var_plans *plans,
                       struct ncref_dataset *result, struct ncref_error *err)
{
    const struct ncref_axis *axis = recorder->axis;
    const struct ncref_input_steps *end = axis->inputs + axis->count;
    for (const struct ncref_input_steps *of = axis->inputs; of < end; of++)
        for (uint64_t step = 0; step < of->count; step++)
            if (of->places[step] != NCREF_NOWHERE)
                recorder->placed.keys[of->places[step]] = of->keys[step];
    for (recorder->own = axis->inputs; recorder->own < end; recorder->own++)
        if (recorder->own->input->dim || recorder->own->count > 0)
            NCREF_TRY(record_input(recorder, err));
    struct usage usage = {.result = result};
    int status = NC_NOERR;
    for (size_t i = 0; i < plans->count && status == NC_NOERR; i++)
        status = note_var(&usage, &plans->items[i], axis->name, err);
    if (status == NC_NOERR)
        status = hide_files(recorder, &usage, result, err);
    ncref_map_reset(&usage.for_steps, NULL);
    ncref_map_reset(&usage.for_fixed, NULL);
    return status;
}

int ncref_overlaps_record(const struct ncref_axis *axis, const struct ncref_var_plans *plans,
                          enum ncref_overlap overlap, struct ncref_dataset *result,
                          struct ncref_error *err)
{
    if (!axis->name)
        return NC_NOERR;
    bool is_needed = overlap != NCREF_OVERLAP_REFUSE;
    for (size_t i = 0; i < axis->count; i++) {
        const struct ncref_join_input *input = axis->inputs[i].input;
        is_needed |= ncref_json_member(input->dataset->join.overlaps, axis->name) ||
                     (input->dim && input->step_count == 0);
    }
    if (!is_needed || axis->length == 0)
        return NC_NOERR;
    struct ncref_item *record = ncref_json_pair(axis->name, ncref_json_new_object());
    NCREF_TRY(ncref_dataset_keep_record(result, record, &result->join.overlaps, err));
    struct recorder recorder = {.axis = axis, .placed.count = axis->length};
    recorder.placed.keys = calloc(axis->length, sizeof *recorder.placed.keys);
    recorder.spans = ncref_json_put_array(record->first, "spans");
    recorder.hidden = ncref_json_put_object(record->first, "hidden");
    recorder.due = ncref_json_put_object(record->first, "due");
    recorder.ok = recorder.placed.keys && recorder.spans && recorder.hidden && recorder.due;
    int status = recorder.ok ? fill_record(&recorder, plans, result, err) : NC_NOERR;
    free(recorder.placed.keys);
    ncref_map_reset(&recorder.losers, NULL);
    return recorder.ok ? status : NCREF_FAIL_MEMORY(err);
}
