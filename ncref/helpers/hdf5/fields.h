/* An HDF5 type as netCDF's atomic types: one field, or one for each member of a compound. */
#ifndef NCREF_HELPERS_HDF5_FIELDS_H
#define NCREF_HELPERS_HDF5_FIELDS_H

#include "helpers/hdf5/library.h"
#include "model/dataset.h"

struct ncref_hdf5_field {
    char *suffix; /* "" or "_MEMBER" */
    nc_type type; /* NC_STRING also for text of a fixed size above 1 */
    bool is_variable_text;

    /* Where it lies in the whole type, and the shape that an array type gives it. */
    size_t offset;
    int rank;
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t count; /* of elements in that shape */

    hid_t stored; /* one element in the file */
    size_t stored_size;
    bool big_endian;
    bool is_plain; /* a Zarr dtype describes `stored` */

    hid_t native; /* one element in memory */
    size_t native_size;
    hid_t selector; /* the memory type that reads only this field out of the whole type */
};

/* Starts zeroed. */
struct ncref_hdf5_fields {
    struct ncref_hdf5_field *items;
    size_t count;
    size_t capacity;
};

/* NCREF_EUNFIT if the type, or a part of it, has no counterpart. */
int ncref_hdf5_fields_of(hid_t type, struct ncref_hdf5_fields *fields, struct ncref_error *err);
void ncref_hdf5_fields_reset(struct ncref_hdf5_fields *fields);

/* Whether netCDF-C shows the type as one of its own, and not as a user's or not at all. */
bool ncref_hdf5_is_atomic(hid_t type);

/* The field's elements in a given size and byte order. */
struct ncref_dtype ncref_hdf5_dtype(const struct ncref_hdf5_field *field, size_t size,
                                    bool big_endian);

/* Frees the strings that the library allocated among `count` elements of the field. */
void ncref_hdf5_free_text(const struct ncref_hdf5_field *field, void *elements, size_t count);

#endif
