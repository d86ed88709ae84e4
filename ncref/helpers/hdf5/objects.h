/* The groups and data sets of an HDF5 file, and the netCDF dimensions that they imply. */
#ifndef NCREF_HELPERS_HDF5_OBJECTS_H
#define NCREF_HELPERS_HDF5_OBJECTS_H

#include "helpers/hdf5/fields.h"
#include "sources/scan/lazy.h"

/* A dimension before it has its place among the others. */
struct ncref_hdf5_dim {
    const char *name; /* its scale's, or null for a phony one */
    struct ncref_group *group;
    int64_t id; /* as netCDF-C numbers it */
    uint64_t length;
    bool is_unlimited;
    struct ncref_dim *made; /* in the data set */
};

struct ncref_hdf5_dataset {
    char *name; /* netCDF's */
    struct ncref_group *group;
    hid_t id;
    hid_t space;
    int rank;
    hsize_t extent[H5S_MAX_RANK];
    hsize_t limit[H5S_MAX_RANK];
    struct ncref_hdf5_dim *dims[H5S_MAX_RANK];
    bool is_hidden; /* dropped, or only a dimension */
    bool is_only_dim;
    bool is_deferred; /* it is scanned for a read of the plain file, and not for a set */
    hobj_ref_t address;

    size_t stored_size; /* of one element of the whole type */
    struct ncref_hdf5_fields fields;
    size_t first_var; /* in the data set's `vars`, where each field has one */
};

struct ncref_hdf5_objects {
    struct ncref_scan *scan;
    struct ncref_hdf5_dataset *datasets; /* each group's together, and before those below it */
    struct ncref_hdf5_dim **dims;
    size_t dataset_count, dim_count;
    size_t dataset_capacity, dim_capacity;
    int64_t next_dim_id;
    struct ncref_map dim_index; /* see dimensions.c */
};

/* The scanner for netCDF-4 and plain HDF5. */
ncref_scanner ncref_hdf5_scan;
/* Scans one variable that a lazy scan has deferred, and found to have this shape. */
int ncref_hdf5_scan_deferred(struct ncref_scan *scan, const struct ncref_place *place,
                             const uint64_t *shape, struct ncref_error *err);

/* Adds the file's groups with their attributes to the scan's data set, and lists all else. */
int ncref_hdf5_walk(struct ncref_hdf5_objects *objects, hid_t file, struct ncref_error *err);
void ncref_hdf5_objects_reset(struct ncref_hdf5_objects *objects);

/* Sets the address, space, rank and extent of a data set that is open. */
int ncref_hdf5_measure(struct ncref_hdf5_dataset *dataset, struct ncref_error *err);

/* For the walk: makes a dimension of the data set if it is a scale. */
int ncref_hdf5_note_scale(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                          struct ncref_error *err);
/* After the walk: gives each axis of each data set its dimension, and adds those to the scan. */
int ncref_hdf5_make_dims(struct ncref_hdf5_objects *objects, struct ncref_error *err);

/* For the walk: fetches what it will read of a remote group's members, in a few round trips. */
int ncref_hdf5_prefetch_members(const struct ncref_scan *scan, hid_t group,
                                struct ncref_error *err);

#endif
