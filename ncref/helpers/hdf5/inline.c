/* What cannot be referenced is read through libhdf5, and held in the set. */
#include "base/grid.h"
#include "helpers/hdf5/layout.h"
#include "model/build.h"
#include "plugins/strings.h"

#include <stdlib.h>
#include <string.h>

#define MOST_INLINE_BYTES (256 * NCREF_MIB)

/* libhdf5 does not notice a chunk that is too short, and gives whatever follows it in memory. */
static int check_chunk_sizes(const struct ncref_hdf5_dataset *dataset, struct ncref_error *err)
{
    NCREF_SCOPED_ID properties = H5Dget_create_plist(dataset->id);
    NCREF_HDF5_TRY(properties);
    if (H5Pget_layout(properties) != H5D_CHUNKED || H5Pget_nfilters(properties) > 0)
        return NC_NOERR;
    NCREF_SCOPED_ID type = H5Dget_type(dataset->id);
    hsize_t chunk[H5S_MAX_RANK];
    hsize_t bytes = 0;
    NCREF_HDF5_TRY(H5Pget_chunk(properties, H5S_MAX_RANK, chunk));
    NCREF_HDF5_TRY(H5Dget_num_chunks(dataset->id, dataset->space, &bytes));
    for (int axis = 0; axis < dataset->rank; axis++)
        bytes *= chunk[axis];
    if (H5Dget_storage_size(dataset->id) < bytes * H5Tget_size(type))
        return NCREF_FAIL(err, NCREF_EBROKEN, "its chunks are too short, so the file is damaged");
    return NC_NOERR;
}

/* Reads the data set into the start of each of the variable's axes. */
static int read_elements(const struct ncref_hdf5_dataset *dataset,
                         const struct ncref_hdf5_field *field, const struct ncref_var *var,
                         void *elements, struct ncref_error *err)
{
    hssize_t points = H5Sget_simple_extent_npoints(dataset->space);
    if (points == 0)
        return NC_NOERR;
    NCREF_TRY(check_chunk_sizes(dataset, err));
    hsize_t shape[H5S_MAX_RANK];
    hsize_t start[H5S_MAX_RANK] = {0};
    for (int axis = 0; axis < dataset->rank; axis++)
        shape[axis] = var->shape[axis];
    NCREF_SCOPED_ID memory = H5Screate_simple(dataset->rank, shape, NULL);
    NCREF_HDF5_TRY(memory);
    if (H5Sget_simple_extent_npoints(memory) != points)
        NCREF_HDF5_TRY(
            H5Sselect_hyperslab(memory, H5S_SELECT_SET, start, NULL, dataset->extent, NULL));
    NCREF_HDF5_TRY(H5Dread(dataset->id, field->selector, memory, H5S_ALL, H5P_DEFAULT, elements));
    return NC_NOERR;
}

static int put_elements(struct ncref_scan *scan, const struct ncref_hdf5_field *field,
                        struct ncref_var *var, void *elements, size_t count,
                        struct ncref_error *err)
{
    struct ncref_dtype dtype =
        ncref_hdf5_dtype(field, field->native_size, BYTE_ORDER == BIG_ENDIAN);
    if (!field->is_variable_text)
        return ncref_var_put_elements(scan->dataset, var, dtype, elements, count * dtype.size, err);
    struct ncref_buf bytes = {0};
    ncref_strings_pack(elements, count, ncref_var_fill(var).text, &bytes);
    int status = bytes.failed ? NCREF_FAIL_MEMORY(err)
                              : ncref_var_put_elements(scan->dataset, var, dtype, bytes.data,
                                                       bytes.size, err);
    ncref_buf_reset(&bytes);
    return status;
}

int ncref_hdf5_put_inline(struct ncref_scan *scan, const struct ncref_hdf5_dataset *dataset,
                          const struct ncref_hdf5_field *field, struct ncref_var *var,
                          const char *reason, struct ncref_error *err)
{
    size_t size = ncref_volume(var->rank, var->shape, field->native_size);
    if (size > MOST_INLINE_BYTES || scan->options->only_locate)
        return NCREF_FAIL(err, NCREF_EUNFIT, "%s, and it is too large to inline (256 MiB)", reason);
    size_t count = size / field->native_size;
    uint8_t *elements = calloc(count + 1, field->native_size);
    if (elements == NULL)
        return NCREF_FAIL_MEMORY(err);
    union ncref_value fill = ncref_var_fill(var);
    for (size_t i = 0; var->type != NC_STRING && i < count; i++)
        memcpy(elements + i * field->native_size, fill.bytes, field->native_size);

    int status = read_elements(dataset, field, var, elements, err);
    if (status == NC_EHDFERR) {
        ncref_error_prefix(err, "%s", reason);
        status = NCREF_EUNFIT;
    }
    if (status == NC_NOERR)
        status = put_elements(scan, field, var, elements, count, err);
    ncref_hdf5_free_text(field, elements, count);
    free(elements);
    return status;
}
