/* The coordinates of a GRIB file other than its grids': members, runs, steps and levels. As in
 * cfgrib, one with a single value is a scalar. */
#ifndef NCREF_SOURCES_GRIB_AXES_H
#define NCREF_SOURCES_GRIB_AXES_H

#include "sources/grib/inventory.h"

/* Of the values that a scan works out and holds: valid times, and the starts of intervals. */
#define NCREF_GRIB_MOST_TIMES (1 << 24)
#define NCREF_GRIB_FAIL_SPARSE(err)                                                                \
    NCREF_FAIL(err, NCREF_EBROKEN,                                                                 \
               "its runs, steps, members and levels have more than the limit of 2^24 "             \
               "combinations; split it")

/* Sets the `var` of all the inventory's points, and adds `valid_time`. */
int ncref_grib_axes_define(struct ncref_grib_inventory *inventory, struct ncref_dataset *dataset,
                           struct ncref_error *err);

/* The position along the axis's dimension of a point that it has. */
uint64_t ncref_grib_axis_position(const struct ncref_grib_points *points,
                                  struct ncref_grib_point point);

#endif
