#include "write/puts/array.h"

#include "base/json_tree.h"
#include "model/types.h"

#include <stdlib.h>

#define ROW_OBJECTS 64

/* A sync writes the last chunk of every record variable again, and each takes memory meanwhile. So
 * small records are gathered into chunks of this size, which is less than a copy's. */
#define SMALL_RECORD_BYTES (4 * NCREF_KIB)
#define GATHERED_BYTES (64 * NCREF_KIB)

struct ncref_region ncref_put_array_extent(const struct ncref_put_array *array)
{
    struct ncref_region extent = {.rank = array->var->rank};
    for (int axis = 0; axis < extent.rank; axis++)
        extent.end[axis] = array->var->dims[axis]->length;
    return extent;
}

/* The first unlimited axis, or -1. */
static int record_axis(const struct ncref_var *var)
{
    for (int axis = 0; axis < var->rank; axis++)
        if (var->dims[axis]->is_unlimited)
            return axis;
    return -1;
}

static void gather_small_records(const struct ncref_var *var, const uint64_t *shape,
                                 uint64_t *chunk)
{
    int record = record_axis(var);
    uint64_t bytes = ncref_volume(var->rank, chunk, ncref_type_size(var->type));
    bool is_small_record = record >= 0 && chunk[record] == 1 && bytes < SMALL_RECORD_BYTES;
    for (int axis = 0; axis < var->rank; axis++)
        is_small_record &= axis == record || chunk[axis] >= shape[axis];
    if (is_small_record)
        chunk[record] = GATHERED_BYTES / bytes;
}

/* A plan cuts chunks and shards down to the array, so one that may grow is planned long enough. */
static int choose_storage(const struct ncref_put_array *array, struct ncref_plan_options *options,
                          bool is_final, struct ncref_plan_storage *storage,
                          struct ncref_error *err)
{
    const struct ncref_var *var = array->var;
    struct ncref_region extent = ncref_put_array_extent(array);
    uint64_t chunk[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < var->rank; axis++) {
        uint64_t whole = var->dims[axis]->is_unlimited ? 1 : extent.end[axis];
        chunk[axis] = ncref_max(array->is_chunked ? array->chunk[axis] : whole, 1);
    }
    gather_small_records(var, extent.end, chunk);
    for (int axis = 0; !is_final && axis < var->rank; axis++) {
        if (!var->dims[axis]->is_unlimited)
            continue;
        const struct ncref_axis_option *shard =
            ncref_axis_options_find(&options->shards, var->dims[axis]->name, axis, var->rank);
        uint64_t least = shard && shard->value != NCREF_WHOLE_AXIS ? shard->value : 0;
        extent.end[axis] = ncref_max(extent.end[axis], ncref_max(least, chunk[axis]));
    }
    return ncref_plan_storage(options, var, extent.end, chunk, array->has_filters, storage, err);
}

static int add_to_output(const struct ncref_put_array *array,
                         const struct ncref_plan_storage *storage, const union ncref_value *fill,
                         struct ncref_output *output, struct ncref_output_array **added,
                         struct ncref_error *err)
{
    struct ncref_region extent = ncref_put_array_extent(array);
    struct ncref_zarr_layout layout = {.zarr_format = 3,
                                       .shape = extent.end,
                                       .chunk = storage->chunk,
                                       .shard = storage->has_shards ? storage->shard : NULL,
                                       .codecs = storage->codecs,
                                       .absent = fill};
    struct ncref_documents documents = {0};
    int status = ncref_export_var(array->var, &layout, &documents, err);
    return ncref_output_add_array(output, &documents, status, false, added, err);
}

int ncref_put_array_fix(struct ncref_put_array *array, struct ncref_plan_options *options,
                        bool is_final, struct ncref_error *err)
{
    const struct ncref_var *var = array->var;
    array->fill = ncref_var_fill(var);
    if (var->type == NC_STRING && !(array->fill.text = strdup(array->fill.text)))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_output_array *added = NULL;
    int status = choose_storage(array, options, is_final, &array->storage, err);
    if (status == NC_NOERR)
        status = add_to_output(array, &array->storage, &array->fill, &array->owner, &added, err);
    if (status != NC_NOERR) {
        ncref_put_array_unfix(array);
        return status;
    }
    array->output = added;
    ncref_documents_reset(&added->documents);
    /* Readers may have been shown other chunks, so any object could change what they see. */
    bool shows_values = ncref_volume(var->rank, array->shown, 1) > 0;
    array->main_axis = 0;
    for (int axis = 0; axis < var->rank; axis++) {
        array->limit[axis] = var->dims[axis]->is_unlimited ? UINT64_MAX : var->dims[axis]->length;
        if (shows_values)
            array->shown[axis] = UINT64_MAX;
        if (added->object_grid[axis] > added->object_grid[array->main_axis])
            array->main_axis = axis;
    }
    if (record_axis(var) >= 0)
        array->main_axis = record_axis(var);
    return NC_NOERR;
}

void ncref_put_array_unfix(struct ncref_put_array *array)
{
    if (array->var->type == NC_STRING)
        free(array->fill.text);
    ncref_json_free(array->storage.codecs);
    ncref_output_reset(&array->owner);
    ncref_map_reset(&array->rows, free);
    array->fill = (union ncref_value){0};
    array->storage.codecs = NULL;
    array->owner = (struct ncref_output){0};
    array->output = NULL;
}

int ncref_put_array_describe(const struct ncref_put_array *array,
                             struct ncref_plan_options *options, bool is_final,
                             struct ncref_output *output, struct ncref_error *err)
{
    struct ncref_output_array *added = NULL;
    if (array->output)
        return add_to_output(array, &array->storage, &array->fill, output, &added, err);
    struct ncref_plan_storage storage = {0};
    union ncref_value fill = ncref_var_fill(array->var);
    NCREF_TRY(choose_storage(array, options, is_final, &storage, err));
    int status = add_to_output(array, &storage, &fill, output, &added, err);
    ncref_json_free(storage.codecs);
    return status;
}

struct ncref_put_row *ncref_put_array_row(struct ncref_put_array *array, const uint64_t *at,
                                          uint64_t *bit)
{
    size_t size = (size_t)array->var->rank * sizeof *at;
    uint64_t first[NCREF_MAX_RANK];
    first[0] = 0; /* for a scalar */
    memcpy(first, at, size);
    *bit = UINT64_C(1) << first[array->main_axis] % ROW_OBJECTS;
    first[array->main_axis] -= first[array->main_axis] % ROW_OBJECTS;
    return ncref_map_obtain(&array->rows, first, size, sizeof(struct ncref_put_row));
}

int ncref_put_array_each(const struct ncref_put_array *array,
                         int (*visit)(void *context, const uint64_t *at, struct ncref_error *err),
                         void *context, struct ncref_error *err)
{
    for (size_t i = 0; i < array->rows.count; i++) {
        const struct ncref_map_entry *entry = &array->rows.entries[i];
        const struct ncref_put_row *row = entry->value;
        uint64_t at[NCREF_MAX_RANK] = {0};
        memcpy(at, entry->key, entry->key_size);
        for (uint64_t bits = row ? row->exists : 0; bits != 0; bits >>= 1, at[array->main_axis]++)
            if (bits & 1)
                NCREF_TRY(visit(context, at, err));
    }
    return NC_NOERR;
}

char *ncref_put_array_key(const struct ncref_put_array *array, const char *path, const uint64_t *at)
{
    struct ncref_buf key = {0};
    ncref_buf_printf(&key, "%s/", path);
    ncref_object_key(array->output->stored, at, &key);
    if (key.failed)
        ncref_buf_reset(&key);
    return key.data;
}
