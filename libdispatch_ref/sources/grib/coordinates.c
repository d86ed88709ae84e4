/* The dimensions, coordinates and grid mapping of a grid. */
#include "sources/grib/grid.h"

#include "base/crc32c.h"
#include "sources/grib/define.h"
#include "sources/grib/projection.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { Y, X };

/* The name, the standard name and the units of each kind of axis. */
static const char *const axis_texts[][2][3] = {
    [NCREF_GRIB_DEGREES] = {{"latitude", "latitude", "degrees_north"},
                            {"longitude", "longitude", "degrees_east"}},
    [NCREF_GRIB_ROTATED] = {{"y", "grid_latitude", "degrees"}, {"x", "grid_longitude", "degrees"}},
    [NCREF_GRIB_METRES] = {{"y", "projection_y_coordinate", "m"},
                           {"x", "projection_x_coordinate", "m"}},
};

static int describe(struct ncref_var *var, const char *const texts[3], struct ncref_error *err)
{
    return NCREF_GRIB_PUT_TEXTS(&var->attrs, err, "standard_name", texts[1], "long_name", texts[1],
                                "units", texts[2]);
}

static int put_axis(struct ncref_dataset *dataset, const char *const texts[3], const double *values,
                    size_t length, struct ncref_var **var, struct ncref_error *err)
{
    /* As floats, since the last bits of a projected value depend on the machine's library. */
    uint32_t checksum = ncref_crc32c(0, texts[1], strlen(texts[1]));
    for (size_t i = 0; i < length; i++)
        checksum = ncref_crc32c(checksum, &(float){(float)values[i]}, sizeof(float));
    char id[64];
    (void)snprintf(id, sizeof id, "%s #%zu-%08x", texts[0], length, checksum);
    NCREF_TRY(ncref_grib_obtain(
        dataset, (struct ncref_grib_coordinate){id, NC_DOUBLE, 1, .length = length}, var, err));
    if ((*var)->segment_count > 0)
        return NC_NOERR;
    NCREF_TRY(describe(*var, texts, err));
    return ncref_var_put_values(dataset, *var, values, err);
}

static int define_axis(struct ncref_grib_grid *grid, const struct ncref_grib_projection *projection,
                       int axis, struct ncref_dataset *dataset, struct ncref_error *err)
{
    const struct ncref_grib_geometry *geometry = grid->geometry;
    size_t length = (size_t)(axis == Y ? geometry->ny : geometry->nx);
    struct ncref_dim **dim = &grid->dims[geometry->by_column == 1 ? 1 - axis : axis];
    if (projection->axes == NCREF_GRIB_NO_AXES)
        return ncref_grib_obtain_dim(dataset, axis == Y ? "y" : "x", length, dim, err);
    double *values = malloc(length * sizeof *values);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    bool is_listed = axis == Y && ncref_grib_is(geometry, "regular_gg");
    /* GRIB has millionths of a degree. Rounding well below that makes 0.3 of 0.1 + 0.2. */
    for (size_t i = 0; i < length; i++)
        values[i] =
            is_listed
                ? geometry->latitudes[i]
                : round((projection->first[axis] + (double)i * projection->step[axis]) * 1e10) /
                          1e10 +
                      0.0;
    struct ncref_var *var = NULL;
    int status = put_axis(dataset, axis_texts[projection->axes][axis], values, length, &var, err);
    free(values);
    NCREF_TRY(status);
    *dim = var->dims[0];
    if (projection->axes == NCREF_GRIB_DEGREES)
        *(axis == Y ? &grid->latitude : &grid->longitude) = var;
    return NC_NOERR;
}

/* Whether ecCodes tells where the points lie. It takes every Lambert or Mercator grid for one that
 * starts in the south-west, and has no formulas for a polar one on an ellipsoid. */
static bool has_positions(const struct ncref_grib_geometry *geometry)
{
    static const char *const types[] = {"rotated_ll", "rotated_gg", "reduced_ll",
                                        "reduced_gg", "space_view", "lambert_azimuthal_equal_area",
                                        "healpix",    NULL};
    if (geometry->by_column == 1)
        return false;
    if (ncref_grib_is(geometry, "lambert") || ncref_grib_is(geometry, "mercator"))
        return geometry->goes_north == 1 && geometry->goes_west != 1;
    for (const char *const *type = types; *type; type++)
        if (ncref_grib_is(geometry, *type))
            return true;
    return ncref_grib_is(geometry, "polar_stereographic") && geometry->is_oblate != 1;
}

/* Its one chunk is the message of the grid, so the values are worked out only if they are read. */
static int define_positions(struct ncref_grib_grid *grid, int axis, struct ncref_dataset *dataset,
                            struct ncref_error *err)
{
    const char *const *texts = axis_texts[NCREF_GRIB_DEGREES][axis];
    char id[64];
    (void)snprintf(id, sizeof id, "%s #%08x", texts[0], grid->checksum);
    struct ncref_var *var = NULL;
    NCREF_TRY(ncref_grib_obtain(
        dataset, (struct ncref_grib_coordinate){id, NC_DOUBLE, grid->rank, grid->dims, 0}, &var,
        err));
    *(axis == Y ? &grid->latitude : &grid->longitude) = var;
    if (var->segment_count > 0)
        return NC_NOERR;
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(describe(var, texts, err));
    NCREF_TRY(ncref_grib_add_array(var, grid->rank, ncref_grib_message_codec(texts[0], NC_DOUBLE),
                                   &index, err));
    struct ncref_ref ref = {
        .kind = NCREF_REF_INLINE, .bytes = grid->message.data, .length = grid->message.size};
    return ncref_index_put(index, 0, &ref, err);
}

static int define_mapping(struct ncref_grib_grid *grid,
                          const struct ncref_grib_projection *projection,
                          struct ncref_dataset *dataset, struct ncref_error *err)
{
    const struct ncref_grib_parameter *each;
    uint32_t checksum = 0;
    for (each = projection->parameters; each->name; each++)
        checksum = ncref_crc32c(checksum, each->values, sizeof each->values);
    char id[64];
    (void)snprintf(id, sizeof id, "crs #%s-%08x", projection->name, checksum);
    struct ncref_var *var = NULL;
    NCREF_TRY(
        ncref_grib_obtain(dataset, (struct ncref_grib_coordinate){id, .type = NC_INT}, &var, err));
    grid->mapping = var;
    if (var->segment_count > 0)
        return NC_NOERR;
    NCREF_TRY(NCREF_GRIB_PUT_TEXTS(&var->attrs, err, "grid_mapping_name", projection->name));
    for (each = projection->parameters; each->name; each++)
        NCREF_TRY(
            ncref_attrs_put(&var->attrs, each->name, NC_DOUBLE, each->count, each->values, err));
    return ncref_var_put_values(dataset, var, &(int){0}, err);
}

int ncref_grib_grid_define(struct ncref_grib_grid *grid, struct ncref_dataset *dataset,
                           struct ncref_error *err)
{
    const struct ncref_grib_geometry *geometry = grid->geometry;
    if (grid->rank > 0)
        return NC_NOERR;
    struct ncref_grib_projection projection = ncref_grib_project(geometry);
    grid->rank = ncref_grib_has_rows(geometry) ? 2 : 1;
    if (grid->rank == 1)
        NCREF_TRY(
            ncref_grib_obtain_dim(dataset, "values", (uint64_t)geometry->points, grid->dims, err));
    for (int axis = Y; grid->rank == 2 && axis <= X; axis++)
        NCREF_TRY(define_axis(grid, &projection, axis, dataset, err));
    for (int axis = Y; has_positions(geometry) && axis <= X; axis++)
        NCREF_TRY(define_positions(grid, axis, dataset, err));
    return projection.name ? define_mapping(grid, &projection, dataset, err) : NC_NOERR;
}
