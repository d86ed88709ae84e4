#include "join/provenance/steps.h"

#include <stdlib.h>
#include <string.h>

int ncref_steps_own_list(const struct ncref_var *var, const char *dim_name,
                         const struct ncref_item **list, struct ncref_error *err)
{
    const struct ncref_item *lists = ncref_json_member(var->group->dataset->join.owners, dim_name);
    char *path = ncref_var_path(var);
    if (!path)
        return NCREF_FAIL_MEMORY(err);
    *list = ncref_json_member(lists, path);
    if (ncref_json_is_string(*list))
        *list = ncref_json_member(lists, (*list)->text);
    free(path);
    return NC_NOERR;
}

bool ncref_file_steps_read(const struct ncref_item *item, uint64_t step_count,
                           struct ncref_file_steps *steps)
{
    steps->id = ncref_json_text(ncref_json_at(item, 0));
    return steps->id && ncref_json_to_uint64(ncref_json_at(item, 1), &steps->first) &&
           ncref_json_to_uint64(ncref_json_at(item, 2), &steps->count) &&
           steps->first <= step_count && steps->count <= step_count - steps->first;
}

struct ncref_item *ncref_file_steps_item(const char *id, uint64_t first, uint64_t count)
{
    struct ncref_item *item = ncref_json_pushed(ncref_json_new_array(), ncref_json_new_string(id));
    item = ncref_json_pushed(item, ncref_json_new_uint64(first));
    return ncref_json_pushed(item, ncref_json_new_uint64(count));
}

int ncref_steps_each_item(const struct ncref_join_input *input, const struct ncref_item *list,
                          const char *list_name, const char *dim_name,
                          ncref_file_steps_visitor *visit, void *context, struct ncref_error *err)
{
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, list) {
        struct ncref_file_steps steps;
        if (!ncref_file_steps_read(item, input->step_count, &steps))
            return NCREF_FAIL(err, NCREF_EBROKEN, "%s: %s does not fit %s", input->name, list_name,
                              dim_name);
        visit(context, &steps);
    }
    return NC_NOERR;
}

int ncref_steps_each_file(const struct ncref_join_input *input, const struct ncref_var *var,
                          const char *dim_name, ncref_file_steps_visitor *visit, void *context,
                          struct ncref_error *err)
{
    const struct ncref_dataset *dataset = input->dataset;
    struct ncref_file_id only = ncref_source_id(dataset);
    if (*only.text) {
        visit(context, &(struct ncref_file_steps){only.text, 0, input->step_count});
        return NC_NOERR;
    }
    if (!input->dim && input->step_count > 0 && dataset->fingerprints.count > 1) {
        for (size_t i = 0; i < dataset->fingerprints.count; i++) { /* a member of several files */
            struct ncref_file_id id = ncref_file_id_of(dataset->fingerprints.entries[i].value);
            visit(context, &(struct ncref_file_steps){id.text, 0, 1});
        }
        return NC_NOERR;
    }
    const struct ncref_item *own = NULL;
    if (var)
        NCREF_TRY(ncref_steps_own_list(var, dim_name, &own, err));
    const struct ncref_item *list = own ? own : ncref_json_member(dataset->join.steps, dim_name);
    return ncref_steps_each_item(input, list, own ? "_ncref_owners" : "_ncref_steps", dim_name,
                                 visit, context, err);
}

struct lister {
    const struct ncref_axis *axis;
    const struct ncref_join_input *input;
    /* For the steps of all inputs, whether the variable in hand took each. Null to list them all.
     */
    bool *is_taken;
    struct ncref_item *list; /* null once memory has run out */
};

static void add_item(struct lister *lister, const char *id, uint64_t first, uint64_t count)
{
    lister->list = ncref_json_pushed(lister->list, ncref_file_steps_item(id, first, count));
}

static uint64_t place_of(const struct lister *lister, uint64_t step)
{
    const struct ncref_join_input *input = lister->input;
    bool is_taken = !lister->is_taken || lister->is_taken[input->steps_before + step];
    return is_taken ? lister->axis->inputs[input->position].places[step] : NCREF_NOWHERE;
}

/* Lists where a file's steps lie in the result. */
static void list_file(void *context, const struct ncref_file_steps *file)
{
    struct lister *lister = context;
    const struct ncref_map *outdated = lister->input->rules.outdated_ids;
    if (outdated && ncref_map_get(outdated, file->id))
        return;
    for (uint64_t step = file->first, count, end = step + file->count; step < end; step += count) {
        uint64_t place = place_of(lister, step);
        count = 1;
        if (place == NCREF_NOWHERE)
            continue;
        while (step + count < end && place_of(lister, step + count) == place + count)
            count++;
        add_item(lister, file->id, place, count);
    }
}

static void take(struct lister *lister, const struct ncref_step_range *range)
{
    if (range->from)
        memset(lister->is_taken + range->from->input->steps_before + range->first, true,
               range->count);
    else
        add_item(lister, "", range->start, range->count);
}

/* Files whose values proved equal have a step together. */
static int list_var(struct lister *lister, const struct ncref_var_plan *plan,
                    struct ncref_error *err)
{
    for (size_t i = 0; i < plan->ranges.count; i++)
        take(lister, &plan->ranges.items[i]);
    for (size_t i = 0; i < plan->ranges.duplicate_count; i++) {
        take(lister, &plan->ranges.duplicates[i].first);
        take(lister, &plan->ranges.duplicates[i].second);
    }
    for (size_t i = 0; i < plan->joined->count; i++) {
        const struct ncref_join_input *input = lister->input = plan->joined->inputs[i]->input;
        NCREF_TRY(ncref_steps_each_file(input, plan->joined->inputs[i]->var, lister->axis->name,
                                        list_file, lister, err));
        memset(lister->is_taken + input->steps_before, false, input->step_count);
    }
    return NC_NOERR;
}

/* Whether the variable took all `placed` steps of the inputs, as it does in most archives. */
static bool takes_all(const struct ncref_var_plan *plan, uint64_t placed)
{
    for (size_t i = 0; i < plan->joined->count; i++)
        if (plan->joined->inputs[i]->input->dataset->join.owners)
            return false;
    for (size_t i = 0; i < plan->ranges.count; i++)
        placed -= plan->ranges.items[i].from ? plan->ranges.items[i].count : 0;
    return placed == 0;
}

/* Adds a variable's list to `lists`: as nothing if it is the set's, and as a path if another
 * variable has the same. Takes it over. False if memory ran out. */
static bool put_list(struct ncref_item *lists, const char *path, struct ncref_item *list,
                     const struct ncref_item *of_set)
{
    const struct ncref_item *same = ncref_json_equal(list, of_set) ? of_set : lists->first;
    while (same && same != of_set && !ncref_json_equal(list, same))
        same = same->next;
    if (!same)
        return ncref_json_put(lists, path, list);
    ncref_json_free(list);
    return same == of_set || ncref_json_put_string(lists, path, same->name);
}

static int record_own_lists(const struct ncref_axis *axis, const struct ncref_var_plans *plans,
                            struct ncref_dataset *result, struct ncref_error *err)
{
    struct ncref_item *record = ncref_json_pair(axis->name, ncref_json_new_object());
    NCREF_TRY(ncref_dataset_keep_record(result, record, &result->join.owners, err));
    uint64_t total = 0;
    uint64_t placed = 0;
    for (size_t i = 0; i < axis->count; i++)
        for (uint64_t step = 0; step < axis->inputs[i].count; step++, total++)
            placed += axis->inputs[i].places[step] != NCREF_NOWHERE;
    struct lister lister = {.axis = axis, .is_taken = calloc(total + 1, sizeof(bool))};
    int status = lister.is_taken ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < plans->count && status == NC_NOERR; i++) {
        const struct ncref_var_plan *plan = &plans->items[i];
        if (plan->joined->axis < 0 || takes_all(plan, placed))
            continue;
        lister.list = ncref_json_new_array();
        status = list_var(&lister, plan, err);
        if (!put_list(record->first, plan->joined->path, lister.list, result->join.steps->first))
            status = NCREF_FAIL_MEMORY(err);
    }
    free(lister.is_taken);
    result->join.owners = record->first->first ? record : NULL;
    return status;
}

static int copy_record(const struct ncref_item *record, struct ncref_dataset *result,
                       const struct ncref_item **copy, struct ncref_error *err)
{
    return record ? ncref_dataset_keep_record(result, ncref_json_copy(record), copy, err)
                  : NC_NOERR;
}

int ncref_steps_record(const struct ncref_axis *axis, const struct ncref_var_plans *plans,
                       struct ncref_dataset *result, struct ncref_error *err)
{
    if (!axis->name) { /* no step has moved */
        const struct ncref_join_records *old = &axis->ordered[0]->input->dataset->join;
        NCREF_TRY(copy_record(old->steps, result, &result->join.steps, err));
        NCREF_TRY(copy_record(old->overlaps, result, &result->join.overlaps, err));
        return copy_record(old->owners, result, &result->join.owners, err);
    }
    struct lister lister = {.axis = axis, .list = ncref_json_new_array()};
    int status = NC_NOERR;
    for (size_t i = 0; i < axis->count && status == NC_NOERR; i++) {
        lister.input = axis->ordered[i]->input;
        status = ncref_steps_each_file(lister.input, NULL, axis->name, list_file, &lister, err);
    }
    NCREF_TRY(ncref_dataset_keep_record(result, ncref_json_pair(axis->name, lister.list),
                                        &result->join.steps, err));
    return status == NC_NOERR ? record_own_lists(axis, plans, result, err) : status;
}

int ncref_steps_add_all(const struct ncref_dataset *part, struct ncref_dataset *result,
                        struct ncref_error *err)
{
    struct ncref_item *record = (struct ncref_item *)result->join.steps; /* not yet handed on */
    const struct ncref_item *list;
    const struct ncref_item *item;
    NCREF_JSON_EACH (list, part->join.steps) {
        struct ncref_item *own = ncref_json_member(record, list->name);
        if (!own && !(own = ncref_json_put_array(record, list->name)))
            return NCREF_FAIL_MEMORY(err);
        NCREF_JSON_EACH (item, list)
            if (!ncref_json_push(own, ncref_json_copy(item)))
                return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}
