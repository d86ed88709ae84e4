/* Which target each part of a set's inlined chunks came from. */
#include "verify/verification.h"

#include "join/provenance/steps.h"
#include "model/names.h"

#include <stdlib.h>
#include <string.h>

/* The steps that one file gave to a join. */
struct run {
    uint64_t first;
    uint64_t count;
    struct ncref_checked_target *target; /* null if it is unknown, or of another share */
};

struct search {
    struct ncref_verification *verification;
    const struct ncref_item **lists; /* by the dimensions' ids, where files were joined along one */
    bool has_several;
    struct ncref_map files; /* from a file's id to its target */

    const struct ncref_var *var;   /* the last that was looked at, */
    const struct ncref_item *list; /* the set's record of its runs, */
    struct run *runs;              /* and those, sorted and without overlaps */
    size_t run_count;
    size_t run_capacity;
};

/* Null unless just one has that name or path. */
static const struct ncref_dim *only_dim_named(const struct ncref_dataset *dataset, const char *name)
{
    const struct ncref_dim *found = NULL;
    for (size_t i = 0; i < dataset->dim_count; i++) {
        if (!ncref_names_list(name, dataset->dims[i]->group->path, dataset->dims[i]->name))
            continue;
        if (found != NULL)
            return NULL;
        found = dataset->dims[i];
    }
    return found;
}

/* Files with equal fingerprints share an id, which then stands for neither. */
static int index_files(struct search *search, struct ncref_error *err)
{
    const struct ncref_verification *verification = search->verification;
    const struct ncref_map *all = &verification->references.by_name;
    for (size_t i = 0, own = 0; i < all->count; i++) {
        struct ncref_checked_target *target = &verification->targets[own];
        bool is_own = target->chunks == all->entries[i].value;
        own += is_own;
        const char *line = ncref_map_get(&verification->dataset->fingerprints, all->entries[i].key);
        if (!line)
            continue;
        struct ncref_file_id id = ncref_file_id_of(line);
        size_t known = search->files.count;
        struct ncref_map_entry *entry = ncref_map_add(&search->files, id.text, strlen(id.text));
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        entry->value = is_own && search->files.count > known ? target : NULL;
    }
    return NC_NOERR;
}

static int by_first_step(const void *a, const void *b)
{
    const struct run *left = a;
    const struct run *right = b;
    return NCREF_ORDER(left->first, right->first);
}

/* Where several files have a step, the set does not say whose value it took. */
static void drop_shared_runs(struct search *search)
{
    struct run *runs = search->runs;
    size_t kept = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < search->run_count; i++) {
        uint64_t own_end = runs[i].first + runs[i].count;
        if (runs[i].target != NULL && runs[i].first >= end &&
            (i + 1 == search->run_count || runs[i + 1].first >= own_end))
            runs[kept++] = runs[i];
        end = ncref_max(end, own_end);
    }
    search->run_count = kept;
}

static int find_runs(struct search *search, const struct ncref_var *var,
                     const struct ncref_dim *dim, struct ncref_error *err)
{
    const struct ncref_item *list = NULL;
    NCREF_TRY(ncref_steps_own_list(var, search->lists[dim->id]->name, &list, err));
    list = list != NULL ? list : search->lists[dim->id];
    search->var = var;
    if (list == search->list)
        return NC_NOERR;
    search->list = list;
    search->run_count = 0;
    const struct ncref_item *item = NULL;
    NCREF_JSON_EACH (item, list) {
        struct ncref_file_steps file;
        if (!ncref_file_steps_read(item, dim->length, &file))
            continue;
        struct run run = {.first = file.first, .count = file.count};
        if (!NCREF_RESERVE(search->runs, search->run_capacity, search->run_count + 1))
            return NCREF_FAIL_MEMORY(err);
        run.target = ncref_map_get(&search->files, file.id);
        search->runs[search->run_count++] = run;
    }
    if (search->run_count > 0)
        qsort(search->runs, search->run_count, sizeof *search->runs, by_first_step);
    drop_shared_runs(search);
    return NC_NOERR;
}

static int add_part(struct ncref_checked_target *target, struct ncref_var_chunk part,
                    struct ncref_error *err)
{
    if (!NCREF_RESERVE(target->parts, target->part_capacity, target->part_count + 1))
        return NCREF_FAIL_MEMORY(err);
    target->parts[target->part_count++] = part;
    return NC_NOERR;
}

/* Gives the chunk's steps to the files that they came from. */
static int split_chunk(struct search *search, struct ncref_var_chunk part, struct ncref_error *err)
{
    const struct ncref_verification *verification = search->verification;
    part.is_part = true;
    part.axis = NCREF_NO_AXIS;
    for (int axis = 0; axis < part.var->rank; axis++) {
        if (!search->lists[part.var->dims[axis]->id])
            continue;
        /* A part has steps along one axis. And a join may have moved a ragged array's indexes. */
        if (part.axis != NCREF_NO_AXIS ||
            (search->has_several && ncref_attrs_find(&part.var->attrs, "instance_dimension")))
            return NC_NOERR;
        part.axis = axis;
    }
    if (part.axis == NCREF_NO_AXIS)
        return !search->has_several && verification->references.by_name.count == 1 &&
                       verification->target_count == 1
                   ? add_part(verification->targets, part, err)
                   : NC_NOERR;
    if (part.var != search->var)
        NCREF_TRY(find_runs(search, part.var, part.var->dims[part.axis], err));
    struct ncref_var_box box;
    ncref_var_chunk_box(&part, &box);
    uint64_t first = box.start[part.axis];
    size_t low = 0;
    for (size_t high = search->run_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (search->runs[middle].first + search->runs[middle].count <= first)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < search->run_count && search->runs[low].first < first + box.count[part.axis];
         low++) {
        part.steps = (struct ncref_range){search->runs[low].first, search->runs[low].count};
        NCREF_TRY(add_part(search->runs[low].target, part, err));
    }
    return NC_NOERR;
}

int ncref_find_inlined_parts(struct ncref_verification *verification,
                             const struct ncref_map *array_vars, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = verification->dataset;
    const struct ncref_item *steps =
        ncref_json_is_object(dataset->join.steps) ? dataset->join.steps : NULL;
    struct search search = {.verification = verification,
                            .lists = calloc(dataset->dim_count + 1, sizeof(struct ncref_item *)),
                            .has_several = ncref_json_count(steps) > 1};
    if (!search.lists)
        return NCREF_FAIL_MEMORY(err);
    bool is_known = true; /* every joined dimension */
    const struct ncref_item *list;
    NCREF_JSON_EACH (list, steps) {
        const struct ncref_dim *dim = only_dim_named(dataset, list->name);
        is_known &= dim != NULL;
        if (dim)
            search.lists[dim->id] = list;
    }
    int status = steps ? index_files(&search, err) : NC_NOERR;
    const struct ncref_target_chunks *inlined = &verification->references.inlined;
    for (size_t i = 0; is_known && i < inlined->count && status == NC_NOERR; i++) {
        struct ncref_var_chunk *chunk = ncref_map_get(array_vars, inlined->items[i].index->name);
        /* netCDF-C has no variables for the members of a compound. */
        if (!chunk || chunk->next_member)
            continue;
        chunk->stored = &inlined->items[i];
        status = split_chunk(&search, *chunk, err);
    }
    ncref_map_reset(&search.files, NULL);
    free(search.lists);
    free(search.runs);
    return status;
}
