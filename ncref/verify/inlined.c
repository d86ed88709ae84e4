#include "verify/inlined.h"

#include "join/origins.h"
#include "model/fingerprint.h"
#include "verify/box.h"

#include <stdlib.h>
#include <string.h>

struct run {
    uint64_t first;
    uint64_t count;
    struct ncref_inlined_parts *parts; /* its file's, or null if that is unknown */
};

struct search {
    struct ncref_inlined *inlined;
    const struct ncref_store *store;
    const struct ncref_node *node;  /* the array whose chunks are being listed */
    struct ncref_map first_chunks;  /* from an array's path to its first in `inlined->chunks` */
    const struct ncref_dim *dim;    /* that the files were joined along, or null */
    const struct ncref_item *steps; /* the set's list of runs along it */
    struct ncref_map files;         /* from a file's id to the parts of its target */
    struct run *runs;               /* of the variable in hand, sorted and without overlaps */
    size_t run_count;
    size_t run_capacity;
};

static int add_chunk(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    struct search *search = context;
    struct ncref_inlined *inlined = search->inlined;
    if (ref->kind != NCREF_REF_INLINE)
        return NC_NOERR;
    if (!NCREF_RESERVE(inlined->chunks, inlined->capacity, inlined->count + 1))
        return NCREF_FAIL_MEMORY(err);
    inlined->chunks[inlined->count++] =
        (struct ncref_target_use){.node = search->node, .chunk = chunk};
    return NC_NOERR;
}

static int list_chunks(struct search *search, struct ncref_error *err)
{
    const struct ncref_store *store = search->store;
    struct ncref_inlined *inlined = search->inlined;
    for (size_t i = 0; i < store->nodes.count; i++) {
        search->node = ncref_store_node_at(store, i);
        /* References that cannot be listed have been reported. */
        if (search->node->array != NULL &&
            store->form->each_ref(store, search->node, add_chunk, search, err) == NC_ENOMEM)
            return NC_ENOMEM;
    }
    for (size_t i = inlined->count; i-- > 0;) {
        const char *path = inlined->chunks[i].node->path;
        struct ncref_map_entry *entry = ncref_map_add(&search->first_chunks, path, strlen(path));
        if (entry == NULL)
            return NCREF_FAIL_MEMORY(err);
        entry->value = &inlined->chunks[i];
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
static int index_files(struct search *search, const struct ncref_map *targets,
                       struct ncref_error *err)
{
    struct ncref_map lines = {0};
    int status = ncref_fingerprints_index(search->store, &lines, err);
    for (size_t i = 0; status == NC_NOERR && i < targets->count; i++) {
        const char *line = ncref_map_get(&lines, targets->entries[i].key);
        if (line == NULL)
            continue;
        struct ncref_file_id id = ncref_file_id_of(line);
        size_t known = search->files.count;
        struct ncref_map_entry *entry = ncref_map_add(&search->files, id.text, strlen(id.text));
        if (entry == NULL)
            status = NCREF_FAIL_MEMORY(err);
        else
            entry->value = search->files.count > known ? &search->inlined->parts[i] : NULL;
    }
    ncref_map_reset(&lines, NULL);
    return status;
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
    NCREF_TRY(ncref_origins_own_runs(search->store, search->dim->name, var, &list, err));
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

static int add_part(struct ncref_inlined_parts *parts, struct ncref_inlined_part part,
                    struct ncref_error *err)
{
    if (!NCREF_RESERVE(parts->items, parts->capacity, parts->count + 1))
        return NCREF_FAIL_MEMORY(err);
    parts->items[parts->count++] = part;
    return NC_NOERR;
}

/* Gives the chunk's steps to the files that they came from. */
static int share_out(struct search *search, struct ncref_inlined_part part, struct ncref_error *err)
{
    struct ncref_var_box box;
    ncref_var_box_of_chunk(part.var, part.segment, part.use->chunk, &box);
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
        part.first = search->runs[low].first;
        part.count = search->runs[low].count;
        NCREF_TRY(add_part(search->runs[low].parts, part, err));
    }
    return NC_NOERR;
}

static int place_chunks(struct search *search, const struct ncref_var *var, struct ncref_error *err)
{
    struct ncref_inlined *inlined = search->inlined;
    struct ncref_inlined_part part = {.var = var, .axis = NCREF_NO_AXIS};
    for (int axis = var->rank - 1; search->dim != NULL && axis >= 0; axis--)
        part.axis = var->dims[axis] == search->dim ? axis : part.axis;
    bool is_joined = part.axis != NCREF_NO_AXIS;
    bool has_runs = false;
    for (size_t i = 0; i < var->segment_count && (is_joined || inlined->target_count == 1); i++) {
        part.segment = &var->segments[i];
        const struct ncref_node *node = part.segment->node;
        if (node == NULL || node->array->unreadable != NULL)
            continue;
        part.use = ncref_map_get(&search->first_chunks, node->path);
        if (part.use == NULL)
            continue;
        if (is_joined && !has_runs)
            NCREF_TRY(find_runs(search, var, err));
        has_runs = true;
        for (; part.use < inlined->chunks + inlined->count && part.use->node == node; part.use++)
            NCREF_TRY(is_joined ? share_out(search, part, err)
                                : add_part(inlined->parts, part, err));
    }
    return NC_NOERR;
}

static int find_all(struct search *search, const struct ncref_dataset *dataset,
                    const struct ncref_map *targets, struct ncref_error *err)
{
    NCREF_TRY(list_chunks(search, err));
    const struct ncref_item *steps =
        ncref_json_member(ncref_store_node_at(search->store, 0)->attributes, NCREF_STEPS);
    if (ncref_json_is_object(steps) && steps->first != NULL) {
        search->steps = steps->first;
        search->dim = only_dim_named(dataset, steps->first->name);
        if (search->dim == NULL || steps->first->next != NULL)
            return NC_NOERR;
        NCREF_TRY(index_files(search, targets, err));
    }
    for (size_t i = 0; i < dataset->var_count; i++)
        NCREF_TRY(place_chunks(search, dataset->vars[i], err));
    return NC_NOERR;
}

int ncref_inlined_find(const struct ncref_dataset *dataset, const struct ncref_map *targets,
                       struct ncref_inlined *inlined, struct ncref_error *err)
{
    inlined->parts = calloc(targets->count + 1, sizeof *inlined->parts);
    if (inlined->parts == NULL)
        return NCREF_FAIL_MEMORY(err);
    inlined->target_count = targets->count;
    struct search search = {.inlined = inlined, .store = dataset->store};
    int status = find_all(&search, dataset, targets, err);
    ncref_map_reset(&search.first_chunks, NULL);
    ncref_map_reset(&search.files, NULL);
    free(search.runs);
    return status;
}

void ncref_inlined_reset(struct ncref_inlined *inlined)
{
    for (size_t i = 0; i < inlined->target_count; i++)
        free(inlined->parts[i].items);
    free(inlined->parts);
    free(inlined->chunks);
}
