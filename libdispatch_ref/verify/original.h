/* A target as netCDF-C reads it, and which of its variables each of its bytes belongs to. */
#ifndef NCREF_VERIFY_ORIGINAL_H
#define NCREF_VERIFY_ORIGINAL_H

#include "sources/scan/scan.h"
#include "verify/chunk.h"
#include "verify/netcdf_client.h"

/* Starts zeroed. */
struct ncref_original {
    const struct ncref_dataset *set; /* that refers to it */
    char *location;
    struct ncref_input input;
    struct ncref_request head; /* for its first bytes, which `input` owns */
    struct ncref_dataset *dataset;
    struct ncref_target_list targets;   /* itself alone */
    struct ncref_target_chunks *chunks; /* by offset; null if it has none */
    struct ncref_map vars;              /* by the names of their arrays */
    bool has_other_time_units;          /* than the set, in some variable */
};

/* The three steps, of which any thread may take the first two. The first fetches a small file
 * whole, and the last downloads the rest of a remote one. NC_ENOTNC means that netCDF-C does not
 * read it. */
int ncref_original_fetch_head(struct ncref_original *original, const struct ncref_dataset *set,
                              const struct ncref_ref *target, struct ncref_error *err);
int ncref_original_scan(struct ncref_original *original, struct ncref_hdf5_helpers *helpers,
                        struct ncref_error *err);
int ncref_original_open(struct ncref_original *original, struct ncref_netcdf *netcdf,
                        struct ncref_error *err);
void ncref_original_reset(struct ncref_original *original);

/* Finds what a range holds: a chunk, or whole rows of an uncompressed one. False if it is neither.
 */
bool ncref_original_find(const struct ncref_original *original, struct ncref_range range,
                         struct ncref_var_box *box);

/* The variable with the same path in another data set, or null. */
const struct ncref_var *ncref_find_namesake(const struct ncref_dataset *dataset,
                                            const struct ncref_var *var);
bool ncref_have_same_units(const struct ncref_var *a, const struct ncref_var *b);

#endif
