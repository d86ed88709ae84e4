#include "join/provenance/fixed.h"

#include <stdio.h>
#include <string.h>

#define ALL_OTHERS "/"

struct ncref_file_id ncref_fixed_origin(const struct ncref_input_var *from)
{
    const struct ncref_dataset *dataset = from->input->dataset;
    struct ncref_file_id id = ncref_source_id(dataset);
    const char *recorded = ncref_json_member_text(dataset->join.origins, from->path);
    recorded = recorded ? recorded : ncref_json_member_text(dataset->join.origins, ALL_OTHERS);
    if (!*id.text && recorded)
        snprintf(id.text, sizeof id.text, "%s", recorded);
    return id;
}

/* Of inlined values it names the last file, which a rolling archive keeps longest. */
static bool put_origin(struct ncref_item *origins, const struct ncref_var_plan *plan)
{
    const struct ncref_joined_var *joined = plan->joined;
    bool is_referenced = plan->arrangement && plan->arrangement->has_targets;
    const struct ncref_input_var *from =
        is_referenced ? plan->ranges.items->from : joined->inputs[joined->count - 1];
    struct ncref_file_id id = ncref_fixed_origin(from);
    const struct ncref_map *outdated = from->input->rules.outdated_ids;
    if (outdated && ncref_map_get(outdated, id.text))
        id = (struct ncref_file_id){NCREF_ORIGIN_LOST};
    if (origins->first && strcmp(origins->first->text, id.text) == 0)
        return true;
    return ncref_json_put_string(origins, origins->first ? joined->path : ALL_OTHERS, id.text);
}

/* If the file that the set refers to changes, only the digest still tells what the others hold.
 * Inlined values speak for themselves. */
static bool put_digest(struct ncref_item *digests, const struct ncref_var_plan *plan)
{
    const char *digest =
        *plan->digest.text ? plan->digest.text : ncref_input_var_digest(plan->joined->inputs[0]);
    return !plan->arrangement || !digest ||
           ncref_json_put_string(digests, plan->joined->path, digest);
}

int ncref_fixed_record(const struct ncref_var_plans *plans, struct ncref_dataset *result,
                       struct ncref_error *err)
{
    struct ncref_item *digests = ncref_json_new_object();
    NCREF_TRY(ncref_dataset_keep_record(result, digests, &result->join.digests, err));
    struct ncref_item *origins = ncref_json_new_object();
    NCREF_TRY(ncref_dataset_keep_record(result, origins, &result->join.origins, err));
    for (const struct ncref_var_plan *plan = plans->items; plan < plans->items + plans->count;
         plan++)
        if (plan->joined->axis < 0 && !(put_digest(digests, plan) && put_origin(origins, plan)))
            return NCREF_FAIL_MEMORY(err);
    const struct ncref_item *first = origins->first;
    result->join.digests = digests->first ? digests : NULL;
    result->join.origins = first && (*first->text || first->next) ? origins : NULL;
    return NC_NOERR;
}
