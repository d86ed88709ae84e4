/* Variables: their names, types, and the attributes that Zarr keeps elsewhere. */
#include "sources/zarr/import/importer.h"

#include "model/elements.h"
#include "model/names.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"

#include <stdio.h>
#include <string.h>

/* What the variables of one array have in common. */
struct family {
    struct ncref_scope *scope;
    const char *name;
    const struct ncref_imported_array *array;
    int rank;
    struct ncref_dim *dims[2 * NCREF_MAX_RANK + 1]; /* with room for a member's own */
};

static int put_text_if_new(struct ncref_var *var, const char *name, const char *text,
                           struct ncref_error *err)
{
    if (!text || ncref_attrs_find(&var->attrs, name))
        return NC_NOERR;
    return ncref_attrs_put(&var->attrs, name, NC_CHAR, strlen(text), text, err);
}

/* A time's own unit beats any attribute, which could only misread the numbers. */
static int describe_time(struct ncref_var *var, const struct ncref_dtype *dtype,
                         struct ncref_error *err)
{
    static const int64_t not_a_time = NCREF_NOT_A_TIME;
    const char *unit = ncref_dtype_time_unit(dtype);
    bool is_date = dtype->kind == NCREF_KIND_DATETIME;
    if (unit) {
        char units[64];
        snprintf(units, sizeof units, "%s%s", unit, is_date ? " since 1970-01-01 00:00:00" : "");
        NCREF_TRY(ncref_attrs_put(&var->attrs, "units", NC_CHAR, strlen(units), units, err));
    }
    NCREF_TRY(put_text_if_new(var, "calendar", is_date ? "proleptic_gregorian" : NULL, err));
    return ncref_attrs_put(&var->attrs, "_FillValue", NC_INT64, 1, &not_a_time, err);
}

/* Writers put a 0 where they know no fill value. Here it would hide real zeros. */
static bool hides_zero(const struct ncref_var *var, const struct ncref_node *node)
{
    bool has_names = false;
    for (int axis = 0; axis < ncref_import_rank(node); axis++)
        has_names |= ncref_import_dim_name(node, axis) != NULL;
    return !has_names || ncref_var_is_coordinate(var);
}

static bool marks_missing(const struct ncref_var *var, const struct ncref_node *node,
                          const union ncref_value *fill)
{
    /* Kerchunk invents a space for text. */
    if (var->type == NC_STRING)
        return fill->text[0] != '\0' && strcmp(fill->text, " ") != 0;
    if (var->type == NC_CHAR)
        return fill->bytes[0] != '\0' && fill->bytes[0] != ' ';
    double number;
    ncref_converter_for(NC_DOUBLE, var->type)(&number, 1, fill, 1, 1);
    return number != 0 || !hides_zero(var, node);
}

static int show_fill_value(struct ncref_var *var, const struct ncref_array_use *place,
                           struct ncref_error *err)
{
    const struct ncref_node *node = place->node;
    if (node->array->zarr_format != 2 || place->field ||
        ncref_annotation(node, NCREF_NCZARR_ARRAY) || ncref_attrs_find(&var->attrs, "_FillValue"))
        return NC_NOERR;
    bool has_value;
    union ncref_value fill;
    struct ncref_buf text = {0};
    int status = ncref_import_fill_value(place, &has_value, &fill, &text, err);
    if (status == NC_NOERR && has_value && marks_missing(var, node, &fill))
        status = ncref_attrs_put(&var->attrs, "_FillValue", var->type, 1, &fill, err);
    ncref_buf_reset(&text);
    return status;
}

static int describe(struct ncref_var *var, const struct ncref_array_use *place,
                    const struct ncref_dtype *dtype, struct ncref_error *err)
{
    NCREF_TRY(ncref_import_attrs(place->node, var->type, &var->attrs, err));
    switch (dtype->kind) {
    case NCREF_KIND_BOOL:
        return put_text_if_new(var, "dtype", "bool", err);
    case NCREF_KIND_DATETIME:
    case NCREF_KIND_TIMEDELTA:
        return describe_time(var, dtype, err);
    case NCREF_KIND_RAW:
    case NCREF_KIND_UNKNOWN:
        return NC_NOERR;
    default:
        return show_fill_value(var, place, err);
    }
}

/* NCZarr writes a string of at most one byte as "|S1", which everyone else uses for char. */
static nc_type type_of(const struct ncref_importer *in, const struct ncref_node *node,
                       const struct ncref_dtype *dtype)
{
    nc_type type = ncref_dtype_shown_as(dtype);
    const char *spelling = ncref_json_member_text(node->metadata, "dtype");
    if (type != NC_CHAR || !spelling || strcmp(spelling, "|S1") != 0)
        return type;
    const struct ncref_item *root = ncref_store_node_at(in->dataset->store, 0)->attributes;
    bool is_string = ncref_json_member(node->attributes, "_nczarr_maxstrlen") ||
                     ncref_json_member(root, "_nczarr_default_maxstrlen");
    return is_string ? NC_STRING : NC_CHAR;
}

static int choose_name(const struct family *family, const struct ncref_field *field,
                       struct ncref_name *name, struct ncref_error *err)
{
    bool is_from_netcdf = ncref_annotation(family->array->described, NCREF_NCZARR_ARRAY) != NULL;
    const char *stem = family->name;
    if (strncmp(stem, NCREF_NON_COORDINATE, strlen(NCREF_NON_COORDINATE)) == 0 && !is_from_netcdf)
        stem += strlen(NCREF_NON_COORDINATE);
    char wanted[2 * sizeof name->text];
    snprintf(wanted, sizeof wanted, "%s%s%s", stem, field ? "_" : "", field ? field->name : "");
    *name = ncref_name_shown(wanted, is_from_netcdf && !field);
    if (strcmp(name->text, family->name) == 0 && !field)
        return NC_NOERR;
    return ncref_name_claim(name, &family->scope->taken, err);
}

static int add_var(struct ncref_importer *in, struct family *family,
                   const struct ncref_field *field)
{
    const struct ncref_array_use place = {.node = family->array->described, .field = field};
    const struct ncref_dtype *dtype = field ? &field->dtype : &place.node->array->dtype;
    int rank = family->rank;
    for (int axis = 0; field && axis < field->rank; axis++)
        NCREF_TRY(ncref_import_anonymous_dim(in, field->shape[axis], &family->dims[rank++]));
    if (dtype->kind == NCREF_KIND_RAW)
        NCREF_TRY(ncref_import_anonymous_dim(in, dtype->size, &family->dims[rank++]));

    struct ncref_name name;
    NCREF_TRY(choose_name(family, field, &name, in->err));
    struct ncref_var *var;
    NCREF_TRY(ncref_dataset_add_var(in->dataset, family->scope->group, name.text,
                                    type_of(in, place.node, dtype), rank, family->dims, &var,
                                    in->err));
    NCREF_TRY(describe(var, &place, dtype, in->err));
    return family->array->segments ? ncref_import_parts(in, var, family->array)
                                   : ncref_import_array(in, var, &place);
}

int ncref_import_var(struct ncref_importer *in, struct ncref_scope *scope, const char *name,
                     const struct ncref_imported_array *array)
{
    const struct ncref_node *node = array->described;
    const char *scale_name = ncref_json_member_text(node->attributes, "NAME");
    if (scale_name &&
        strncmp(scale_name, NCREF_DIMENSION_ONLY, strlen(NCREF_DIMENSION_ONLY)) == 0 &&
        !ncref_annotation(node, NCREF_NCZARR_ARRAY))
        return NC_NOERR;

    struct family family = {
        .scope = scope, .name = name, .array = array, .rank = ncref_import_rank(node)};
    NCREF_TRY(ncref_import_dims(in, scope, name, node, family.dims));
    const struct ncref_dtype *dtype = &node->array->dtype;
    if (dtype->kind != NCREF_KIND_STRUCT)
        return add_var(in, &family, NULL);
    for (size_t i = 0; i < dtype->field_count; i++) {
        /* numpy spells padding as a field without a name. */
        const char *member = dtype->fields[i].name;
        if (member[0] != '\0' && member[strlen(member) - 1] != '.')
            NCREF_TRY(add_var(in, &family, &dtype->fields[i]));
    }
    return NC_NOERR;
}
