/* Which values of a target a chunk of the set has to equal. */
#ifndef NCREF_VERIFY_PAIRING_H
#define NCREF_VERIFY_PAIRING_H

#include "model/packing.h"
#include "verify/inlined.h"
#include "verify/original.h"

/* A stored chunk as one variable shows it. */
struct ncref_shown_chunk {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    const struct ncref_target_use *use;
    bool has_more_views; /* the next one queued is another member of the same compound */
    /* For an inlined chunk, the part that came from the target; else null. */
    const struct ncref_inlined_part *part;
};

struct ncref_pairing {
    const struct ncref_shown_chunk *chunk;
    const struct ncref_original *original; /* null if there is nothing to compare with */
    struct ncref_var_box ours;
    struct ncref_var_box theirs;
    int their_axes[NCREF_MAX_RANK];     /* for each of ours, or NCREF_NO_AXIS */
    struct ncref_netcdf_read read;      /* with what their variable has to be */
    bool unpacks;                       /* the set shows their numbers unpacked, */
    struct ncref_packing their_packing; /* as this says */
};

/* Fails if the chunk is not one of the target's, or has another meaning. `original` may be null. */
int ncref_pair_chunk(const struct ncref_shown_chunk *chunk, const struct ncref_original *original,
                     struct ncref_pairing *pairing, struct ncref_error *err);

#endif
