/* The attributes that state how far a data set reaches, and which of them --slice makes false. */
#ifndef NCREF_WRITE_PLAN_EXTENTS_H
#define NCREF_WRITE_PLAN_EXTENTS_H

#include "write/plan/plan.h"

enum ncref_extent {
    NCREF_EXTENT_TIME = 1,
    NCREF_EXTENT_LATITUDE = 2,
    NCREF_EXTENT_LONGITUDE = 4,
    NCREF_EXTENT_VERTICAL = 8,
    NCREF_EXTENT_VALUES = 16, /* of the variable that has the attribute */
};

/* The extents that an attribute of this name states, as bits. */
unsigned ncref_extents_stated_by(const char *name);

/* The extents in time and space that the plan's slices may have changed. */
int ncref_extents_cut(const struct ncref_copy_plan *plan, unsigned *extents,
                      struct ncref_error *err);

#endif
