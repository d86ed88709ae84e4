#include "write/plan/extents.h"

#include "model/calendar.h"

#include <fnmatch.h>
#include <stdlib.h>

#define HORIZONTAL (NCREF_EXTENT_LATITUDE | NCREF_EXTENT_LONGITUDE)
#define TIME_AND_SPACE (NCREF_EXTENT_TIME | HORIZONTAL | NCREF_EXTENT_VERTICAL)

static bool matches(const char *pattern, const char *text)
{
    return text && fnmatch(pattern, text, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

/* The names are those of CF, ACDD, GDAL, GeoZarr, and the archives of NOAA and NASA. */
unsigned ncref_extents_stated_by(const char *name)
{
    static const struct {
        const char *pattern;
        unsigned extents;
    } attributes[] = {
        {"@(actual|data)_@(range|min|max|minimum|maximum)", NCREF_EXTENT_VALUES},
        {"STATISTICS_@(MINIMUM|MAXIMUM|MEAN|STDDEV|VALID_PERCENT)", NCREF_EXTENT_VALUES},
        {"time_coverage_@(start|end|duration)", NCREF_EXTENT_TIME},
        {"@(start|stop|end)_@(time|date)", NCREF_EXTENT_TIME},
        {"Range@(Beginning|Ending)@(Date|Time)", NCREF_EXTENT_TIME},
        {"geospatial_lat_@(min|max)", NCREF_EXTENT_LATITUDE},
        {"@(north|south)@(ernmost_@(latitude|northing)|BoundingCoordinate)", NCREF_EXTENT_LATITUDE},
        {"geospatial_lon_@(min|max)", NCREF_EXTENT_LONGITUDE},
        {"@(east|west)@(ernmost_@(longitude|easting)|BoundingCoordinate)", NCREF_EXTENT_LONGITUDE},
        {"geospatial_vertical_@(min|max)", NCREF_EXTENT_VERTICAL},
        {"@(geospatial_bounds|GeoTransform|@(spatial|proj):@(bbox|shape|transform))", HORIZONTAL},
    };
    for (size_t i = 0; i < NCREF_COUNT_OF(attributes); i++)
        if (matches(attributes[i].pattern, name))
            return attributes[i].extents;
    return 0;
}

/* The extent for which the variable is a coordinate, or 0. */
static unsigned extent_given_by(const struct ncref_var *var)
{
    const char *units = ncref_attrs_text(&var->attrs, "units");
    const char *axis = ncref_attrs_text(&var->attrs, "axis");
    const char *name = ncref_attrs_text(&var->attrs, "standard_name");
    name = name ? name : var->name;
    if (ncref_units_are_time(units) || matches("T", axis) || matches("time", name))
        return NCREF_EXTENT_TIME;
    if (matches("degree?(s)?(_)n?(orth)", units) || matches("lat?(itude)", name))
        return NCREF_EXTENT_LATITUDE;
    if (matches("degree?(s)?(_)e?(ast)", units) || matches("lon?(gitude)", name))
        return NCREF_EXTENT_LONGITUDE;
    bool is_vertical = matches("Z", axis) || ncref_attrs_find(&var->attrs, "positive") ||
                       matches("@(depth|height|altitude|?(p)lev|level)", name);
    return is_vertical ? NCREF_EXTENT_VERTICAL : 0;
}

struct dim_use {
    bool is_cut;
    bool is_explained; /* a coordinate along it alone tells its direction */
};

/* An extent without any coordinate, such as the latitudes of a projected grid, may lie along any
 * dimension that has none either. */
static unsigned judge(const struct ncref_dataset *source, struct dim_use *dims,
                      bool has_unknown_cut)
{
    unsigned given = 0;
    unsigned cut = 0;
    for (size_t i = 0; i < source->var_count; i++) {
        const struct ncref_var *var = source->vars[i];
        unsigned extent = extent_given_by(var);
        given |= extent;
        for (int axis = 0; extent && axis < var->rank; axis++) {
            cut |= dims[var->dims[axis]->id].is_cut ? extent : 0;
            dims[var->dims[axis]->id].is_explained |= var->rank == 1;
        }
    }
    for (size_t i = 0; i < source->dim_count; i++)
        has_unknown_cut |= dims[i].is_cut && !dims[i].is_explained;
    return cut | (has_unknown_cut ? TIME_AND_SPACE & ~given : 0);
}

int ncref_extents_cut(const struct ncref_copy_plan *plan, unsigned *extents,
                      struct ncref_error *err)
{
    struct dim_use *dims = calloc(plan->source->dim_count + 1, sizeof *dims);
    if (!dims)
        return NCREF_FAIL_MEMORY(err);
    bool has_unknown_cut = false;
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct ncref_copy_array *array = &plan->arrays[i];
        for (int axis = 0; axis < array->taken.rank; axis++) {
            bool is_cut = array->output->stored->shape[axis] < array->source_shape[axis];
            if (array->var && axis < array->var->rank)
                dims[array->var->dims[axis]->id].is_cut |= is_cut;
            else
                has_unknown_cut |= is_cut;
        }
    }
    *extents = judge(plan->source, dims, has_unknown_cut);
    free(dims);
    return NC_NOERR;
}
