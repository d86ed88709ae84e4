#include "verify/inlined.h"

#include "join/origins.h"

#include <stdlib.h>
#include <string.h>

struct run {
    uint64_t first;
    uint64_t count;
    struct ncref_inlined_parts *parts; /* its file's, or null if that is unknown */
};

struct search {
    const struct ncref_dataset *dataset;
    const struct ncref_target_list *targets;
    struct ncref_inlined_parts *parts;
    struct ncref_map first_chunks;  /* from an array's name to the first of its inlined chunks */
    const struct ncref_dim *dim;    /* that the files were joined along, or null */
    const struct ncref_item *steps; /* the set's list of runs along it */
    struct ncref_map files;         /* from a file's id to the parts of its target */
    struct run *runs;               /* of the variable in hand, sorted and without overlaps */
    size_t run_count;
    size_t run_capacity;
};

static int index_arrays(struct search *search, struct ncref_error *err)
{
    const struct ncref_target_chunks *inlined = &search->targets->inlined;
    for (size_t i = inlined->count; i-- > 0;) {
        const char *name = inlined->items[i].index->name;
        struct ncref_map_entry *entry = ncref_map_add(&search->first_chunks, name, strlen(name));
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        entry->value = &inlined->items[i];
    }
    return NC_NOERR;
}

/* Null unless just one has that name. */
static const struct ncref_dim *only_dim_named(const struct ncref_dataset *dataset, const char *name)
{
    const struct ncref_dim *found = NULL;
    for (size_t i = 0; i < dataset->dim_count; i++) {
        if (strcmp(dataset->dims[i]->name, name) != 0)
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
    const struct ncref_map *targets = &search->targets->by_name;
    for (size_t i = 0; i < targets->count; i++) {
        const char *line = ncref_map_get(&search->dataset->fingerprints, targets->entries[i].key);
        if (!line)
            continue;
        struct ncref_file_id id = ncref_file_id_of(line);
        size_t known = search->files.count;
        struct ncref_map_entry *entry = ncref_map_add(&search->files, id.text, strlen(id.text));
        if (!entry)
            return NCREF_FAIL_MEMORY(err);
        entry->value = search->files.count > known ? &search->parts[i] : NULL;
    }
    return NC_NOERR;
}

static int by_first_step(const void *a, const void *b)
{
    const struct run *left = a;
    const struct run *right = b;
    return (left->first > right->first) - (left->first < right->first);
}

/* Where several files have a step, the set does not say whose value it took. */
static void drop_shared_runs(struct search *search)
{
    struct run *runs = search->runs;
    size_t kept = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < search->run_count; i++) {
        uint64_t own_end = runs[i].first + runs[i].count;
        if (runs[i].parts != NULL && runs[i].first >= end &&
            (i + 1 == search->run_count || runs[i + 1].first >= own_end))
            runs[kept++] = runs[i];
        end = ncref_max(end, own_end);
    }
    search->run_count = kept;
}

static int find_runs(struct search *search, const struct ncref_var *var, struct ncref_error *err)
{
    const struct ncref_item *list = NULL;
    NCREF_TRY(ncref_origins_own_runs(search->dataset->store, search->dim->name, var, &list, err));
    list = list != NULL ? list : search->steps;
    search->run_count = 0;
    const struct ncref_item *item = NULL;
    NCREF_JSON_EACH (item, list) {
        const char *id = NULL;
        struct run run = {0};
        if (!ncref_origins_read_run(item, search->dim->length, &id, &run.first, &run.count))
            continue;
        if (!NCREF_RESERVE(search->runs, search->run_capacity, search->run_count + 1))
            return NCREF_FAIL_MEMORY(err);
        run.parts = ncref_map_get(&search->files, id);
        search->runs[search->run_count++] = run;
    }
    if (search->run_count > 0)
        qsort(search->runs, search->run_count, sizeof *search->runs, by_first_step);
    drop_shared_runs(search);
    return NC_NOERR;
}

static int add_part(struct ncref_inlined_parts *parts, struct ncref_shown_chunk part,
                    struct ncref_error *err)
{
    if (!NCREF_RESERVE(parts->items, parts->capacity, parts->count + 1))
        return NCREF_FAIL_MEMORY(err);
    parts->items[parts->count++] = part;
    return NC_NOERR;
}

/* Gives the chunk's steps to the files that they came from. */
static int share_out(struct search *search, struct ncref_shown_chunk part, struct ncref_error *err)
{
    struct ncref_var_box box;
    ncref_shown_chunk_box(&part, &box);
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
        NCREF_TRY(add_part(search->runs[low].parts, part, err));
    }
    return NC_NOERR;
}

static int place_chunks(struct search *search, const struct ncref_var *var, struct ncref_error *err)
{
    const struct ncref_target_chunks *inlined = &search->targets->inlined;
    struct ncref_shown_chunk part = {.var = var, .is_part = true, .axis = NCREF_NO_AXIS};
    for (int axis = var->rank - 1; search->dim && axis >= 0; axis--)
        part.axis = var->dims[axis] == search->dim ? axis : part.axis;
    bool is_joined = part.axis != NCREF_NO_AXIS;
    if (!is_joined && search->targets->by_name.count != 1)
        return NC_NOERR;
    bool has_runs = false;
    for (size_t i = 0; i < var->segment_count; i++) {
        part.segment = &var->segments[i];
        const struct ncref_chunk_index *index = part.segment->index;
        if (!index || index->layout->unreadable)
            continue;
        part.stored = ncref_map_get(&search->first_chunks, index->name);
        if (!part.stored)
            continue;
        if (is_joined && !has_runs)
            NCREF_TRY(find_runs(search, var, err));
        has_runs = true;
        for (; part.stored < inlined->items + inlined->count && part.stored->index == index;
             part.stored++)
            NCREF_TRY(is_joined ? share_out(search, part, err)
                                : add_part(search->parts, part, err));
    }
    return NC_NOERR;
}

static int find_all(struct search *search, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = search->dataset;
    const struct ncref_item *steps = dataset->join.steps;
    if (ncref_json_is_object(steps) && steps->first) {
        search->steps = steps->first;
        search->dim = only_dim_named(dataset, steps->first->name);
        if (!search->dim || steps->first->next)
            return NC_NOERR;
        NCREF_TRY(index_files(search, err));
    }
    NCREF_TRY(index_arrays(search, err));
    for (size_t i = 0; i < dataset->var_count; i++)
        NCREF_TRY(place_chunks(search, dataset->vars[i], err));
    return NC_NOERR;
}

int ncref_inlined_parts_find(const struct ncref_dataset *dataset,
                             const struct ncref_target_list *targets,
                             struct ncref_inlined_parts *parts, struct ncref_error *err)
{
    struct search search = {.dataset = dataset, .targets = targets, .parts = parts};
    int status = find_all(&search, err);
    ncref_map_reset(&search.first_chunks, NULL);
    ncref_map_reset(&search.files, NULL);
    free(search.runs);
    return status;
}
