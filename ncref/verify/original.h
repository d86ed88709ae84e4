/* A target as netCDF-C reads it, and which of its variables each of its bytes belongs to. */
#ifndef NCREF_VERIFY_ORIGINAL_H
#define NCREF_VERIFY_ORIGINAL_H

#include "scan/scanner.h"
#include "scan/targets.h"
#include "verify/box.h"
#include "verify/netcdf_worker.h"

/* Starts zeroed. */
struct ncref_original {
    const struct ncref_store *set; /* that refers to it */
    char *location;
    struct ncref_input input;
    struct ncref_dataset *dataset;
    struct ncref_map targets;
    struct ncref_target_uses *chunks; /* by offset; null if it has none */
    struct ncref_map vars;            /* by the path of their arrays */
    bool has_other_time_units;        /* than the set, in some variable */
};

/* From either step, NC_ENOTNC means that netCDF-C does not read the file. Any thread may take the
 * first, which also fetches a small file whole. The second downloads the rest of a remote one. */
int ncref_original_scan(struct ncref_original *original, struct ncref_scanner *scanner,
                        const struct ncref_dataset *set, const struct ncref_ref *target,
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
