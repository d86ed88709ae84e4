/* An enum, described by CF's flag_values and flag_meanings. */
#ifndef NCREF_MODEL_FLAGS_H
#define NCREF_MODEL_FLAGS_H

#include "base/buf.h"
#include "model/dataset.h"

/* Starts zeroed. The caller appends to `values`, and adds a meaning for each. */
struct ncref_flags {
    struct ncref_buf values;
    struct ncref_buf meanings;
};

void ncref_flags_add_meaning(struct ncref_flags *flags, const char *name);
/* Does nothing if there are no values, or if `attrs` has flag_values already. */
int ncref_flags_put(const struct ncref_flags *flags, nc_type type, struct ncref_attrs *attrs,
                    struct ncref_error *err);
void ncref_flags_reset(struct ncref_flags *flags);

#endif
