/* A made-up form, which shows all that a source has to do.
 *
 * A file starts with "TOY" and three bytes: the numbers of rows, of columns, and of rows that are
 * stored. Those follow as big-endian shorts, the last row first. The other rows read as fill. */
#include "sources/source.h"

#include <stdlib.h>

#define MAGIC "TOY"

enum { ROWS_AT = 3, COLUMNS_AT, STORED_ROWS_AT, HEADER_BYTES };

/* A chunk is a row. */
struct toy_index {
    struct ncref_chunk_index index;
    struct ncref_layout *layout;
    const char *location;
    uint64_t stored_rows;
};

static int locate(const struct ncref_chunk_index *index, uint64_t row,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    (void)page, (void)err;
    const struct toy_index *toy = (const struct toy_index *)index;
    ncref_ref_reset(ref);
    if (row < toy->stored_rows) {
        ref->kind = NCREF_REF_RANGE;
        ref->target = toy->location;
        ref->length = toy->layout->chunk_elements * sizeof(int16_t);
        ref->offset = HEADER_BYTES + (toy->stored_rows - 1 - row) * ref->length;
    }
    return NC_NOERR;
}

static int each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err)
{
    struct ncref_ref ref = {0};
    for (uint64_t row = 0; row < ((const struct toy_index *)index)->stored_rows; row++) {
        NCREF_TRY(locate(index, row, NULL, &ref, err));
        NCREF_TRY(visit(context, row, &ref, err));
    }
    return NC_NOERR;
}

static void free_index(void *toy)
{
    ncref_layout_free(((struct toy_index *)toy)->layout);
    free(toy);
}

static int add_chunks(struct ncref_dataset *dataset, struct ncref_var *var, uint64_t stored_rows,
                      struct ncref_error *err)
{
    static const struct ncref_index_ops ops = {.locate = locate, .each_ref = each_ref};
    struct toy_index *toy = calloc(1, sizeof *toy);
    if (!toy)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_dataset_keep(dataset, toy, free_index, err));
    struct ncref_layout_spec spec = {.rank = 2,
                                     .shape = var->shape,
                                     .chunk = (uint64_t[]){1, var->shape[1]},
                                     .dtype = ncref_dtype_of(NC_SHORT, true)};
    NCREF_TRY(ncref_layout_new(&spec, &toy->layout, err));
    toy->index = (struct ncref_chunk_index){.ops = &ops, .name = var->name, .layout = toy->layout};
    toy->location = dataset->location;
    toy->stored_rows = stored_rows;
    NCREF_TRY(ncref_dataset_add_index(dataset, &toy->index, err));
    return ncref_var_add_stored(var, &toy->index, &(struct ncref_placement){0}, err);
}

static int describe(struct ncref_dataset *dataset, const struct ncref_probe *probe,
                    struct ncref_error *err)
{
    const uint8_t *header = (const uint8_t *)probe->start.start;
    if (probe->start.size < HEADER_BYTES || header[COLUMNS_AT] == 0 ||
        header[STORED_ROWS_AT] > header[ROWS_AT])
        return NCREF_FAIL(err, NCREF_EBROKEN, "the toy's header is damaged");
    struct ncref_group *root = dataset->groups[0];
    struct ncref_dim *dims[2];
    struct ncref_var *var;
    NCREF_TRY(
        ncref_dataset_set_source(dataset, probe->location, "toy", probe->options->settings, err));
    NCREF_TRY(ncref_dataset_add_dim(dataset, root, "row", header[ROWS_AT], false, &dims[0], err));
    NCREF_TRY(
        ncref_dataset_add_dim(dataset, root, "column", header[COLUMNS_AT], false, &dims[1], err));
    NCREF_TRY(ncref_dataset_add_var(dataset, root, "v", NC_SHORT, 2, dims, &var, err));
    NCREF_TRY(ncref_attrs_put(&var->attrs, "_FillValue", NC_SHORT, 1, &(short){-9}, err));
    return add_chunks(dataset, var, header[STORED_ROWS_AT], err);
}

static bool is_toy(const struct ncref_probe *probe)
{
    return ncref_probe_starts_with(probe, MAGIC);
}

static int open_toy(struct ncref_probe *probe, struct ncref_dataset **dataset,
                    struct ncref_error *err)
{
    struct ncref_dataset *made = NULL;
    NCREF_TRY(ncref_dataset_new(&made, err));
    int status = describe(made, probe, err);
    if (status == NC_NOERR)
        *dataset = made;
    else
        ncref_dataset_free(made);
    return status;
}

const struct ncref_source ncref_source_toy = {
    .suffixes = {".toy"},
    .sniff = is_toy,
    .open = open_toy,
};
