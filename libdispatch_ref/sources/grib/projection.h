/* A grid as one of CF's grid mappings, and where its points lie in that mapping's plane. */
#ifndef NCREF_SOURCES_GRIB_PROJECTION_H
#define NCREF_SOURCES_GRIB_PROJECTION_H

#include "sources/grib/grid.h"

struct ncref_grib_parameter {
    const char *name;
    size_t count;
    double values[2];
};

struct ncref_grib_projection {
    const char *name; /* CF's, or null if the grid has none here */
    enum { NCREF_GRIB_DEGREES, NCREF_GRIB_ROTATED, NCREF_GRIB_METRES, NCREF_GRIB_NO_AXES } axes;
    double first[2], step[2];                  /* of y and x */
    struct ncref_grib_parameter parameters[8]; /* up to one without a name */
};

struct ncref_grib_projection ncref_grib_project(const struct ncref_grib_geometry *grid);

#endif
