/* Changes or leaves out the attributes that --slice, --vars and --drop make false. */
#include "write/plan/plan.h"

#include "model/calendar.h"
#include "sources/zarr/annotations.h"

#include <fnmatch.h>
#include <stdlib.h>

/* How far a data set reaches, as bits. */
enum extent {
    TIME = 1,
    LATITUDE = 2,
    LONGITUDE = 4,
    VERTICAL = 8,
    VALUES = 16, /* those of the variable that has the attribute, or of any for a group */
    ORIGIN = 32, /* where those values start */
    WRF_X = 64,
    WRF_Y = 128,
    WRF_Z = 256,
};
#define HORIZONTAL (LATITUDE | LONGITUDE)
#define TIME_AND_SPACE (TIME | HORIZONTAL | VERTICAL)

static bool matches(const char *pattern, const char *text)
{
    return text && fnmatch(pattern, text, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

/* The extents that an attribute states. The names are those of CF, ACDD, GDAL, GeoZarr,
 * OME-Zarr, WRF, and the archives of NOAA and NASA. */
static unsigned extents_stated_by(const char *name)
{
    static const struct {
        const char *pattern;
        unsigned extents;
    } attributes[] = {
        {"@(actual|data)_@(range|min|max|minimum|maximum)", VALUES},
        {"STATISTICS_@(MINIMUM|MAXIMUM|MEAN|STDDEV|VALID_PERCENT)", VALUES},
        {"time_coverage_@(start|end|duration)", TIME},
        {"@(start|stop|end)_@(time|date)", TIME},
        {"Range@(Beginning|Ending)@(Date|Time)", TIME},
        {"geospatial_lat_@(min|max)", LATITUDE},
        {"@(north|south)@(ernmost_@(latitude|northing)|BoundingCoordinate)", LATITUDE},
        {"geospatial_lon_@(min|max)", LONGITUDE},
        {"@(east|west)@(ernmost_@(longitude|easting)|BoundingCoordinate)", LONGITUDE},
        {"geospatial_vertical_@(min|max)", VERTICAL},
        {"@(geospatial_bounds|GeoTransform|@(spatial|proj):@(bbox|shape|transform))", HORIZONTAL},
        {"@(multiscales|ome)", ORIGIN},
        {"@(WEST-EAST_@(GRID|PATCH)_*|I_PARENT_@(START|END))", WRF_X},
        {"@(SOUTH-NORTH_@(GRID|PATCH)_*|J_PARENT_@(START|END))", WRF_Y},
        {"BOTTOM-TOP_@(GRID|PATCH)_*", WRF_Z},
        {"@(CEN_@(LAT|LON)|corner_@(lats|lons))", WRF_X | WRF_Y},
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
        return TIME;
    if (matches("degree?(s)?(_)n?(orth)", units) || matches("lat?(itude)", name))
        return LATITUDE;
    if (matches("degree?(s)?(_)e?(ast)", units) || matches("lon?(gitude)", name))
        return LONGITUDE;
    bool is_vertical = matches("Z", axis) || ncref_attrs_find(&var->attrs, "positive") ||
                       matches("@(depth|height|altitude|?(p)lev|level)", name);
    return is_vertical ? VERTICAL : 0;
}

/* WRF's coordinates also lie along its time, so only names tell the axes of its grid. */
static unsigned extent_named_by(const struct ncref_dim *dim)
{
    return matches("west_east?(_stag)", dim->name)     ? WRF_X
           : matches("south_north?(_stag)", dim->name) ? WRF_Y
           : matches("bottom_top?(_stag)", dim->name)  ? WRF_Z
                                                       : 0;
}

static bool is_cut(const struct ncref_copy_array *array, int axis)
{
    return array->output->stored->shape[axis] < array->source_shape[axis];
}

/* The extents in time and space that the slices may have changed. One without any coordinate, such
 * as the latitudes of a projected grid, may lie along any dimension that has none either. */
static int find_cut_extents(const struct ncref_copy_plan *plan, unsigned *cut,
                            struct ncref_error *err)
{
    const struct ncref_dataset *source = plan->source;
    struct {
        bool is_cut;
        bool is_explained; /* a coordinate along it alone tells its direction */
    } *dims = calloc(source->dim_count + 1, sizeof *dims);
    if (!dims)
        return NCREF_FAIL_MEMORY(err);
    bool has_unknown_cut = false;
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct ncref_copy_array *array = &plan->arrays[i];
        for (int axis = 0; axis < array->slice.rank; axis++) {
            if (array->var && axis < array->var->rank)
                dims[array->var->dims[axis]->id].is_cut |= is_cut(array, axis);
            else
                has_unknown_cut |= is_cut(array, axis);
        }
    }
    unsigned given = 0;
    for (size_t i = 0; i < source->var_count; i++) {
        const struct ncref_var *var = source->vars[i];
        unsigned extent = extent_given_by(var);
        given |= extent;
        for (int axis = 0; extent && axis < var->rank; axis++) {
            *cut |= dims[var->dims[axis]->id].is_cut ? extent : 0;
            dims[var->dims[axis]->id].is_explained |= var->rank == 1;
        }
    }
    for (size_t i = 0; i < source->dim_count; i++) {
        has_unknown_cut |= dims[i].is_cut && !dims[i].is_explained;
        *cut |= dims[i].is_cut ? extent_named_by(source->dims[i]) : 0;
    }
    *cut |= has_unknown_cut ? TIME_AND_SPACE & ~given : 0;
    free(dims);
    return NC_NOERR;
}

/* netCDF's types of a node's attributes are noted in the node, or for a v3 array in its `parent`.
 */
static void leave_out(struct ncref_documents *documents, const struct ncref_documents *parent,
                      struct ncref_item *attribute)
{
    struct ncref_item *notes = ncref_json_member(
        parent ? ncref_json_member(parent->attributes, NCREF_MEMBER_ANNOTATIONS) : NULL,
        ncref_key_leaf(documents->path));
    struct ncref_item *note =
        ncref_json_member(notes ? notes : documents->attributes, NCREF_NCZARR_ATTR);
    ncref_json_remove_member(ncref_json_member(note, "types"), attribute->name);
    ncref_json_remove_member(ncref_json_member(note, "exact"), attribute->name);
    ncref_json_free(ncref_json_take(documents->attributes, attribute));
}

/* `group` is the node's in the source, if that is known. False without memory. */
static bool update_node(const struct ncref_copy_plan *plan, const struct ncref_group *group,
                        struct ncref_documents *documents, const struct ncref_documents *parent,
                        unsigned cut)
{
    bool ok = true;
    for (struct ncref_item *next, *item = documents->attributes->first; ok && item; item = next) {
        next = item->next;
        struct ncref_buf text = {0};
        bool is_false =
            (cut && (extents_stated_by(item->name) & cut)) ||
            ncref_link_prune(plan, group ? group : plan->source->groups[0], item, &text);
        ok = !text.failed;
        if (is_false && text.size == 0)
            leave_out(documents, parent, item);
        else if (is_false && ok)
            ok =
                ncref_json_set(documents->attributes, item->name, ncref_json_new_string(text.data));
        ncref_buf_reset(&text);
    }
    return ok;
}

int ncref_update_attributes(const struct ncref_copy_plan *plan, struct ncref_error *err)
{
    unsigned cut = 0;
    NCREF_TRY(find_cut_extents(plan, &cut, err));
    unsigned any_values = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < plan->array_count; i++) {
        const struct ncref_copy_array *array = &plan->arrays[i];
        unsigned values = 0;
        for (int axis = 0; axis < array->slice.rank; axis++)
            values |=
                (is_cut(array, axis) ? VALUES : 0) | (array->slice.first[axis] > 0 ? ORIGIN : 0);
        any_values |= values;
        ok = update_node(plan, array->var ? array->var->group : NULL, &array->output->documents,
                         ncref_output_group_of(&plan->output, array->output), cut | values);
    }
    for (size_t i = 0; ok && i < plan->output.groups.count; i++) {
        struct ncref_documents *documents = plan->output.groups.entries[i].value;
        char *path = ncref_format("/%s", documents->path);
        ok = path && update_node(plan, ncref_dataset_find_group(plan->source, path), documents,
                                 NULL, cut | any_values);
        free(path);
    }
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}
