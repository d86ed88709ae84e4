/* What stored elements mean: which netCDF type shows them, and how they become its values. */
#ifndef NCREF_MODEL_ELEMENTS_H
#define NCREF_MODEL_ELEMENTS_H

#include "model/dataset.h"
#include "model/packing.h"

#define NCREF_NOT_A_TIME INT64_MIN

/* How a segment's stored elements become its values. */
struct ncref_translation {
    const struct ncref_dtype *dtype; /* of the array, or of the member that the variable shows */
    size_t offset;                   /* of the member in an element */
    uint64_t repeat;                 /* values in an element, along the added dimensions */
    uint64_t skipped;                /* stored positions before the segment, along its axis */
    bool is_packed;
    struct ncref_packing packing;
    struct ncref_attrs packed_attrs; /* of the stored array, which `packing` was read from */
    union ncref_value stored_absent; /* before unpacking */
    double fill;                     /* what missing numbers are unpacked to */
};

/* The type that shows a dtype other than a struct. Raw bytes and unknown types give NC_UBYTE. */
nc_type ncref_dtype_shown_as(const struct ncref_dtype *dtype);

/* CF's unit for the values that a datetime or timedelta becomes, such as "seconds". */
const char *ncref_dtype_time_unit(const struct ncref_dtype *dtype);

/* Whether elements are already values of the type that shows them, apart from byte order. */
bool ncref_dtype_is_plain(const struct ncref_dtype *dtype);

/* Whether a reference set can point to such chunks, so that they read as they do here. Its codecs
 * may be ones that this build lacks. */
bool ncref_layout_can_be_referenced(const struct ncref_layout *layout);

/* Turns stored numbers into values of the type that shows them. A plain dtype may do so in place.
 */
int ncref_elements_to_numbers(const struct ncref_dtype *dtype, const void *elements, size_t count,
                              void *numbers, struct ncref_error *err);

/* Appends the UTF-8 text of one element of fixed size, without its padding, and a NUL. */
void ncref_element_to_text(const struct ncref_dtype *dtype, const uint8_t *element,
                           struct ncref_buf *text);

#endif
