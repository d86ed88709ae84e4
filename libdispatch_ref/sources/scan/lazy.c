#include "sources/scan/lazy.h"

#include "model/build.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A deferred variable as its own scan found it. */
struct loaded {
    struct ncref_var var;
    struct ncref_dataset *dataset; /* owns its segments */
};

struct lazy_index {
    struct ncref_chunk_index index;
    struct ncref_place place;
    const struct ncref_chunk_index *listed; /* what the scan made */
    struct lazy_file *file;
    struct loaded *_Atomic loaded;
};

struct lazy_file {
    const struct ncref_dataset *dataset;
    struct ncref_identity version;
    struct ncref_block head;
    ncref_var_scanner *scan_var;
    size_t index_count;
    struct lazy_index indexes[]; /* for each variable */
};

/* What the data set's `places` is a list of. */
struct placed_var {
    uint64_t var;
    struct ncref_place place;
};

int ncref_lazy_put(const struct ncref_file_var *storage, struct ncref_place place,
                   struct ncref_scan *scan, struct ncref_error *err)
{
    struct ncref_layout *layout = NULL;
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(ncref_file_var_layout(storage, &layout, err));
    NCREF_TRY(ncref_var_add_array(scan->dataset, storage->var, layout,
                                  &(struct ncref_placement){.absent = &storage->absent}, &index,
                                  err));
    struct placed_var placed = {storage->var->index, place};
    ncref_buf_append(&scan->dataset->places, &placed, sizeof placed);
    return scan->dataset->places.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int locate(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    const struct lazy_index *lazy = (const struct lazy_index *)index;
    const struct ncref_place *place = &lazy->place;
    if (place->kind == NCREF_PLACE_RECORDS) {
        ref->kind = NCREF_REF_RANGE;
        ref->offset = place->offset + chunk * place->step;
        ref->length = place->length;
    } else {
        NCREF_TRY(place->kind == NCREF_PLACE_TREE
                      ? ncref_tree_locate(index->layout, place, chunk, page, ref, err)
                      : ncref_index_locate(lazy->listed, chunk, NULL, ref, err));
    }
    const struct ncref_block *head = &lazy->file->head;
    ref->target = lazy->file->dataset->location;
    if (ref->kind == NCREF_REF_RANGE && ref->offset < head->size &&
        ref->length <= head->size - ref->offset) {
        ref->kind = NCREF_REF_INLINE;
        ref->bytes = head->data + ref->offset;
    }
    return NC_NOERR;
}

static int parse_page(const struct ncref_chunk_index *index, uint64_t number, const uint8_t *bytes,
                      size_t size, struct ncref_block *page, struct ncref_error *err)
{
    return ncref_tree_parse_page(index->layout, number, bytes, size, page, err);
}

static struct ncref_input borrow_input(const struct lazy_file *file)
{
    return (struct ncref_input){.location = file->dataset->location,
                                .settings = file->dataset->settings,
                                .identity = file->version,
                                .pin = {true, file->version},
                                .head = file->head};
}

static void return_input(struct ncref_input *input)
{
    input->head = (struct ncref_block){0};
    ncref_input_reset(input);
}

/* This tells where chunks lie, for a comparison. It is not enough to make a set of. */
static int each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err)
{
    const struct lazy_index *lazy = (const struct lazy_index *)index;
    if (lazy->place.kind == NCREF_PLACE_LISTED)
        return ncref_index_each_ref(lazy->listed, visit, context, err);
    if (lazy->place.kind != NCREF_PLACE_TREE)
        return NCREF_FAIL(err, NC_EINTERNAL, "a lazy scan does not list the chunks of %s",
                          index->name);
    struct ncref_input input = borrow_input(lazy->file);
    int status = ncref_tree_each_ref(index->layout, &lazy->place, &input, visit, context, err);
    return_input(&input);
    return status;
}

static void free_loaded(struct loaded *loaded)
{
    if (loaded != NULL)
        ncref_dataset_free(loaded->dataset);
    free(loaded);
}

static int scan_deferred(const struct lazy_index *lazy, struct loaded *loaded,
                         struct ncref_error *err)
{
    struct ncref_input input = borrow_input(lazy->file);
    struct ncref_var *var = &loaded->var;
    int status = lazy->file->scan_var(&input, var, &lazy->place, &loaded->dataset, err);
    return_input(&input);
    NCREF_TRY(status);
    const struct ncref_var *found = loaded->dataset->var_count ? loaded->dataset->vars[0] : NULL;
    if (found == NULL || found->type != var->type || found->rank != var->rank ||
        memcmp(found->shape, var->shape, (size_t)var->rank * sizeof *var->shape) != 0)
        return NCREF_FAIL(err, NC_EHDFERR, "its two scans disagree; the file may be damaged");
    var->segments = found->segments;
    return NC_NOERR;
}

/* Threads that come at once each scan the variable, so that a fork never finds a lock held. */
static int load(const struct ncref_var **var, struct ncref_error *err)
{
    struct lazy_index *lazy = (struct lazy_index *)(*var)->segments->index;
    if (lazy->loaded == NULL) {
        struct loaded *made = calloc(1, sizeof *made);
        if (made == NULL)
            return NCREF_FAIL_MEMORY(err);
        made->var = **var;
        made->var.load = NULL;
        int status = scan_deferred(lazy, made, err);
        struct loaded *none = NULL;
        if (status != NC_NOERR || !atomic_compare_exchange_strong(&lazy->loaded, &none, made))
            free_loaded(made);
        if (status != NC_NOERR)
            ncref_error_prefix(err, "variable %s", lazy->index.name);
        NCREF_TRY(status);
    }
    *var = &lazy->loaded->var;
    return NC_NOERR;
}

static void free_file(void *pointer)
{
    struct lazy_file *file = pointer;
    for (size_t i = 0; i < file->index_count; i++)
        free_loaded(file->indexes[i].loaded);
    ncref_block_reset(&file->head);
    free(file);
}

int ncref_lazy_attach(struct ncref_dataset *dataset, struct ncref_input *input,
                      ncref_var_scanner *scan_var, struct ncref_error *err)
{
    static const struct ncref_index_ops ops = {
        .locate = locate, .parse_page = parse_page, .each_ref = each_ref};
    struct lazy_file *file = calloc(1, sizeof *file + dataset->var_count * sizeof *file->indexes);
    if (file == NULL)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_dataset_keep(dataset, file, free_file, err));
    file->dataset = dataset;
    file->scan_var = scan_var;
    file->head = input->head;
    input->head = (struct ncref_block){0};
    file->version = input->identity;
    dataset->version = &file->version;

    for (; file->index_count < dataset->var_count; file->index_count++) {
        struct lazy_index *lazy = &file->indexes[file->index_count];
        struct ncref_segment *segment = dataset->vars[file->index_count]->segments;
        lazy->file = file;
        lazy->listed = segment->index;
        lazy->index = *segment->index;
        lazy->index.ops = &ops;
        segment->index = &lazy->index;
    }
    const struct placed_var *placed = (const void *)dataset->places.data;
    for (size_t i = 0; i < dataset->places.size / sizeof *placed; i++) {
        if (placed[i].var >= dataset->var_count)
            return NCREF_FAIL(err, NC_EHDFERR, "its scan gave nonsense; the file may be damaged");
        file->indexes[placed[i].var].place = placed[i].place;
        if (placed[i].place.kind == NCREF_PLACE_DEFERRED)
            dataset->vars[placed[i].var]->load = load;
    }
    return NC_NOERR;
}
