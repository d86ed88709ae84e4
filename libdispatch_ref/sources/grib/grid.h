/* A field's grid, and the dimensions, coordinates and grid mapping that it becomes. */
#ifndef NCREF_SOURCES_GRIB_GRID_H
#define NCREF_SOURCES_GRIB_GRID_H

#include "model/dataset.h"
#include "plugins/grib/field.h"

#define NCREF_GRIB_MOST_GRIDS 100
#define NCREF_GRIB_MOST_SIDE_POINTS 200000

/* What ecCodes says of a grid. A number that it lacks is NaN, and angles are in degrees. */
struct ncref_grib_geometry {
    char type[40];
    double points, nx, ny, truncation;
    double goes_west, goes_north, by_column, has_grid_winds;
    double first_latitude, first_longitude, last_latitude, last_longitude;
    double is_oblate, radius, major_axis, minor_axis;
    double dx, dy, parallels[2], true_latitude, meridian, orientation, centre_flags;
    double pole_latitude, pole_longitude, rotation;
    double latitudes[]; /* for each row of a regular Gaussian grid */
};

struct ncref_grib_grid {
    struct ncref_grib_geometry *geometry;
    struct ncref_block message; /* that has nothing but the grid */
    uint32_t checksum;          /* of that message */
    char word[48];              /* for an id (model/grib_ids.h) */
    /* A join has no geometry or message, but may have the codec for fields that share a message. */
    const struct ncref_item *field_codec;

    /* Set once it is defined in the data set. */
    int rank;
    struct ncref_dim *dims[2];
    const struct ncref_var *latitude, *longitude, *mapping; /* each may be null */
};

/* Finds a field's grid in a file's map of them, or adds it. */
int ncref_grib_grids_find(struct ncref_map *grids, const struct ncref_grib_field *field,
                          struct ncref_grib_grid **grid, struct ncref_error *err);
void ncref_grib_grids_reset(struct ncref_map *grids);

/* coordinates.c: does nothing for a grid that is defined already. */
int ncref_grib_grid_define(struct ncref_grib_grid *grid, struct ncref_dataset *dataset,
                           struct ncref_error *err);

/* Whether its points lie in `ny` rows of `nx`. */
bool ncref_grib_has_rows(const struct ncref_grib_geometry *geometry);

static inline bool ncref_grib_is(const struct ncref_grib_geometry *geometry, const char *type)
{
    return strcmp(geometry->type, type) == 0;
}

#endif
