#include "helpers/hdf5/layout.h"

#include "model/types.h"

#include <inttypes.h>
#include <string.h>

/* One field of a data set on its way to a variable. */
struct member {
    struct ncref_scan *scan;
    const struct ncref_hdf5_dataset *dataset;
    const struct ncref_hdf5_field *field;
    hid_t properties;
    struct ncref_file_var storage;
    struct ncref_buf native_hole;
    bool is_unfilled; /* the file gives no value to what was never written */
};

static bool is_compound(const struct ncref_hdf5_field *field)
{
    return field->suffix[0] != '\0';
}

static int list_contiguous(struct member *member, struct ncref_error *err)
{
    const struct ncref_hdf5_dataset *dataset = member->dataset;
    H5D_space_status_t allocation = H5D_SPACE_STATUS_ERROR;
    NCREF_HDF5_TRY(H5Dget_space_status(dataset->id, &allocation));
    struct ncref_file_chunk chunk = {.range.length = dataset->stored_size};
    for (int axis = 0; axis < dataset->rank; axis++) {
        member->storage.chunk[axis] = ncref_max(dataset->extent[axis], 1);
        if (!NCREF_MUL_FITS(chunk.range.length, dataset->extent[axis], &chunk.range.length))
            return NCREF_FAIL(err, NCREF_EUNFIT, "it is too large");
    }
    if (allocation == H5D_SPACE_STATUS_NOT_ALLOCATED || chunk.range.length == 0)
        return NC_NOERR;
    if (H5Dget_storage_size(dataset->id) < chunk.range.length)
        return NCREF_FAIL(err, NC_EHDFERR, "its storage is smaller than its shape");
    chunk.range.offset = H5Dget_offset(dataset->id);
    return ncref_file_var_add(&member->storage, chunk, err);
}

static int list_chunked(struct member *member, struct ncref_error *err)
{
    hsize_t chunk[H5S_MAX_RANK];
    if (H5Pget_chunk(member->properties, H5S_MAX_RANK, chunk) != member->dataset->rank)
        return ncref_hdf5_failure(err);
    for (int axis = 0; axis < member->dataset->rank; axis++)
        member->storage.chunk[axis] = ncref_max(chunk[axis], 1);
    return ncref_hdf5_list_chunks(member->dataset, member->properties, &member->storage, err);
}

/* Kerchunk's codec that keeps one field of each record. It need know only where the bytes lie. */
static void add_member_codec(const struct member *member)
{
    const struct ncref_hdf5_field *field = member->field;
    uint64_t size = field->count * field->stored_size;
    uint64_t rest = member->dataset->stored_size - field->offset - size;
    struct ncref_buf dtype = {0};
    if (field->offset > 0)
        ncref_buf_printf(&dtype, "|V%zu,", field->offset);
    ncref_buf_printf(&dtype, "|V%" PRIu64 ",", size);
    if (rest > 0)
        ncref_buf_printf(&dtype, "|V%" PRIu64 ",", rest);
    struct ncref_item *codec = ncref_json_new_object();
    ncref_json_push(member->storage.codecs, codec);
    ncref_json_put_string(codec, "id", "record_member");
    ncref_json_put_string(codec, "member", field->offset > 0 ? "f1" : "f0");
    ncref_json_put_string(codec, "dtype", dtype.data);
    ncref_buf_reset(&dtype);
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

/* A hole reads as HDF5's fill value. Past its own end a variable is missing. netCDF-C shows HDF5's
 * fill value there, or else the type's even if that is not the variable's _FillValue. */
static int find_fills(struct member *member, struct ncref_error *err)
{
    const struct ncref_hdf5_field *field = member->field;
    struct ncref_file_var *storage = &member->storage;
    H5D_fill_value_t kind = H5D_FILL_VALUE_ERROR;
    H5D_fill_time_t time = H5D_FILL_TIME_ERROR;
    NCREF_HDF5_TRY(H5Pfill_value_defined(member->properties, &kind));
    NCREF_HDF5_TRY(H5Pget_fill_time(member->properties, &time));
    size_t size = field->count * field->native_size;
    char *hole = ncref_buf_extend(&member->native_hole, size);
    if (hole == NULL)
        return NCREF_FAIL_MEMORY(err);
    memset(hole, 0, size);

    bool is_text = field->type == NC_STRING;
    union ncref_value fill = ncref_var_fill(storage->var);
    bool is_set = kind == H5D_FILL_VALUE_USER_DEFINED;
    member->is_unfilled = kind == H5D_FILL_VALUE_UNDEFINED || time == H5D_FILL_TIME_NEVER;
    if (is_set)
        NCREF_HDF5_TRY(H5Pget_fill_value(member->properties, field->selector, hole));
    else if (member->is_unfilled && !is_text)
        memcpy(hole, fill.bytes, field->native_size);
    if (is_text)
        storage->absent.text = hole;
    else
        memcpy(storage->absent.bytes, hole, field->native_size);
    NCREF_TRY(store_element(field, hole, &storage->hole, err));
    return store_element(field, is_set || is_text ? (void *)hole : fill.bytes, &storage->tail, err);
}

/* A member's chunks cannot be encoded again, and one fill value cannot stand for a whole array. */
static bool needs_library(const struct member *member)
{
    const struct ncref_file_var *storage = &member->storage;
    const struct ncref_buf *hole = &member->native_hole;
    size_t size = member->field->native_size;
    if (!member->is_unfilled && memcmp(hole->data, hole->data + size, hole->size - size) != 0)
        return true;
    if (!is_compound(member->field))
        return false;
    for (size_t i = 0; i < storage->chunk_count; i++)
        if (storage->chunks[i].skipped != 0)
            return true;
    return ncref_file_var_is_short(storage);
}

static int describe(struct member *member, struct ncref_error *err)
{
    const struct ncref_hdf5_field *field = member->field;
    struct ncref_file_var *storage = &member->storage;
    for (int axis = 0; axis < member->dataset->rank; axis++)
        storage->extent[axis] = member->dataset->extent[axis];
    storage->dtype = ncref_hdf5_dtype(field, field->stored_size, field->big_endian);
    storage->codecs = ncref_json_new_array();
    if (is_compound(field))
        add_member_codec(member);
    return find_fills(member, err);
}

/* NCREF_EUNKNOWN says why the member has to be inlined instead. */
static int put_references(struct member *member, struct ncref_error *err)
{
    const struct ncref_file_var *storage = &member->storage;
    H5D_layout_t layout = H5Pget_layout(member->properties);
    if (layout == H5D_VIRTUAL || H5Pget_external_count(member->properties) > 0)
        return NCREF_FAIL(err, NCREF_EUNFIT, "its values are virtual or lie in other files");
    if (layout == H5D_COMPACT || !member->field->is_plain)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "its values cannot be referenced");
    NCREF_TRY(describe(member, err));
    NCREF_TRY(layout == H5D_CHUNKED ? list_chunked(member, err) : list_contiguous(member, err));
    for (size_t i = 0; i < storage->chunk_count; i++)
        NCREF_TRY(ncref_input_require(member->scan->input, storage->chunks[i].range.offset,
                                      storage->chunks[i].range.length, err));
    NCREF_TRY(ncref_hdf5_add_codecs(member->properties, &member->storage, err));
    if (needs_library(member))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "its members cannot be referenced");
    return ncref_file_var_put(storage, member->scan, err);
}

int ncref_hdf5_put_dataset(struct ncref_scan *scan, const struct ncref_hdf5_dataset *dataset,
                           struct ncref_error *err)
{
    NCREF_SCOPED_ID properties = H5Dget_create_plist(dataset->id);
    NCREF_HDF5_TRY(properties);
    for (size_t i = 0; i < dataset->fields.count; i++) {
        struct ncref_var *var = scan->dataset->vars[dataset->first_var + i];
        struct member member = {.scan = scan,
                                .dataset = dataset,
                                .field = &dataset->fields.items[i],
                                .properties = properties};
        ncref_file_var_init(&member.storage, var);
        int status = put_references(&member, err);
        ncref_file_var_reset(&member.storage);
        ncref_buf_reset(&member.native_hole);
        if (status == NCREF_EUNKNOWN) {
            struct ncref_error reason = *err;
            status = ncref_hdf5_put_inline(scan, dataset, member.field, var, reason.text, err);
        }
        NCREF_TRY(status);
    }
    return NC_NOERR;
}
