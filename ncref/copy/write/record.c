#include "copy/write/record.h"

#include "base/json_tree.h"
#include "copy/destination/keys.h"
#include "ranks/ranks.h"
#include "sources/zarr/written.h"

/* An array with more gaps gets no record, which would make its metadata slow to read. */
#define MOST_RUNS 4096

void ncref_record_share(const struct ncref_copy_plan *plan)
{
    for (size_t i = 0; i < plan->array_count; i++)
        ncref_ranks_unite((void *)plan->arrays[i].done, ncref_copy_done_bytes(&plan->arrays[i]));
}

static uint64_t end_of_run(const struct ncref_copy_array *array, uint64_t first, bool is_done)
{
    uint64_t count = ncref_copy_object_count(array);
    while (first < count && ncref_copy_is_done(array, first) == is_done)
        first++;
    return first;
}

/* *record stays null if there are too many runs. */
static int describe(const struct ncref_copy_array *array, struct ncref_item **record,
                    struct ncref_error *err)
{
    struct ncref_item *runs = ncref_json_new_array();
    size_t count = 0;
    for (uint64_t first, end = 0;
         (first = end_of_run(array, end, true)) < ncref_copy_object_count(array); count++) {
        if (count == MOST_RUNS) {
            ncref_json_free(runs);
            return NC_NOERR;
        }
        end = end_of_run(array, first, false);
        struct ncref_item *run =
            ncref_json_pushed(ncref_json_new_array(), ncref_json_new_uint64(first));
        runs = ncref_json_pushed(runs, ncref_json_pushed(run, ncref_json_new_uint64(end - first)));
    }
    *record = ncref_written_new_record(array->documents.metadata);
    if (count > 0)
        *record = ncref_json_with(*record, "except", runs);
    else
        ncref_json_free(runs);
    return *record ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Takes `record` over. */
static bool store(const struct ncref_copy_plan *plan, const struct ncref_copy_array *array,
                  struct ncref_item *record)
{
    if (plan->zarr_format == 2 || !array->group)
        return ncref_json_put(array->documents.attributes, NCREF_WRITTEN, record);
    struct ncref_item *records = ncref_json_member(array->group->attributes, NCREF_MEMBERS_WRITTEN);
    if (!records)
        records = ncref_json_put_object(array->group->attributes, NCREF_MEMBERS_WRITTEN);
    return ncref_json_put(records, ncref_key_leaf(array->documents.path), record);
}

int ncref_record_add(struct ncref_copy_plan *plan, struct ncref_error *err)
{
    for (size_t i = 0; i < plan->array_count; i++) {
        struct ncref_item *record = NULL;
        NCREF_TRY(describe(&plan->arrays[i], &record, err));
        if (record && !store(plan, &plan->arrays[i], record))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}
