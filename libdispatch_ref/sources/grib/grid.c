#include "sources/grib/grid.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "plugins/grib/library.h"
#include "sources/grib/answers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define KEY(name, member) NCREF_GRIB_KEY(name, NUMBER, struct ncref_grib_geometry, member)
static const struct ncref_grib_key keys[] = {
    NCREF_GRIB_KEY("gridType", TEXT, struct ncref_grib_geometry, type),
    KEY("numberOfDataPoints", points),
    KEY("Nx", nx),
    KEY("Ny", ny),
    KEY("J", truncation),
    KEY("iScansNegatively", goes_west),
    KEY("jScansPositively", goes_north),
    KEY("jPointsAreConsecutive", by_column),
    KEY("uvRelativeToGrid", has_grid_winds),
    KEY("latitudeOfFirstGridPointInDegrees", first_latitude),
    KEY("longitudeOfFirstGridPointInDegrees", first_longitude),
    KEY("latitudeOfLastGridPointInDegrees", last_latitude),
    KEY("longitudeOfLastGridPointInDegrees", last_longitude),
    KEY("earthIsOblate", is_oblate),
    KEY("radius", radius),
    KEY("earthMajorAxisInMetres", major_axis),
    KEY("earthMinorAxisInMetres", minor_axis),
    KEY("DxInMetres", dx),
    KEY("DyInMetres", dy),
    KEY("Latin1InDegrees", parallels[0]),
    KEY("Latin2InDegrees", parallels[1]),
    KEY("LaDInDegrees", true_latitude),
    KEY("LoVInDegrees", meridian),
    KEY("orientationOfTheGridInDegrees", orientation),
    KEY("projectionCentreFlag", centre_flags),
    KEY("latitudeOfSouthernPoleInDegrees", pole_latitude),
    KEY("longitudeOfSouthernPoleInDegrees", pole_longitude),
    KEY("angleOfRotationInDegrees", rotation),
};

bool ncref_grib_has_rows(const struct ncref_grib_geometry *geometry)
{
    return geometry->nx * geometry->ny == geometry->points && geometry->nx >= 1;
}

static int add_latitudes(const struct ncref_grib_geometry *geometry, struct ncref_grib_query query,
                         struct ncref_buf *answer, struct ncref_error *err)
{
    struct ncref_block all = {0};
    query.key_count = 0;
    query.part = NCREF_GRIB_LATITUDES;
    query.count = (size_t)geometry->points;
    NCREF_TRY(ncref_block_resize(&all, query.count * sizeof(double), err));
    query.values = (void *)all.data;
    int status = ncref_grib_ask(&query, err);
    /* Releases of ecCodes differ in whether they list the points of any grid by column. */
    bool is_by_row = status == NC_NOERR && query.count > 1 && query.values[0] == query.values[1];
    size_t stride = is_by_row ? (size_t)geometry->nx : 1;
    for (size_t row = 0; status == NC_NOERR && row < (size_t)geometry->ny; row++)
        ncref_buf_append(answer, &query.values[row * stride], sizeof(double));
    ncref_block_reset(&all);
    return status;
}

static int read_geometry(const struct ncref_grib_field *field, const struct ncref_block *message,
                         struct ncref_buf *answer, struct ncref_error *err)
{
    struct ncref_grib_geometry geometry = {0};
    struct ncref_grib_query query = {.message = message->data,
                                     .size = message->size,
                                     .keys = keys,
                                     .key_count = NCREF_COUNT_OF(keys),
                                     .answers = &geometry};
    NCREF_TRY(ncref_grib_ask(&query, err));
    if (field->edition == 2 && !*geometry.type)
        return ncref_grib_fail_template(field, NCREF_GRIB_GRID, err);
    if (isnan(geometry.points)) /* edition 1 does not count spherical harmonics */
        geometry.points = (geometry.truncation + 1) * (geometry.truncation + 2);
    if (!(geometry.points >= 1))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "ecCodes does not know the size of its grid");
    if (geometry.points > NCREF_GRIB_MOST_POINTS ||
        (ncref_grib_has_rows(&geometry) &&
         fmax(geometry.nx, geometry.ny) > NCREF_GRIB_MOST_SIDE_POINTS))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "its grid has more than the limit of 2^28 points, or of %d along a side",
                          NCREF_GRIB_MOST_SIDE_POINTS);
    ncref_buf_append(answer, &geometry, sizeof geometry);
    return ncref_grib_is(&geometry, "regular_gg") && ncref_grib_has_rows(&geometry)
               ? add_latitudes(&geometry, query, answer, err)
               : NC_NOERR;
}

static int ask_geometry(const struct ncref_grib_field *field, struct ncref_buf *answer,
                        struct ncref_error *err)
{
    struct ncref_block message = {0};
    int status = ncref_grib_grid_message(field, &message, err);
    if (status == NC_NOERR)
        status = read_geometry(field, &message, answer, err);
    ncref_block_reset(&message);
    return status;
}

static int fill_grid(struct ncref_grib_grid *grid, const struct ncref_grib_field *field,
                     struct ncref_error *err)
{
    struct ncref_buf question = {(char *)grid->message.data, .size = grid->message.size};
    void *answer = NULL;
    NCREF_TRY(ncref_grib_answer(&question, ask_geometry, field, &answer, err));
    const struct ncref_grib_geometry *geometry = grid->geometry = answer;
    grid->checksum = ncref_crc32c(0, question.data, question.size);
    if (ncref_grib_has_rows(geometry))
        (void)snprintf(grid->word, sizeof grid->word, "%.0fx%.0f#%08x", geometry->nx, geometry->ny,
                       grid->checksum);
    else
        (void)snprintf(grid->word, sizeof grid->word, "%.0fpoints#%08x", geometry->points,
                       grid->checksum);
    return NC_NOERR;
}

int ncref_grib_grids_find(struct ncref_map *grids, const struct ncref_grib_field *field,
                          struct ncref_grib_grid **grid, struct ncref_error *err)
{
    struct ncref_block message = {0};
    NCREF_TRY(ncref_grib_grid_message(field, &message, err));
    *grid = ncref_map_obtain(grids, message.data, message.size, sizeof **grid);
    if (!*grid || (*grid)->geometry) {
        ncref_block_reset(&message);
        return *grid ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    }
    (*grid)->message = message;
    if (grids->count > NCREF_GRIB_MOST_GRIDS)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the file has more than the limit of %d grids; split it",
                          NCREF_GRIB_MOST_GRIDS);
    return fill_grid(*grid, field, err);
}

static void free_grid(void *pointer)
{
    struct ncref_grib_grid *grid = pointer;
    if (grid) {
        free(grid->geometry);
        ncref_block_reset(&grid->message);
    }
    free(grid);
}

void ncref_grib_grids_reset(struct ncref_map *grids)
{
    ncref_map_reset(grids, free_grid);
}
