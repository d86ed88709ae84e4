/* How one segment of an input is stored, in the terms of the Zarr v2 array that could refer to it.
 */
#ifndef NCREF_JOIN_STORAGE_H
#define NCREF_JOIN_STORAGE_H

#include "join/plan.h"
#include "write/zarr/documents.h"

/* Starts zeroed. */
struct ncref_stored_form {
    const struct ncref_holding *holding;
    const struct ncref_segment *segment;
    nc_type type;                   /* as stored */
    uint64_t shape[NCREF_MAX_RANK]; /* of the stored array, with the axes that the result has */
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t skipped; /* along the variable's segment axis */

    bool can_be_referenced;
    bool is_order_f;
    struct ncref_item *dtype; /* null for that of `type` */
    struct ncref_item *codecs;
    struct ncref_item *compressor;
    struct ncref_buf encoding;    /* equal for forms whose chunks decode alike */
    struct ncref_packing packing; /* only if the variable is unpacked */

    bool has_targets;
    bool has_absent; /* chunks, which read as `absent` */
    union ncref_value absent;
};

/* The segment has a node. */
int ncref_stored_form_init(struct ncref_stored_form *form, const struct ncref_holding *holding,
                           const struct ncref_segment *segment, struct ncref_error *err);
void ncref_stored_form_reset(struct ncref_stored_form *form);

/* Whether chunks are bare elements, so that part of one along `axis` is a range of bytes. */
bool ncref_stored_form_splits(const struct ncref_stored_form *form, int axis);

#endif
