#include "helpers/hdf5/fields.h"

#include "model/types.h"
#include "sources/scan/scan.h"

#include <stdlib.h>
#include <string.h>

#define MOST_NESTING 16

static int classify_integer(struct ncref_hdf5_field *field, hid_t type, struct ncref_error *err)
{
    size_t precision = H5Tget_precision(type);
    bool is_bits = H5Tget_class(type) == H5T_BITFIELD;
    bool is_signed = !is_bits && H5Tget_sign(type) == H5T_SGN_2;
    if (precision > 64)
        return NCREF_FAIL(err, NCREF_EUNFIT, "netCDF has no integers of %zu bits", precision);
    size_t size = 1;
    while (8 * size < precision)
        size *= 2;
    field->type = ncref_integer_type(size, is_signed);
    field->is_plain = field->stored_size == size && precision == 8 * size;
    return NC_NOERR;
}

static bool is_ieee(hid_t type, size_t size)
{
    size_t sign = 0;
    size_t exponent = 0;
    size_t exponent_bits = 0;
    size_t mantissa = 0;
    size_t mantissa_bits = 0;
    size_t wanted_bits = size == 2 ? 5 : (size == 4 ? 8 : 11);
    return (size == 2 || size == 4 || size == 8) &&
           H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits) >= 0 &&
           sign == 8 * size - 1 && exponent_bits == wanted_bits && mantissa == 0 &&
           mantissa_bits == sign - wanted_bits && exponent == mantissa_bits &&
           H5Tget_ebias(type) == ((size_t)1 << (wanted_bits - 1)) - 1 &&
           H5Tget_order(type) != H5T_ORDER_VAX;
}

static int classify_float(struct ncref_hdf5_field *field, hid_t type, struct ncref_error *err)
{
    if (field->stored_size > sizeof(double))
        return NCREF_FAIL(err, NCREF_EUNFIT, "netCDF has no floats of %zu bytes",
                          field->stored_size);
    field->type = field->stored_size > sizeof(float) ? NC_DOUBLE : NC_FLOAT;
    field->is_plain = is_ieee(type, field->stored_size);
    return NC_NOERR;
}

static int classify(struct ncref_hdf5_field *field, hid_t type, struct ncref_error *err)
{
    switch (H5Tget_class(type)) {
    case H5T_INTEGER:
    case H5T_BITFIELD:
        return classify_integer(field, type, err);
    case H5T_ENUM: {
        NCREF_SCOPED_ID base = H5Tget_super(type);
        return classify_integer(field, base, err);
    }
    case H5T_FLOAT:
        return classify_float(field, type, err);
    case H5T_STRING:
        field->is_variable_text = H5Tis_variable_str(type) > 0;
        field->is_plain = !field->is_variable_text;
        field->type = field->is_plain && field->stored_size == 1 ? NC_CHAR : NC_STRING;
        return NC_NOERR;
    case H5T_VLEN:
        return NCREF_FAIL(err, NCREF_EUNFIT, "a set cannot hold sequences of variable length");
    case H5T_REFERENCE:
        return NCREF_FAIL(err, NCREF_EUNFIT, "a set cannot hold HDF5 references");
    default:
        return NCREF_FAIL(err, NCREF_EUNFIT, "a set cannot hold its opaque type");
    }
}

static int add_atom(struct ncref_hdf5_fields *fields, hid_t type, struct ncref_error *err)
{
    if (!NCREF_RESERVE(fields->items, fields->capacity, fields->count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_hdf5_field *field = &fields->items[fields->count++];
    *field = (struct ncref_hdf5_field){.suffix = strdup(""), .count = 1};
    if (field->suffix == NULL)
        return NCREF_FAIL_MEMORY(err);
    field->stored_size = H5Tget_size(type);
    NCREF_TRY(classify(field, type, err));
    field->big_endian = ncref_type_is_number(field->type) && H5Tget_order(type) == H5T_ORDER_BE;
    NCREF_HDF5_TRY(H5Iinc_ref(type));
    field->stored = type;
    /* From 1.14 on, the native type of a half would be one too. */
    NCREF_HDF5_TRY(field->native = field->type == NC_FLOAT
                                       ? H5Tcopy(H5T_NATIVE_FLOAT)
                                       : H5Tget_native_type(type, H5T_DIR_ASCEND));
    field->native_size = H5Tget_size(field->native);
    if (ncref_type_is_number(field->type) && field->native_size != ncref_type_size(field->type))
        return NCREF_FAIL(err, NCREF_EUNFIT, "netCDF has no counterpart of its type");
    NCREF_HDF5_TRY(H5Iinc_ref(field->native));
    field->selector = field->native;
    return NC_NOERR;
}

static int wrap_in_array(struct ncref_hdf5_field *field, hid_t array, struct ncref_error *err)
{
    hsize_t shape[H5S_MAX_RANK];
    int rank = H5Tget_array_dims2(array, shape);
    NCREF_HDF5_TRY(rank);
    if (rank + field->rank > NCREF_MAX_RANK)
        return NCREF_FAIL(err, NCREF_EUNFIT, "its type has too many dimensions");
    memmove(field->shape + rank, field->shape, (size_t)field->rank * sizeof *field->shape);
    field->rank += rank;
    for (int axis = 0; axis < rank; axis++) {
        field->shape[axis] = shape[axis];
        field->count *= shape[axis];
    }
    /* The members of an array of compounds do not lie side by side. */
    field->is_plain &= field->suffix[0] == '\0';
    NCREF_SCOPED_ID inner = field->selector;
    NCREF_HDF5_TRY(field->selector = H5Tarray_create2(inner, (unsigned)rank, shape));
    return NC_NOERR;
}

static int wrap_in_compound(struct ncref_hdf5_field *field, hid_t compound, unsigned member,
                            struct ncref_error *err)
{
    field->offset += H5Tget_member_offset(compound, member);
    NCREF_SCOPED_ID inner = field->selector;
    NCREF_HDF5_TRY(field->selector = H5Tcreate(H5T_COMPOUND, H5Tget_size(inner)));
    char *name = H5Tget_member_name(compound, member);
    char *suffix = name != NULL ? ncref_format("_%s%s", name, field->suffix) : NULL;
    int status = suffix == NULL ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR && H5Tinsert(field->selector, name, 0, inner) < 0)
        status = ncref_hdf5_failure(err);
    (void)H5free_memory(name);
    free(field->suffix);
    field->suffix = suffix;
    return status;
}

static int add_fields(struct ncref_hdf5_fields *fields, hid_t type, int depth,
                      struct ncref_error *err)
{
    if (depth > MOST_NESTING)
        return NCREF_FAIL(err, NCREF_EUNFIT, "its type is nested too deeply");
    bool is_array = H5Tget_class(type) == H5T_ARRAY;
    if (!is_array && H5Tget_class(type) != H5T_COMPOUND)
        return add_atom(fields, type, err);
    int part_count = is_array ? 1 : H5Tget_nmembers(type);
    for (unsigned part = 0; (int)part < part_count; part++) {
        size_t first = fields->count;
        NCREF_SCOPED_ID inner = is_array ? H5Tget_super(type) : H5Tget_member_type(type, part);
        NCREF_HDF5_TRY(inner);
        NCREF_TRY(add_fields(fields, inner, depth + 1, err));
        for (size_t i = first; i < fields->count; i++)
            NCREF_TRY(is_array ? wrap_in_array(&fields->items[i], type, err)
                               : wrap_in_compound(&fields->items[i], type, part, err));
    }
    return NC_NOERR;
}

int ncref_hdf5_fields_of(hid_t type, struct ncref_hdf5_fields *fields, struct ncref_error *err)
{
    NCREF_TRY(add_fields(fields, type, 0, err));
    /* Beside a string of variable length, the library tells where members lie in memory, which is
     * not where they lie in the file. */
    bool has_pointers = false;
    for (size_t i = 0; i < fields->count; i++)
        has_pointers |= fields->items[i].is_variable_text;
    for (size_t i = 0; i < fields->count; i++)
        fields->items[i].is_plain &= !has_pointers;
    return NC_NOERR;
}

bool ncref_hdf5_is_atomic(hid_t type)
{
    H5T_class_t class = H5Tget_class(type);
    return class == H5T_INTEGER || class == H5T_STRING ||
           (class == H5T_FLOAT && H5Tget_size(type) >= sizeof(float));
}

void ncref_hdf5_fields_reset(struct ncref_hdf5_fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        struct ncref_hdf5_field *field = &fields->items[i];
        free(field->suffix);
        ncref_hdf5_close(&field->stored);
        ncref_hdf5_close(&field->native);
        ncref_hdf5_close(&field->selector);
    }
    free(fields->items);
    *fields = (struct ncref_hdf5_fields){0};
}

struct ncref_dtype ncref_hdf5_dtype(const struct ncref_hdf5_field *field, size_t size,
                                    bool big_endian)
{
    bool is_fixed_text = field->type == NC_STRING && !field->is_variable_text;
    struct ncref_dtype dtype = ncref_dtype_of(is_fixed_text ? NC_CHAR : field->type, big_endian);
    dtype.size = field->is_variable_text ? 0 : size;
    return dtype;
}

void ncref_hdf5_free_text(const struct ncref_hdf5_field *field, void *elements, size_t count)
{
    for (size_t i = 0; field->is_variable_text && i < count; i++)
        (void)H5free_memory(((char **)elements)[i]);
}
