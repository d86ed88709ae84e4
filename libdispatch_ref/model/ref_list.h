/* References packed into 16 bytes each, with each target's name kept once. */
#ifndef NCREF_MODEL_REF_LIST_H
#define NCREF_MODEL_REF_LIST_H

#include "base/map.h"
#include "model/index.h"

#define NCREF_NO_PLACE UINT32_MAX

/* Starts zeroed. A reference's place is its position in `items`. */
struct ncref_ref_list {
    struct ncref_packed_ref *items;
    size_t count;
    size_t capacity;
    struct ncref_map targets; /* a value, if any, is a malloc string that stands in for the name */
    uint64_t *ends;           /* for each target, where the last range in it ends */
    size_t ends_capacity;
    struct ncref_buf inline_bytes;
    struct ncref_ranges pieces;
};

/* The number of a target's name. */
int ncref_ref_list_name_target(struct ncref_ref_list *list, const char *name, size_t size,
                               uint32_t *target, struct ncref_error *err);

/* Appends a reference that is not inline. `target` is such a number. */
int ncref_ref_list_add(struct ncref_ref_list *list, enum ncref_ref_kind kind, uint32_t target,
                       uint64_t offset, uint64_t length, struct ncref_error *err);
/* Appends a reference to what the caller has added to `inline_bytes` from `offset` on. */
int ncref_ref_list_add_inline(struct ncref_ref_list *list, size_t offset, struct ncref_error *err);
/* Appends a copy of any reference. */
int ncref_ref_list_add_copy(struct ncref_ref_list *list, const struct ncref_ref *ref,
                            struct ncref_error *err);

/* NCREF_NO_PLACE gives an absent reference. */
void ncref_ref_list_get(const struct ncref_ref_list *list, uint32_t place, struct ncref_ref *ref);
void ncref_ref_list_reset(struct ncref_ref_list *list);

#endif
