/* Which values of a target a chunk of the set has to equal. "Ours" is the set's side, and "theirs"
 * is the target's. */
#ifndef NCREF_VERIFY_PAIRING_H
#define NCREF_VERIFY_PAIRING_H

#include "model/calendar.h"
#include "model/packing.h"
#include "verify/target_file.h"

/* How a target's numbers become the values that the set shows. */
struct ncref_number_conversion {
    bool unpacks; /* by `packing`, with `fill` for the missing ones; false if they are the values */
    struct ncref_packing packing;
    double fill;
    bool rebases; /* they are times, and then go into the set's units */
    struct ncref_rebase rebase;
    double tolerance; /* in those units, beyond the precision of the numbers */
};

struct ncref_pairing {
    struct ncref_var_chunk chunk;
    struct ncref_var_box ours;
    nc_type type; /* that both are compared as */

    const struct ncref_var *theirs; /* null if there is nothing to compare with */
    int their_axes[NCREF_MAX_RANK]; /* for each of ours, or NCREF_NO_AXIS */
    struct ncref_netcdf_read read;  /* of the same values, but for its `count` and `offset` */
    struct ncref_number_conversion conversion;
};

/* Fails if the chunk is not one of the file's, or has another meaning. `file` may be null. */
int ncref_pair_chunk(const struct ncref_var_chunk *chunk, const struct ncref_target_file *file,
                     struct ncref_pairing *pairing, struct ncref_error *err);

#endif
