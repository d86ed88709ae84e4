#include "sources/grib/axes.h"

#include "model/grib_ids.h"
#include "sources/grib/define.h"

#include <stdio.h>
#include <stdlib.h>

#define EPOCH_SECONDS "seconds since 1970-01-01T00:00:00"
#define CALENDAR "proleptic_gregorian"

struct level_type {
    const char *name;
    const char *units[2]; /* in each edition */
    const char *standard_name, *long_name, *positive;
};

static const struct level_type level_types[] = {
    {"isobaricInhPa", {"hPa", "hPa"}, "air_pressure", "pressure", "down"},
    {"isobaricInPa", {"Pa", "Pa"}, "air_pressure", "pressure", "down"},
    {"isobaricLayer", {"kPa", "hPa"}, "air_pressure", "pressure", "down"},
    {"heightAboveGround", {"m", "m"}, "height", "height above the surface", "up"},
    {"heightAboveGroundLayer", {"hm", "m"}, "height", "height above the surface", "up"},
    {"heightAboveSea", {"m", "m"}, "altitude", "height above the sea", "up"},
    {"heightAboveSeaLayer", {"hm", "m"}, "altitude", "height above the sea", "up"},
    {"depthBelowLand", {"cm", "m"}, "depth", "soil depth", "down"},
    {"depthBelowLandLayer", {"cm", "m"}, "depth", "soil depth", "down"},
    {"depthBelowSea", {"m", "m"}, "depth", "depth below the sea's surface", "down"},
    {"pressureFromGround", {"hPa", "Pa"}, NULL, "pressure less than at the ground", "up"},
    {"pressureFromGroundLayer", {"hPa", "Pa"}, NULL, "pressure less than at the ground", "up"},
    {"theta", {"K", "K"}, "air_potential_temperature", "potential temperature", "up"},
    {"sigma", {"1e-4", "1"}, NULL, "sigma", "down"},
    {"sigmaLayer", {"1e-2", "1"}, NULL, "sigma", "down"},
    {"hybrid", {"1", "1"}, "atmosphere_hybrid_sigma_pressure_coordinate", "hybrid level", "down"},
};

static const char *const valid_time[] = {"standard_name", "time",     "long_name", "time", "units",
                                         EPOCH_SECONDS,   "calendar", CALENDAR,    NULL};

/* Pressures run from the ground up. */
static bool is_reversed(const struct ncref_var *var)
{
    return strncmp(var->name, "isobaricIn", strlen("isobaricIn")) == 0;
}

uint64_t ncref_grib_axis_position(const struct ncref_grib_points *points,
                                  struct ncref_grib_point point)
{
    size_t position = ncref_grib_points_find(points, point);
    return is_reversed(points->var) ? points->count - 1 - position : position;
}

/* With `has_ends`, the variable gets both ends of each layer. */
static int put_points(struct ncref_var *var, const struct ncref_grib_points *points, bool has_ends,
                      struct ncref_error *err)
{
    double *values = malloc(2 * points->count * sizeof *values);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < points->count; i++) {
        struct ncref_grib_point point = points->items[is_reversed(var) ? points->count - 1 - i : i];
        if (var->type == NC_INT) {
            int whole = (int)fmin(point.value, INT_MAX);
            memcpy((char *)values + i * sizeof whole, &whole, sizeof whole);
        } else if (has_ends) {
            values[2 * i] = point.value;
            values[2 * i + 1] = point.bottom != NCREF_GRIB_NOWHERE ? point.bottom : point.value;
        } else {
            values[i] = point.value;
        }
    }
    int status = ncref_var_put_values(var->group->dataset, var, values, err);
    free(values);
    return status;
}

static int put_bounds(const struct ncref_grib_points *points, struct ncref_error *err)
{
    struct ncref_var *var = points->var;
    bool has_layers = false;
    for (size_t i = 0; i < points->count; i++)
        has_layers |= points->items[i].bottom != NCREF_GRIB_NOWHERE;
    if (!has_layers)
        return NC_NOERR;
    struct ncref_dataset *dataset = var->group->dataset;
    struct ncref_dim *dims[2] = {var->dims[0]};
    struct ncref_var *bounds = NULL;
    char name[NC_MAX_NAME + 1];
    (void)snprintf(name, sizeof name, "%s" NCREF_GRIB_BOUNDS, var->name);
    NCREF_TRY(ncref_grib_obtain_dim(dataset, "bnds", 2, &dims[var->rank], err));
    NCREF_TRY(ncref_dataset_add_var(dataset, var->group, name, NC_DOUBLE, var->rank + 1, dims,
                                    &bounds, err));
    NCREF_TRY(NCREF_GRIB_PUT_TEXTS(&var->attrs, err, "bounds", name));
    return put_points(bounds, points, true, err);
}

static int define(struct ncref_grib_points *points, const char *id, nc_type type,
                  const char *const *texts, struct ncref_dataset *dataset, struct ncref_error *err)
{
    if (points->count == 0)
        return NC_NOERR;
    struct ncref_grib_coordinate wanted = {id, type, points->count > 1, .length = points->count};
    NCREF_TRY(ncref_grib_obtain(dataset, wanted, &points->var, err));
    if (points->var->segment_count > 0)
        return NC_NOERR;
    NCREF_TRY(ncref_grib_put_texts(&points->var->attrs, texts, err));
    NCREF_TRY(put_points(points->var, points, false, err));
    return put_bounds(points, err);
}

static int define_own(struct ncref_grib_variable *variable, int axis, struct ncref_dataset *dataset,
                      struct ncref_error *err)
{
    const struct ncref_grib_product *product = variable->fields->product;
    struct ncref_grib_points *points = &variable->own[axis];
    const char *name = axis == NCREF_GRIB_LEVEL       ? product->level_type
                       : axis == NCREF_GRIB_DIRECTION ? "directionNumber"
                                                      : "frequencyNumber";
    struct level_type type = {.units = {"1", "1"}, .long_name = name};
    for (size_t i = 0; i < NCREF_COUNT_OF(level_types); i++)
        type = strcmp(level_types[i].name, name) == 0 ? level_types[i] : type;
    const char *units = type.units[product->edition == 2];
    const char *texts[] = {
        "standard_name", type.standard_name, "long_name", type.long_name, "units", units,
        "positive",      type.positive,      NULL};
    char id[2 * NC_MAX_NAME];
    (void)snprintf(id, sizeof id, "%s #%zu-%s #%s", name, points->count,
                   ncref_grib_points_word(points).text, units);
    return define(points, id, axis == NCREF_GRIB_LEVEL ? NC_DOUBLE : NC_INT, texts, dataset, err);
}

static int define_valid_time(const struct ncref_grib_points *times,
                             const struct ncref_grib_points *steps, struct ncref_dataset *dataset,
                             struct ncref_error *err)
{
    if (times->count * steps->count > NCREF_GRIB_MOST_TIMES)
        return NCREF_GRIB_FAIL_SPARSE(err);
    struct ncref_dim *dims[2];
    int rank = 0;
    if (times->count > 1)
        dims[rank++] = times->var->dims[0];
    if (steps->count > 1)
        dims[rank++] = steps->var->dims[0];
    struct ncref_var *var = NULL;
    NCREF_TRY(ncref_grib_obtain(
        dataset, (struct ncref_grib_coordinate){"valid_time", NC_DOUBLE, rank, dims, 0}, &var,
        err));
    NCREF_TRY(ncref_grib_put_texts(&var->attrs, valid_time, err));
    double *values = malloc((times->count * steps->count + 1) * sizeof *values);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    for (size_t t = 0; t < times->count; t++)
        for (size_t s = 0; s < steps->count; s++)
            values[t * steps->count + s] =
                times->items[t].value + round(steps->items[s].value * 3600);
    int status = ncref_var_put_values(dataset, var, values, err);
    free(values);
    return status;
}

static int define_shared(struct ncref_grib_points *shared, struct ncref_dataset *dataset,
                         struct ncref_error *err)
{
    static const char *const member[] = {
        "standard_name", "realization", "long_name", "ensemble member", "units", "1", NULL};
    static const char *const time[] = {"standard_name",
                                       "forecast_reference_time",
                                       "long_name",
                                       "initial time of forecast",
                                       "units",
                                       EPOCH_SECONDS,
                                       "calendar",
                                       CALENDAR,
                                       NULL};
    /* xarray takes the steps for durations only if `dtype` says so. */
    static const char *const step[] = {"standard_name",
                                       "forecast_period",
                                       "long_name",
                                       "time since the initial time",
                                       "units",
                                       "hours",
                                       "dtype",
                                       "timedelta64[ns]",
                                       NULL};
    NCREF_TRY(define(&shared[NCREF_GRIB_MEMBER], "number", NC_INT, member, dataset, err));
    if (shared[NCREF_GRIB_STEP].count == 0) /* a join has added them to the times */
        return define(&shared[NCREF_GRIB_TIME], "valid_time", NC_DOUBLE, valid_time, dataset, err);
    NCREF_TRY(define(&shared[NCREF_GRIB_TIME], "time", NC_DOUBLE, time, dataset, err));
    NCREF_TRY(define(&shared[NCREF_GRIB_STEP], "step", NC_DOUBLE, step, dataset, err));
    return define_valid_time(&shared[NCREF_GRIB_TIME], &shared[NCREF_GRIB_STEP], dataset, err);
}

static int by_level_count(const void *left, const void *right)
{
    const struct ncref_grib_variable *a = *(struct ncref_grib_variable *const *)left;
    const struct ncref_grib_variable *b = *(struct ncref_grib_variable *const *)right;
    int order = NCREF_ORDER(b->own[NCREF_GRIB_LEVEL].count, a->own[NCREF_GRIB_LEVEL].count);
    return order != 0 ? order : NCREF_ORDER(a, b);
}

int ncref_grib_axes_define(struct ncref_grib_inventory *inventory, struct ncref_dataset *dataset,
                           struct ncref_error *err)
{
    NCREF_TRY(define_shared(inventory->shared, dataset, err));
    /* ncra and ncrcat need a record dimension, which the classic format wants in front. */
    const struct ncref_grib_points *times = &inventory->shared[NCREF_GRIB_TIME];
    if (times->count > 1 && inventory->shared[NCREF_GRIB_MEMBER].count <= 1)
        times->var->dims[0]->is_unlimited = true;
    /* The longest axis of a type comes first, and so has no number in its name. */
    size_t count = inventory->variable_count;
    struct ncref_grib_variable **order = calloc(count + 1, sizeof(struct ncref_grib_variable *));
    if (!order)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        order[i] = &inventory->variables[i];
    qsort(order, count, sizeof(struct ncref_grib_variable *), by_level_count);
    int status = NC_NOERR;
    for (size_t i = 0; i < count; i++)
        for (int axis = NCREF_GRIB_LEVEL; status == NC_NOERR && axis < NCREF_GRIB_AXES; axis++)
            status = define_own(order[i], axis, dataset, err);
    free(order);
    return status;
}
