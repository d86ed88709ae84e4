/* What cannot be referenced is read through libhdf5, and held in the set. */
#include "base/grid.h"
#include "base/strided.h"
#include "helpers/hdf5/layout.h"
#include "model/build.h"
#include "plugins/strings.h"

#include <stdlib.h>

#define MOST_INLINE_BYTES (256 * NCREF_MIB)

/* libhdf5 does not notice a chunk that is too short, and gives whatever follows it in memory. */
static int check_chunk_sizes(const struct ncref_hdf5_var *var, struct ncref_error *err)
{
    const struct ncref_hdf5_dataset *dataset = var->dataset;
    if (H5Pget_layout(var->properties) != H5D_CHUNKED || H5Pget_nfilters(var->properties) > 0)
        return NC_NOERR;
    hsize_t chunk[H5S_MAX_RANK];
    hsize_t bytes = 0;
    NCREF_HDF5_TRY(H5Pget_chunk(var->properties, H5S_MAX_RANK, chunk));
    NCREF_HDF5_TRY(H5Dget_num_chunks(dataset->id, dataset->space, &bytes));
    for (int axis = 0; axis < dataset->rank; axis++)
        bytes *= chunk[axis];
    if (H5Dget_storage_size(dataset->id) < bytes * dataset->stored_size)
        return NCREF_FAIL(err, NCREF_EBROKEN, "its chunks are too short, so the file is damaged");
    return NC_NOERR;
}

/* Reads the data set into the start of each of the variable's axes. */
static int read_elements(const struct ncref_hdf5_var *var, void *elements, struct ncref_error *err)
{
    const struct ncref_hdf5_dataset *dataset = var->dataset;
    hssize_t points = H5Sget_simple_extent_npoints(dataset->space);
    if (points == 0)
        return NC_NOERR;
    NCREF_TRY(check_chunk_sizes(var, err));
    hsize_t shape[H5S_MAX_RANK];
    hsize_t start[H5S_MAX_RANK] = {0};
    for (int axis = 0; axis < dataset->rank; axis++)
        shape[axis] = var->storage.var->shape[axis];
    NCREF_SCOPED_ID memory = H5Screate_simple(dataset->rank, shape, NULL);
    NCREF_HDF5_TRY(memory);
    if (H5Sget_simple_extent_npoints(memory) != points)
        NCREF_HDF5_TRY(
            H5Sselect_hyperslab(memory, H5S_SELECT_SET, start, NULL, dataset->extent, NULL));
    NCREF_HDF5_TRY(
        H5Dread(dataset->id, var->field->selector, memory, H5S_ALL, H5P_DEFAULT, elements));
    return NC_NOERR;
}

static int put_elements(const struct ncref_hdf5_var *var, void *elements, size_t count,
                        struct ncref_error *err)
{
    struct ncref_dtype dtype =
        ncref_hdf5_dtype(var->field, var->field->native_size, BYTE_ORDER == BIG_ENDIAN);
    size_t size = count * dtype.size;
    struct ncref_buf packed = {0};
    if (var->field->is_variable_text) {
        bool keeps_nulls = var->dataset->is_deferred &&
                           H5Sget_simple_extent_npoints(var->dataset->space) == (hssize_t)count;
        ncref_strings_pack(elements, count,
                           keeps_nulls ? ncref_null_string : ncref_var_fill(var->storage.var).text,
                           &packed);
        elements = packed.data;
        size = packed.size;
    }
    int status = packed.failed ? NCREF_FAIL_MEMORY(err)
                               : ncref_var_put_elements(var->scan->dataset, var->storage.var, dtype,
                                                        elements, size, err);
    ncref_buf_reset(&packed);
    return status;
}

int ncref_hdf5_put_inline(const struct ncref_hdf5_var *var, struct ncref_error *err)
{
    const struct ncref_error reason = *err;
    const struct ncref_hdf5_field *field = var->field;
    size_t size = ncref_volume(var->storage.var->rank, var->storage.var->shape, field->native_size);
    if (size > MOST_INLINE_BYTES || var->scan->options->only_locate)
        return NCREF_FAIL(err, NCREF_EUNFIT, "%s, and it is too large to inline (256 MiB)",
                          reason.text);
    size_t count = size / field->native_size;
    uint8_t *elements = calloc(count + 1, field->native_size);
    if (elements == NULL)
        return NCREF_FAIL_MEMORY(err);
    union ncref_value fill = ncref_var_fill(var->storage.var);
    if (field->type != NC_STRING)
        ncref_repeat(elements, count, fill.bytes, field->native_size);

    int status = read_elements(var, elements, err);
    if (status == NC_EHDFERR) {
        ncref_error_prefix(err, "%s", reason.text);
        status = NCREF_EUNFIT;
    }
    if (status == NC_NOERR)
        status = put_elements(var, elements, count, err);
    ncref_hdf5_free_text(field, elements, count);
    free(elements);
    return status;
}
