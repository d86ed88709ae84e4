#include "model/packing.h"

#include "model/types.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A number of an attribute as the packed numbers would hold it. */
static bool read_packed(const struct ncref_attr *attr, size_t position, nc_type declared,
                        const struct ncref_packing *packing, double *number)
{
    if (!ncref_attr_number(attr, position, number))
        return false;
    if (packing->type != declared && *number < 0)
        *number += ldexp(1, 8 * (int)ncref_type_size(declared));
    if (declared == NC_FLOAT)
        *number = (float)*number;
    return true;
}

static int read_missing(const struct ncref_attrs *attrs, nc_type type,
                        struct ncref_packing *packing, struct ncref_error *err)
{
    const struct ncref_attr *fill = ncref_attrs_find(attrs, "_FillValue");
    /* Without the attribute the default fill marks what was never written, except in bytes. */
    const struct ncref_attr usual = {.type = type,
                                     .length = ncref_type_size(type) > 1 && packing->type == type,
                                     .values = (void *)ncref_type_default_fill(type)};
    packing->missing_count = read_packed(fill ? fill : &usual, 0, type, packing, packing->missing);

    const struct ncref_attr *missing = ncref_attrs_find(attrs, "missing_value");
    double number;
    for (size_t i = 0; read_packed(missing, i, type, packing, &number); i++) {
        if (packing->missing_count == NCREF_MAX_MISSING)
            return NCREF_FAIL(err, NCREF_EBROKEN, "missing_value has more than %d values",
                              NCREF_MAX_MISSING - 1);
        packing->missing[packing->missing_count++] = number;
    }
    return NC_NOERR;
}

/* Limits of another type than packed integers are in physical units, and mask nothing here. */
static void read_limit(const struct ncref_attrs *attrs, const char *name, size_t position,
                       nc_type type, const struct ncref_packing *packing, double *limit)
{
    const struct ncref_attr *attr = ncref_attrs_find(attrs, name);
    bool is_scaled = packing->scale != 1 || packing->offset != 0;
    bool is_real = attr && (attr->type == NC_FLOAT || attr->type == NC_DOUBLE);
    if (attr && !(is_scaled && is_real && attr->type != type))
        read_packed(attr, position, type, packing, limit);
}

/* Before there was `_Unsigned`, a valid maximum above 127 said that bytes have no sign. */
static bool has_unsigned_range(const struct ncref_attrs *attrs)
{
    const struct ncref_attr *range = ncref_attrs_find(attrs, "valid_range");
    const struct ncref_attr *attr = range ? range : ncref_attrs_find(attrs, "valid_max");
    double low = 0;
    double high = 0;
    ncref_attr_number(range ? range : ncref_attrs_find(attrs, "valid_min"), 0, &low);
    return ncref_attr_number(attr, range != NULL, &high) && attr->type != NC_FLOAT &&
           attr->type != NC_DOUBLE && low >= 0 && high > INT8_MAX && high <= UINT8_MAX;
}

int ncref_packing_read(const struct ncref_attrs *attrs, nc_type type, struct ncref_packing *packing,
                       struct ncref_error *err)
{
    *packing = (struct ncref_packing){
        .type = type, .scale = 1, .valid_min = -INFINITY, .valid_max = INFINITY};
    const char *is_unsigned = ncref_attrs_text(attrs, "_Unsigned");
    if (is_unsigned ? strcasecmp(is_unsigned, "true") == 0 && type != NC_FLOAT && type != NC_DOUBLE
                    : type == NC_BYTE && has_unsigned_range(attrs))
        packing->type = ncref_integer_type(ncref_type_size(type), false);

    const struct ncref_attr *scale = ncref_attrs_find(attrs, "scale_factor");
    const struct ncref_attr *offset = ncref_attrs_find(attrs, "add_offset");
    if ((scale && !ncref_attr_number(scale, 0, &packing->scale)) ||
        (offset && !ncref_attr_number(offset, 0, &packing->offset)))
        return NCREF_FAIL(err, NCREF_EBROKEN, "scale_factor or add_offset is not a number");
    packing->in_float = (!scale || scale->type == NC_FLOAT) &&
                        (!offset || offset->type == NC_FLOAT) &&
                        (type == NC_FLOAT || ncref_type_size(type) <= 2);

    read_limit(attrs, "valid_min", 0, type, packing, &packing->valid_min);
    read_limit(attrs, "valid_max", 0, type, packing, &packing->valid_max);
    read_limit(attrs, "valid_range", 0, type, packing, &packing->valid_min);
    read_limit(attrs, "valid_range", 1, type, packing, &packing->valid_max);
    return read_missing(attrs, type, packing, err);
}

static bool masks_all_that(const struct ncref_packing *a, const struct ncref_packing *b)
{
    for (size_t i = 0; i < b->missing_count; i++) {
        bool is_masked = false;
        for (size_t j = 0; j < a->missing_count; j++)
            is_masked |=
                a->missing[j] == b->missing[i] || (isnan(a->missing[j]) && isnan(b->missing[i]));
        if (!is_masked)
            return false;
    }
    return true;
}

bool ncref_packing_equals(const struct ncref_packing *a, const struct ncref_packing *b)
{
    return a->type == b->type && a->scale == b->scale && a->offset == b->offset &&
           a->valid_min == b->valid_min && a->valid_max == b->valid_max && masks_all_that(a, b) &&
           masks_all_that(b, a);
}

#define UNPACK_BATCH 512

static void unpack_batch(const struct ncref_packing *packing, const double *restrict numbers,
                         size_t count, double fill, double *restrict values)
{
    double scale = packing->scale;
    double offset = packing->offset;
    if (scale == 1 && offset == 0)
        memcpy(values, numbers, count * sizeof *values);
    else if (packing->in_float)
        for (size_t i = 0; i < count; i++)
            values[i] = (float)numbers[i] * (float)scale + (float)offset;
    else
        for (size_t i = 0; i < count; i++)
            values[i] = numbers[i] * scale + offset;

    double low = packing->valid_min;
    double high = packing->valid_max;
    for (size_t i = 0; i < count; i++)
        values[i] = ((numbers[i] < low) | (numbers[i] > high)) ? fill : values[i];
    for (size_t m = 0; m < packing->missing_count; m++) {
        double missing = packing->missing[m];
        if (isnan(missing))
            for (size_t i = 0; i < count; i++)
                values[i] = isnan(numbers[i]) ? fill : values[i];
        else
            for (size_t i = 0; i < count; i++)
                values[i] = numbers[i] == missing ? fill : values[i];
    }
}

void ncref_unpack(const struct ncref_packing *packing, const void *numbers, size_t count,
                  nc_type type, double fill, void *values)
{
    ncref_converter *widen = ncref_converter_for(NC_DOUBLE, packing->type);
    ncref_converter *narrow = ncref_converter_for(type, NC_DOUBLE);
    double packed[UNPACK_BATCH];
    double unpacked[UNPACK_BATCH];
    for (size_t done = 0; done < count; done += UNPACK_BATCH) {
        size_t batch = ncref_min(count - done, UNPACK_BATCH);
        widen(packed, 1, (const char *)numbers + done * ncref_type_size(packing->type), 1, batch);
        unpack_batch(packing, packed, batch, fill, unpacked);
        narrow((char *)values + done * ncref_type_size(type), 1, unpacked, 1, batch);
    }
}

bool ncref_packing_masks(const struct ncref_packing *packing, const union ncref_value *value)
{
    double unpacked;
    ncref_unpack(packing, value, 1, NC_DOUBLE, NC_FILL_DOUBLE, &unpacked);
    return unpacked == NC_FILL_DOUBLE;
}
