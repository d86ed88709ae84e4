#include "helpers/hdf5/layout.h"

#include "model/types.h"
#include "sources/scan/members.h"

#include <string.h>

static bool is_compound(const struct ncref_hdf5_field *field)
{
    return field->suffix[0] != '\0';
}

static int list_contiguous(struct ncref_hdf5_var *var, struct ncref_error *err)
{
    const struct ncref_hdf5_dataset *dataset = var->dataset;
    H5D_space_status_t allocation = H5D_SPACE_STATUS_ERROR;
    NCREF_HDF5_TRY(H5Dget_space_status(dataset->id, &allocation));
    struct ncref_file_chunk chunk = {.range.length = dataset->stored_size};
    for (int axis = 0; axis < dataset->rank; axis++) {
        var->storage.chunk[axis] = ncref_max(dataset->extent[axis], 1);
        if (!NCREF_MUL_FITS(chunk.range.length, dataset->extent[axis], &chunk.range.length))
            return NCREF_FAIL(err, NCREF_EUNFIT, "it is too large");
    }
    if (allocation == H5D_SPACE_STATUS_NOT_ALLOCATED || chunk.range.length == 0)
        return NC_NOERR;
    if (H5Dget_storage_size(dataset->id) < chunk.range.length)
        return NCREF_FAIL(err, NC_EHDFERR, "its storage is smaller than its shape");
    chunk.range.offset = H5Dget_offset(dataset->id);
    return ncref_file_var_add(&var->storage, chunk, err);
}

/* Appends one element as the file stores it, given as it is in memory. */
static int store_element(const struct ncref_hdf5_field *field, const void *native,
                         struct ncref_buf *stored, struct ncref_error *err)
{
    ncref_buf_append(stored, native, field->native_size);
    if (stored->failed)
        return NCREF_FAIL_MEMORY(err);
    if (ncref_type_is_number(field->type))
        NCREF_HDF5_TRY(
            H5Tconvert(field->native, field->stored, 1, stored->data, NULL, H5P_DEFAULT));
    ncref_buf_truncate(stored, field->stored_size);
    return NC_NOERR;
}

/* What was never written reads as HDF5's fill value. Past its own end a variable is missing.
 * netCDF-C shows HDF5's fill value there, or else the type's even if that is not the variable's
 * _FillValue. */
static int find_fills(struct ncref_hdf5_var *var, struct ncref_error *err)
{
    const struct ncref_hdf5_field *field = var->field;
    struct ncref_file_var *storage = &var->storage;
    H5D_fill_value_t kind = H5D_FILL_VALUE_ERROR;
    H5D_fill_time_t time = H5D_FILL_TIME_ERROR;
    NCREF_HDF5_TRY(H5Pfill_value_defined(var->properties, &kind));
    NCREF_HDF5_TRY(H5Pget_fill_time(var->properties, &time));
    size_t size = field->count * field->native_size;
    char *file_fill = ncref_buf_extend(&var->native_fill, size);
    if (file_fill == NULL)
        return NCREF_FAIL_MEMORY(err);
    memset(file_fill, 0, size);

    bool is_text = field->type == NC_STRING;
    union ncref_value fill = ncref_var_fill(storage->var);
    bool is_set = kind == H5D_FILL_VALUE_USER_DEFINED;
    var->is_unfilled = kind == H5D_FILL_VALUE_UNDEFINED || time == H5D_FILL_TIME_NEVER;
    if (is_set)
        NCREF_HDF5_TRY(H5Pget_fill_value(var->properties, field->selector, file_fill));
    else if (var->is_unfilled && !is_text)
        memcpy(file_fill, fill.bytes, field->native_size);
    if (is_text)
        storage->absent.text = file_fill;
    else
        memcpy(storage->absent.bytes, file_fill, field->native_size);
    NCREF_TRY(store_element(field, file_fill, &storage->hole, err));
    return store_element(field, is_set || is_text ? (void *)file_fill : fill.bytes, &storage->tail,
                         err);
}

/* A member's chunks cannot be encoded again, and one fill value cannot stand for a whole array. */
static bool must_be_inlined(const struct ncref_hdf5_var *var)
{
    const struct ncref_file_var *storage = &var->storage;
    const struct ncref_buf *file_fill = &var->native_fill;
    size_t size = var->field->native_size;
    if (!var->is_unfilled &&
        memcmp(file_fill->data, file_fill->data + size, file_fill->size - size) != 0)
        return true;
    if (!is_compound(var->field))
        return false;
    for (size_t i = 0; i < storage->chunk_count; i++)
        if (storage->chunks[i].skipped != 0)
            return true;
    return ncref_file_var_is_short(storage);
}

/* NCREF_EUNKNOWN means that the read engine cannot find its chunks alone. It cannot encode a
 * member's chunk that skipped a filter, and does not know where a short variable ends. */
static int put_tree(struct ncref_hdf5_var *var, struct ncref_error *err)
{
    struct ncref_file_var *storage = &var->storage;
    double positions = 1;
    for (int axis = 0; axis < storage->var->rank; axis++)
        positions *= (double)ncref_ceil_div(storage->var->shape[axis], storage->chunk[axis]);
    struct ncref_place place = {.kind = NCREF_PLACE_TREE};
    NCREF_TRY(ncref_hdf5_add_codecs(var->properties, storage, err));
    if (is_compound(var->field) || ncref_file_var_is_short(storage) || must_be_inlined(var) ||
        positions >= (double)((uint64_t)1 << NCREF_TREE_CHUNK_BITS) ||
        H5Pget_nfilters(var->properties) > NCREF_TREE_MOST_CODECS ||
        !ncref_hdf5_find_tree(var->dataset->id, var->dataset->space, &place))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "its chunks have to be listed");
    return ncref_lazy_put(storage, place, var->scan, err);
}

/* Until its first read, a variable's layout only tells a program about its storage. */
static int defer(struct ncref_hdf5_var *var, size_t field, struct ncref_error *err)
{
    struct ncref_file_var *storage = &var->storage;
    struct ncref_place place = {
        .kind = NCREF_PLACE_DEFERRED, .offset = var->dataset->address, .field = field};
    int status = ncref_lazy_put(storage, place, var->scan, err);
    if (status != NCREF_EUNKNOWN)
        return status;
    ncref_json_free(storage->codecs);
    storage->codecs = NULL;
    storage->dtype = ncref_dtype_of(NC_CHAR, false);
    return ncref_lazy_put(storage, place, var->scan, err);
}

/* NCREF_EUNKNOWN says why the field has to be inlined instead. */
static int put_references(struct ncref_hdf5_var *var, struct ncref_error *err)
{
    const struct ncref_hdf5_field *field = var->field;
    struct ncref_file_var *storage = &var->storage;
    H5D_layout_t layout = H5Pget_layout(var->properties);
    if (layout == H5D_VIRTUAL || H5Pget_external_count(var->properties) > 0)
        return NCREF_FAIL(err, NCREF_EUNFIT, "its values are virtual or lie in other files");
    if (layout == H5D_COMPACT || !field->is_plain)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "its values cannot be referenced");

    for (int axis = 0; axis < var->dataset->rank; axis++)
        storage->extent[axis] = var->dataset->extent[axis];
    storage->dtype = ncref_hdf5_dtype(field, field->stored_size, field->big_endian);
    storage->codecs = ncref_json_new_array();
    if (is_compound(field))
        ncref_json_push(storage->codecs,
                        ncref_member_codec(field->offset, field->count * field->stored_size,
                                           var->dataset->stored_size));
    NCREF_TRY(find_fills(var, err));
    if (layout == H5D_CHUNKED && var->scan->options->is_lazy)
        return put_tree(var, err);
    NCREF_TRY(layout == H5D_CHUNKED ? ncref_hdf5_list_chunks(var, err) : list_contiguous(var, err));
    for (size_t i = 0; i < storage->chunk_count; i++)
        NCREF_TRY(ncref_input_require(var->scan->input, storage->chunks[i].range.offset,
                                      storage->chunks[i].range.length, err));
    NCREF_TRY(ncref_hdf5_add_codecs(var->properties, storage, err));
    if (must_be_inlined(var))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "its members cannot be referenced");
    return ncref_file_var_put(storage, var->scan, err);
}

/* Sets the shape of a chunk, and notes what netCDF-C would tell of the storage. */
static int describe_storage(struct ncref_hdf5_var *var, struct ncref_error *err)
{
    struct ncref_var *shown = var->storage.var;
    H5D_layout_t layout = H5Pget_layout(var->properties);
    hsize_t chunk[H5S_MAX_RANK];
    if (layout == H5D_CHUNKED &&
        H5Pget_chunk(var->properties, H5S_MAX_RANK, chunk) != var->dataset->rank)
        return ncref_hdf5_failure(err);
    for (int axis = 0; layout == H5D_CHUNKED && axis < var->dataset->rank; axis++)
        var->storage.chunk[axis] = ncref_max(chunk[axis], 1);
    if (!var->scan->options->is_lazy)
        return NC_NOERR;
    H5D_fill_value_t fill = H5D_FILL_VALUE_ERROR;
    NCREF_HDF5_TRY(H5Pfill_value_defined(var->properties, &fill));
    shown->has_no_fill = fill != H5D_FILL_VALUE_USER_DEFINED;
    shown->is_chunked = layout == H5D_CHUNKED;
    shown->is_compact = layout == H5D_COMPACT;
    return NC_NOERR;
}

int ncref_hdf5_put_field(struct ncref_scan *scan, const struct ncref_hdf5_dataset *dataset,
                         size_t field, struct ncref_var *shown, struct ncref_error *err)
{
    NCREF_SCOPED_ID properties = H5Dget_create_plist(dataset->id);
    NCREF_HDF5_TRY(properties);
    struct ncref_hdf5_var var = {.scan = scan,
                                 .dataset = dataset,
                                 .field = &dataset->fields.items[field],
                                 .properties = properties};
    ncref_file_var_init(&var.storage, shown);
    int status = describe_storage(&var, err);
    if (status == NC_NOERR)
        status = put_references(&var, err);
    /* Compact values came with the header. */
    bool can_wait = scan->options->is_lazy && (!shown->is_compact || var.field->is_variable_text);
    if (status == NCREF_EUNKNOWN)
        status = can_wait ? defer(&var, field, err) : ncref_hdf5_put_inline(&var, err);
    ncref_file_var_reset(&var.storage);
    ncref_buf_reset(&var.native_fill);
    return ncref_scan_keep_unfit(scan, shown, status, err);
}
