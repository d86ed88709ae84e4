#include "nc_test/fuzz/exercise.h"

#include "nc_test/fuzz/target.h"
#include "open/open.h"
#include "read/reader.h"
#include "sources/zarr/store.h"

#include <string.h>

/* A chunk may rightly decode to gigabytes, which a fuzzer would take for a fault. */
#define MOST_CHUNK_BYTES NCREF_MIB
#define MOST_CHUNKS 64
#define MOST_VARS 16
#define MOST_VALUES 64

static bool is_small(const struct ncref_layout *array)
{
    uint64_t bytes;
    return NCREF_MUL_FITS(array->chunk_elements, ncref_max(array->dtype.size, 1), &bytes) &&
           bytes <= MOST_CHUNK_BYTES &&
           (!array->sharding || array->sharding->index_bytes <= MOST_CHUNK_BYTES);
}

static bool is_worth_reading(const struct ncref_var *var)
{
    for (size_t i = 0; i < var->segment_count; i++)
        if (var->segments[i].layout && !is_small(var->segments[i].layout))
            return false;
    for (int axis = 0; axis < var->rank; axis++)
        if (var->shape[axis] == 0)
            return false;
    return true;
}

static int read_corner(struct ncref_reader *reader, const struct ncref_var *var, bool is_last,
                       struct ncref_error *err)
{
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    size_t total = 1;
    for (int axis = var->rank; axis-- > 0;) {
        count[axis] = ncref_min(var->shape[axis], ncref_min(MOST_VALUES / total, 4));
        start[axis] = is_last ? var->shape[axis] - count[axis] : 0;
        total *= count[axis];
    }
    union ncref_value values[MOST_VALUES];
    struct ncref_slab slab = {.start = start, .count = count};
    NCREF_TRY(ncref_read(reader, var, &slab, var->type, values, err));
    for (size_t i = 0; var->type == NC_STRING && i < total; i++)
        free(values[i].text);
    return NC_NOERR;
}

static int check_order(void *next_chunk, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)ref;
    (void)err;
    fuzz_require(chunk >= *(uint64_t *)next_chunk);
    *(uint64_t *)next_chunk = chunk + 1;
    return NC_NOERR;
}

static void walk_refs(const struct ncref_store *store)
{
    for (size_t i = 0; i < ncref_min(store->nodes.count, MOST_VARS); i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        if (!node->array || node->array->chunk_count > MOST_CHUNKS || !is_small(node->array))
            continue;
        uint64_t next_chunk = 0;
        struct ncref_error unused;
        (void)ncref_index_each_ref(&node->index, check_order, &next_chunk, &unused);
        fuzz_require(next_chunk <= node->array->chunk_count);
    }
}

int fuzz_exercise_dataset(const char *location, struct ncref_error *err)
{
    struct ncref_dataset *dataset = NULL;
    struct ncref_open_options options = {.settings = fuzz_settings};
    NCREF_TRY(ncref_open(location, &options, &dataset, err));
    struct ncref_reader *reader = NULL;
    if (dataset->store)
        walk_refs(dataset->store);
    int status = dataset->var_count > 0 ? ncref_reader_new(dataset, &reader, err)
                                        : NCREF_FAIL(err, NC_ENOTVAR, "there are no variables");
    for (size_t i = 0; reader && i < ncref_min(dataset->var_count, MOST_VARS); i++) {
        const struct ncref_var *var = dataset->vars[i];
        for (int corner = 0; corner < 2 && is_worth_reading(var); corner++) {
            struct ncref_error failure;
            int read_status = read_corner(reader, var, corner == 1, &failure);
            if (read_status != NC_NOERR && read_status != NC_ERANGE) {
                status = read_status;
                *err = failure;
            }
        }
    }
    if (reader)
        ncref_reader_free(reader);
    ncref_dataset_free(dataset);
    return status;
}

int fuzz_exercise_array(struct ncref_slice input, fuzz_array_user *use, struct ncref_error *err)
{
    struct ncref_slice line = ncref_slice_take(&input, '\n');
    struct ncref_item *metadata = NULL;
    NCREF_TRY(ncref_json_parse(line.start, line.size, &metadata, err));
    struct ncref_layout *array = NULL;
    int status = ncref_array_parse(metadata, &array, err);
    if (status == NC_NOERR && array->unreadable)
        status = NCREF_FAIL(err, array->unreadable->code, "%s", array->unreadable->text);
    if (status == NC_NOERR && is_small(array))
        status = use(array, (const uint8_t *)input.start, input.size, err);
    ncref_layout_free(array);
    ncref_json_free(metadata);
    return status;
}

int fuzz_exercise_chunk(const struct ncref_layout *array, const uint8_t *bytes, size_t size,
                        struct ncref_error *err)
{
    struct ncref_block elements = {0};
    int status = ncref_pipeline_decode(array->pipeline, bytes, size, &elements, err);
    if (status == NC_NOERR && array->dtype.kind != NCREF_KIND_VLEN) {
        fuzz_require(elements.size == array->chunk_elements * array->dtype.size);
        uint8_t *unaligned = malloc(elements.size + 1);
        fuzz_require(unaligned && ncref_pipeline_decode_into(array->pipeline, bytes, size,
                                                             unaligned + 1, err) == NC_NOERR);
        fuzz_require(memcmp(unaligned + 1, elements.data, elements.size) == 0);
        free(unaligned);
    }
    ncref_block_reset(&elements);
    return status;
}
