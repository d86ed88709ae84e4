/* The formulas are those of Snyder's "Map Projections: A Working Manual", for an ellipsoid. */
#include "sources/grib/projection.h"

#include <math.h>

#define RADIANS (M_PI / 180)
#define SOUTH_POLE_FLAG 128
enum { Y, X };

struct earth {
    double radius; /* at the equator */
    double eccentricity;
};

static void add(struct ncref_grib_projection *projection, struct ncref_grib_parameter parameter)
{
    struct ncref_grib_parameter *next = projection->parameters;
    while (next->name)
        next++;
    *next = parameter;
}

static void add_number(struct ncref_grib_projection *projection, const char *name, double value)
{
    add(projection, (struct ncref_grib_parameter){name, 1, {value}});
}

/* The radius of a parallel, as a fraction of the equator's. */
static double parallel_radius(struct earth earth, double latitude)
{
    double sine = earth.eccentricity * sin(latitude * RADIANS);
    return cos(latitude * RADIANS) / sqrt(1 - sine * sine);
}

/* The tangent of half the conformal distance from the north pole. */
static double polar_tangent(struct earth earth, double latitude)
{
    double sine = earth.eccentricity * sin(latitude * RADIANS);
    return tan(M_PI / 4 - latitude * RADIANS / 2) *
           pow((1 + sine) / (1 - sine), earth.eccentricity / 2);
}

static void project_lambert(const struct ncref_grib_geometry *grid, struct earth earth,
                            struct ncref_grib_projection *to)
{
    const double *parallels = grid->parallels;
    double origin = isnan(grid->true_latitude) ? parallels[0] : grid->true_latitude;
    double radius = parallel_radius(earth, parallels[0]);
    double tangent = polar_tangent(earth, parallels[0]);
    bool is_secant = fabs(parallels[0] - parallels[1]) > 1e-9;
    double cone = is_secant ? log(radius / parallel_radius(earth, parallels[1])) /
                                  log(tangent / polar_tangent(earth, parallels[1]))
                            : sin(parallels[0] * RADIANS);
    double scale = earth.radius * radius / (cone * pow(tangent, cone));
    double distance = scale * pow(polar_tangent(earth, grid->first_latitude), cone);
    double angle = cone * remainder(grid->first_longitude - grid->meridian, 360) * RADIANS;
    to->name = "lambert_conformal_conic";
    to->first[X] = distance * sin(angle);
    to->first[Y] = scale * pow(polar_tangent(earth, origin), cone) - distance * cos(angle);
    add(to, (struct ncref_grib_parameter){"standard_parallel", 2, {parallels[0], parallels[1]}});
    add_number(to, "longitude_of_central_meridian", remainder(grid->meridian, 360));
    add_number(to, "latitude_of_projection_origin", origin);
}

static void project_polar(const struct ncref_grib_geometry *grid, struct earth earth,
                          struct ncref_grib_projection *to)
{
    double pole = grid->centre_flags >= SOUTH_POLE_FLAG ? -1 : 1;
    double parallel = fabs(grid->true_latitude);
    /* At the pole itself the ratio is 0 over 0, and just beside it the same to ten digits. */
    double near = fmin(parallel, 89.9999);
    double distance = earth.radius * parallel_radius(earth, near) / polar_tangent(earth, near) *
                      polar_tangent(earth, pole * grid->first_latitude);
    double angle = (grid->first_longitude - grid->orientation) * RADIANS;
    to->name = "polar_stereographic";
    to->first[X] = distance * sin(angle);
    to->first[Y] = -pole * distance * cos(angle);
    add_number(to, "straight_vertical_longitude_from_pole", remainder(grid->orientation, 360));
    add_number(to, "latitude_of_projection_origin", pole * 90);
    add_number(to, "standard_parallel", pole * parallel);
}

static void project_mercator(const struct ncref_grib_geometry *grid, struct earth earth,
                             struct ncref_grib_projection *to)
{
    to->name = "mercator";
    to->first[Y] = -earth.radius * parallel_radius(earth, grid->true_latitude) *
                   log(polar_tangent(earth, grid->first_latitude));
    add_number(to, "longitude_of_projection_origin", remainder(grid->first_longitude, 360));
    add_number(to, "standard_parallel", grid->true_latitude);
}

/* The ends are more exact than the stated step. As in ecCodes, a row that would pass 360 degrees
 * starts below 0. */
static void set_angles(const struct ncref_grib_geometry *grid, struct ncref_grib_projection *to)
{
    double direction = grid->goes_west == 1 ? -1 : 1;
    double span = direction * (grid->last_longitude - grid->first_longitude);
    to->step[X] = direction * (span > 0 ? span : span + 360) / fmax(grid->nx - 1, 1);
    to->first[X] = grid->first_longitude;
    if (grid->first_longitude + (grid->nx - 2) * to->step[X] > 360)
        to->first[X] -= 360;
    to->step[Y] = (grid->last_latitude - grid->first_latitude) / fmax(grid->ny - 1, 1);
    to->first[Y] = grid->first_latitude;
}

static struct earth add_earth(const struct ncref_grib_geometry *grid,
                              struct ncref_grib_projection *to)
{
    if (grid->is_oblate == 1 && grid->major_axis > 0 && grid->minor_axis > 0) {
        add_number(to, "semi_major_axis", grid->major_axis);
        add_number(to, "semi_minor_axis", grid->minor_axis);
        return (struct earth){grid->major_axis,
                              sqrt(1 - pow(grid->minor_axis / grid->major_axis, 2))};
    }
    if (grid->is_oblate == 1 || !(grid->radius > 0))
        return (struct earth){NAN, 0};
    add_number(to, "earth_radius", grid->radius);
    return (struct earth){grid->radius, 0};
}

struct ncref_grib_projection ncref_grib_project(const struct ncref_grib_geometry *grid)
{
    struct ncref_grib_projection to = {.axes = NCREF_GRIB_METRES,
                                       .step = {grid->goes_north == 1 ? grid->dy : -grid->dy,
                                                grid->goes_west == 1 ? -grid->dx : grid->dx}};
    struct earth earth = add_earth(grid, &to);
    if (ncref_grib_is(grid, "regular_ll") || ncref_grib_is(grid, "regular_gg")) {
        to.name = "latitude_longitude";
        to.axes = NCREF_GRIB_DEGREES;
        set_angles(grid, &to);
    } else if (ncref_grib_is(grid, "rotated_ll") && grid->rotation == 0) {
        to.name = "rotated_latitude_longitude";
        to.axes = NCREF_GRIB_ROTATED;
        set_angles(grid, &to);
        add_number(&to, "grid_north_pole_latitude", -grid->pole_latitude);
        add_number(&to, "grid_north_pole_longitude", remainder(grid->pole_longitude - 180, 360));
    } else if (ncref_grib_is(grid, "lambert")) {
        project_lambert(grid, earth, &to);
    } else if (ncref_grib_is(grid, "polar_stereographic")) {
        project_polar(grid, earth, &to);
    } else if (ncref_grib_is(grid, "mercator") &&
               (grid->orientation == 0 || isnan(grid->orientation))) {
        project_mercator(grid, earth, &to);
    }
    if (!to.name || !ncref_grib_has_rows(grid) ||
        !isfinite(to.first[Y] + to.first[X] + to.step[Y] + to.step[X]))
        return (struct ncref_grib_projection){.axes = NCREF_GRIB_NO_AXES};
    return to;
}
