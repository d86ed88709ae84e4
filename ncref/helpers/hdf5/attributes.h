/* HDF5 attributes as netCDF-C shows them. */
#ifndef NCREF_HELPERS_HDF5_ATTRIBUTES_H
#define NCREF_HELPERS_HDF5_ATTRIBUTES_H

#include "helpers/hdf5/fields.h"
#include "sources/scan/scan.h"

/* Reads those of a group, or with `field` those of that field of a data set. One that a set cannot
 * hold gets a line in the data set's notes, where `owner` names the object. */
int ncref_hdf5_read_attributes(struct ncref_scan *scan, hid_t object,
                               const struct ncref_hdf5_field *field, const char *owner,
                               struct ncref_attrs *attrs, struct ncref_error *err);

/* Adds flag_values and flag_meanings if the field is an enum. */
int ncref_hdf5_describe_enum(const struct ncref_hdf5_field *field, struct ncref_attrs *attrs,
                             struct ncref_error *err);

/* Reads an attribute of netCDF-4's bookkeeping, if it is there with exactly `count` values. */
bool ncref_hdf5_read_hidden(hid_t object, const char *name, hid_t type, size_t count, void *values);
/* Whether the object has a text attribute that starts so. */
bool ncref_hdf5_text_starts(hid_t object, const char *name, const char *start);

#endif
