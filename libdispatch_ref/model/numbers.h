/* Numbers from JSON or text, before they have a netCDF type. */
#ifndef NCREF_MODEL_NUMBERS_H
#define NCREF_MODEL_NUMBERS_H

#include "model/dataset.h"

/* Starts zeroed. */
struct ncref_numbers {
    long double *values; /* holds every int64, uint64 and double exactly */
    size_t count;
    size_t capacity;
    bool has_reals; /* some are written with a point or an exponent */
    bool from_text;
    bool failed; /* memory ran out */
};

/* Appends a number or a flat list of them. With `reads_text`, also numbers in strings, as in "NaN"
 * and numpy's "[-2.  1.]". False if the item holds anything else. */
bool ncref_numbers_read(const struct ncref_item *item, bool reads_text,
                        struct ncref_numbers *numbers);
/* The same for such text alone. */
bool ncref_numbers_read_text(const char *text, struct ncref_numbers *numbers);
/* The same for xarray's form of a real _FillValue: a little-endian double in base64. */
bool ncref_numbers_read_base64(const struct ncref_item *item, struct ncref_numbers *numbers);
void ncref_numbers_reset(struct ncref_numbers *numbers);

/* One of an array of numbers, exactly. */
long double ncref_number_at(nc_type type, const void *values, size_t position);
/* Writes `value` as a numeric type, and says whether that holds it. With `may_round`, a real type
 * need only reach it. */
bool ncref_number_convert(long double value, nc_type type, bool may_round, void *converted);
/* Whether the type holds them all. */
bool ncref_numbers_fit(const struct ncref_numbers *numbers, nc_type type, bool may_round);
/* The first of int, int64, uint64 and double that suits them as they are written. */
nc_type ncref_numbers_type(const struct ncref_numbers *numbers);
/* Adds them as an attribute of a type that they fit. */
int ncref_numbers_put(const struct ncref_numbers *numbers, nc_type type, const char *name,
                      struct ncref_attrs *attrs, struct ncref_error *err);

#endif
