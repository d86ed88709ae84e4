/* Which values of a target a chunk of the set has to equal. */
#ifndef NCREF_VERIFY_PAIRING_H
#define NCREF_VERIFY_PAIRING_H

#include "model/calendar.h"
#include "model/packing.h"
#include "verify/inlined.h"
#include "verify/original.h"

/* How a target's numbers become the values that the set shows. */
struct ncref_their_numbers {
    bool unpacks; /* by `packing`, with `fill` for the missing ones; false if they are the values */
    struct ncref_packing packing;
    double fill;
    bool rebases; /* they are times, and then go into the set's units */
    struct ncref_rebase rebase;
    double tolerance; /* in those units, beyond the precision of the numbers */
};

struct ncref_pairing {
    const struct ncref_shown_chunk *chunk;
    const struct ncref_original *original; /* null if there is nothing to compare with */
    struct ncref_var_box ours;
    struct ncref_var_box theirs;
    int their_axes[NCREF_MAX_RANK]; /* for each of ours, or NCREF_NO_AXIS */
    struct ncref_netcdf_read read;  /* with what their variable has to be */
    struct ncref_their_numbers conversion;
};

/* Fails if the chunk is not one of the target's, or has another meaning. `original` may be null. */
int ncref_pair_chunk(const struct ncref_shown_chunk *chunk, const struct ncref_original *original,
                     struct ncref_pairing *pairing, struct ncref_error *err);

#endif
