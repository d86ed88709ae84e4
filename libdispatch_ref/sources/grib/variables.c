/* The variables that hold a GRIB file's fields. */
#include "sources/grib/inventory.h"

#include "base/base64.h"
#include "base/grid.h"
#include "model/grib_ids.h"
#include "sources/grib/axes.h"
#include "sources/grib/define.h"

#include <stdio.h>
#include <stdlib.h>

/* A variable on its way into the data set. */
struct making {
    const struct ncref_grib_variable *from;
    const struct ncref_grib_points *axes[NCREF_GRIB_AXES]; /* null for those that it lacks */
    struct ncref_var *var;
    int outer_rank; /* of the dimensions in front of the grid's */
};

static int put_number(struct ncref_attrs *attrs, const char *key, double number,
                      struct ncref_error *err)
{
    char name[64];
    (void)snprintf(name, sizeof name, "GRIB_%s", key);
    if (isnan(number))
        return NC_NOERR;
    return fabs(number) <= INT_MAX && number == floor(number)
               ? ncref_attrs_put(attrs, name, NC_INT, 1, &(int){(int)number}, err)
               : ncref_attrs_put(attrs, name, NC_DOUBLE, 1, &number, err);
}

static int describe(const struct ncref_grib_entry *field, struct ncref_attrs *attrs,
                    struct ncref_error *err)
{
    const struct ncref_grib_product *product = field->product;
    if (product->attrs)
        return ncref_attrs_put_all(attrs, product->attrs, err);
    const struct ncref_grib_geometry *geometry = field->grid->geometry;
    NCREF_TRY(NCREF_GRIB_PUT_TEXTS(
        attrs, err, "long_name", product->long_name, "standard_name", product->standard_name,
        "units", product->units, "GRIB_shortName", product->short_name, "GRIB_typeOfLevel",
        product->level_type, "GRIB_stepType", product->step_type, "GRIB_gridType", geometry->type));
    NCREF_TRY(put_number(attrs, "paramId", product->parameter, err));
    NCREF_TRY(put_number(attrs, "uvRelativeToGrid", geometry->has_grid_winds, err));
    for (size_t i = 0; i < NCREF_GRIB_TRAITS; i++)
        NCREF_TRY(put_number(attrs, ncref_grib_traits[i].key, product->traits[i], err));
    return ncref_attrs_put(attrs, "_FillValue", NC_FLOAT, 1, &(float){NAN}, err);
}

static int put_attrs(const struct making *making, struct ncref_error *err)
{
    const struct ncref_grib_grid *grid = making->from->fields->grid;
    struct ncref_attrs *attrs = &making->var->attrs;
    NCREF_TRY(describe(making->from->fields, attrs, err));
    struct ncref_buf coordinates = {0};
    for (int axis = 0; axis < NCREF_GRIB_AXES; axis++)
        if (making->axes[axis])
            ncref_buf_printf(&coordinates, " %s", making->axes[axis]->var->name);
    if (grid->latitude && grid->longitude)
        ncref_buf_printf(&coordinates, " %s %s", grid->latitude->name, grid->longitude->name);
    if (making->axes[NCREF_GRIB_STEP])
        ncref_buf_puts(&coordinates, " valid_time");
    int status =
        coordinates.failed || !coordinates.data
            ? NCREF_FAIL_MEMORY(err)
            : NCREF_GRIB_PUT_TEXTS(attrs, err, "coordinates", coordinates.data + 1, "grid_mapping",
                                   grid->mapping ? grid->mapping->name : NULL, NCREF_GRIB_ID,
                                   making->from->id);
    ncref_buf_reset(&coordinates);
    return status;
}

static uint64_t chunk_of(const struct making *making, const struct ncref_grib_entry *field)
{
    uint64_t chunk = 0;
    for (int axis = 0; axis < NCREF_GRIB_AXES; axis++)
        if (making->axes[axis])
            chunk = chunk * making->axes[axis]->count +
                    ncref_grib_axis_position(making->axes[axis], field->place.along[axis]);
    return chunk;
}

/* A field that shares its message is fetched alone, so the codec has to bring the grid. */
static struct ncref_item *make_codec(const struct ncref_grib_variable *variable)
{
    bool are_whole = true;
    for (size_t i = 0; i < variable->field_count; i++)
        are_whole &= variable->fields[i].is_whole;
    if (are_whole)
        return ncref_grib_message_codec("values", NC_FLOAT);
    if (variable->fields->grid->field_codec)
        return ncref_json_copy(variable->fields->grid->field_codec);
    const struct ncref_block *message = &variable->fields->grid->message;
    struct ncref_grib_field field;
    struct ncref_error unused;
    if (ncref_grib_first_field(message->data, message->size, &field, &unused) != NC_NOERR)
        return NULL;
    struct ncref_buf text = {0};
    ncref_base64_encode(field.sections[NCREF_GRIB_GRID].bytes, field.sections[NCREF_GRIB_GRID].size,
                        &text);
    struct ncref_item *codec =
        ncref_json_with(ncref_json_pair("id", ncref_json_new_string("grib_field")), "grid",
                        text.failed ? NULL : ncref_json_new_string(text.data));
    ncref_buf_reset(&text);
    return codec;
}

static int put_fields(const struct making *making, struct ncref_error *err)
{
    const struct ncref_grib_entry *fields = making->from->fields;
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(ncref_grib_add_array(making->var, fields->grid->rank, make_codec(making->from),
                                   &index, err));
    for (size_t i = 0; i < making->from->field_count; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_RANGE,
                                .target = fields[i].target,
                                .offset = fields[i].chunk.offset,
                                .length = fields[i].chunk.length};
        NCREF_TRY(ncref_index_put(index, chunk_of(making, &fields[i]), &ref, err));
    }
    return NC_NOERR;
}

/* The intervals of a statistic may differ from field to field, as NOAA's 0-3, 0-6, 6-9 do. */
static int put_starts(const struct making *making, uint64_t *budget, struct ncref_error *err)
{
    struct ncref_var *var = making->var;
    uint64_t count = ncref_volume(making->outer_rank, var->shape, 1);
    if (count > *budget)
        return NCREF_GRIB_FAIL_SPARSE(err);
    *budget -= count;
    char name[NC_MAX_NAME + 1];
    (void)snprintf(name, sizeof name, "%.240s" NCREF_GRIB_START, var->name);
    struct ncref_var *starts = NULL;
    NCREF_TRY(ncref_dataset_add_var(var->group->dataset, var->group, name, NC_DOUBLE,
                                    making->outer_rank, var->dims, &starts, err));
    NCREF_TRY(NCREF_GRIB_PUT_TEXTS(&var->attrs, err, "ancillary_variables", name));
    NCREF_TRY(NCREF_GRIB_PUT_TEXTS(&starts->attrs, err, "long_name",
                                   making->axes[NCREF_GRIB_STEP]
                                       ? "step at which the interval starts"
                                       : "start of the interval, counted from its end",
                                   "units", "hours"));
    NCREF_TRY(ncref_attrs_put(&starts->attrs, "_FillValue", NC_DOUBLE, 1, &(double){NAN}, err));
    double *values = malloc(count * sizeof *values);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    for (size_t i = 0; i < making->from->field_count; i++)
        values[chunk_of(making, &making->from->fields[i])] = making->from->fields[i].place.start;
    int status = ncref_var_put_values(var->group->dataset, starts, values, err);
    free(values);
    return status;
}

static int define_variable(const struct ncref_grib_inventory *inventory,
                           const struct ncref_grib_variable *variable, const char *name,
                           struct ncref_scan *scan, uint64_t *budget, struct ncref_error *err)
{
    const struct ncref_grib_entry *first = variable->fields;
    struct ncref_group *root = scan->dataset->groups[0];
    if (ncref_scan_drops(scan, root, name))
        return NC_NOERR;
    struct making making = {.from = variable};
    struct ncref_dim *dims[NCREF_GRIB_AXES + 2];
    for (int axis = 0; axis < NCREF_GRIB_AXES; axis++) {
        if (first->place.along[axis].value == NCREF_GRIB_NOWHERE)
            continue;
        making.axes[axis] =
            axis < NCREF_GRIB_LEVEL ? &inventory->shared[axis] : &variable->own[axis];
        if (making.axes[axis]->count > 1)
            dims[making.outer_rank++] = making.axes[axis]->var->dims[0];
    }
    for (int axis = 0; axis < first->grid->rank; axis++)
        dims[making.outer_rank + axis] = first->grid->dims[axis];
    NCREF_TRY(ncref_dataset_add_var(scan->dataset, root, name, NC_FLOAT,
                                    making.outer_rank + first->grid->rank, dims, &making.var, err));
    NCREF_TRY(put_attrs(&making, err));
    NCREF_TRY(put_fields(&making, err));
    bool has_intervals = strcmp(first->product->step_type, "instant") != 0;
    return has_intervals ? put_starts(&making, budget, err) : NC_NOERR;
}

/* `names` gets the name for each id. */
static int name_variables(const struct ncref_grib_inventory *inventory,
                          const struct ncref_group *root, struct ncref_map *names,
                          struct ncref_error *err)
{
    struct ncref_map taken = {0};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < root->vars.count; i++)
        status = ncref_map_put(&taken, root->vars.entries[i].key, root, err);
    for (size_t i = 0; status == NC_NOERR && i < root->dims.count; i++)
        status = ncref_map_put(&taken, root->dims.entries[i].key, root, err);
    for (size_t i = 0; status == NC_NOERR && i < inventory->variable_count; i++)
        status = ncref_map_put(names, inventory->variables[i].id, NULL, err);
    if (status == NC_NOERR && names->count < inventory->variable_count)
        status = NCREF_FAIL(err, NCREF_EBROKEN, "two kinds of field have one checksum; split it");
    if (status == NC_NOERR)
        status = ncref_grib_ids_name(names, &taken, err);
    ncref_map_reset(&taken, NULL);
    return status;
}

int ncref_grib_inventory_define(struct ncref_grib_inventory *inventory, struct ncref_scan *scan,
                                struct ncref_error *err)
{
    struct ncref_group *root = scan->dataset->groups[0];
    const struct ncref_grib_product *product = inventory->fields->product;
    if (!product->attrs) {
        NCREF_TRY(put_number(&root->attrs, "edition", product->edition, err));
        NCREF_TRY(put_number(&root->attrs, "subCentre", product->subcentre, err));
        NCREF_TRY(NCREF_GRIB_PUT_TEXTS(&root->attrs, err, "GRIB_centre", product->centre,
                                       "institution", product->institution, "Conventions",
                                       "CF-1.8"));
    }
    NCREF_TRY(ncref_grib_inventory_group(inventory, err));
    NCREF_TRY(ncref_grib_axes_define(inventory, scan->dataset, err));
    for (size_t i = 0; i < inventory->grids.count; i++)
        NCREF_TRY(ncref_grib_grid_define(inventory->grids.entries[i].value, scan->dataset, err));

    struct ncref_map names = {0};
    uint64_t budget = NCREF_GRIB_MOST_TIMES;
    int status = name_variables(inventory, root, &names, err);
    for (size_t i = 0; status == NC_NOERR && i < inventory->variable_count; i++)
        status = define_variable(inventory, &inventory->variables[i], names.entries[i].value, scan,
                                 &budget, err);
    ncref_map_reset(&names, free);
    return status;
}
