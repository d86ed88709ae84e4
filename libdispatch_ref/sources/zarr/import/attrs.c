/* A node's JSON attributes as netCDF attributes. */
#include "sources/zarr/import/importer.h"

#include "base/base64.h"
#include "model/names.h"
#include "model/numbers.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct importer {
    const struct ncref_item *attributes;
    nc_type owner_type;
    bool is_packed;
    nc_type packing_type;   /* of scale_factor and add_offset, or NC_NAT to infer each one's */
    struct ncref_map types; /* these three map names to JSON items */
    struct ncref_map exact;
    struct ncref_map taken; /* filled when the first name needs mending */
    struct ncref_numbers numbers;
    struct ncref_attrs *attrs;
    struct ncref_error *err;
};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static int list_members(const struct ncref_item *object, struct ncref_map *members,
                        struct ncref_error *err)
{
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, object)
        if (item->name)
            NCREF_TRY(ncref_map_put(members, item->name, item, err));
    return NC_NOERR;
}

/* A string as itself, and anything else as its JSON. */
static int put_text(struct importer *in, const char *name, const struct ncref_item *item)
{
    if (ncref_json_is_string(item))
        return ncref_attrs_put(in->attrs, name, NC_CHAR, ncref_json_text_size(item), item->text,
                               in->err);
    struct ncref_buf text = {0};
    ncref_json_print(item, &text);
    int status = text.failed
                     ? NCREF_FAIL_MEMORY(in->err)
                     : ncref_attrs_put(in->attrs, name, NC_CHAR, text.size, text.data, in->err);
    ncref_buf_reset(&text);
    return status;
}

static bool holds_strings(const struct ncref_item *item, bool allows_null)
{
    if (!ncref_json_is_array(item))
        return ncref_json_is_string(item);
    const struct ncref_item *element;
    NCREF_JSON_EACH (element, item)
        if (!ncref_json_is_string(element) && !(allows_null && ncref_json_is_null(element)))
            return false;
    return true;
}

static int put_strings(struct importer *in, const char *name, const struct ncref_item *item)
{
    if (!ncref_json_is_array(item))
        return ncref_attrs_put(in->attrs, name, NC_STRING, 1, &item->text, in->err);
    const char **strings = calloc((size_t)ncref_json_count(item) + 1, sizeof *strings);
    if (!strings)
        return NCREF_FAIL_MEMORY(in->err);
    size_t count = 0;
    const struct ncref_item *element;
    NCREF_JSON_EACH (element, item)
        strings[count++] = ncref_json_text(element);
    int status = ncref_attrs_put(in->attrs, name, NC_STRING, count, strings, in->err);
    free(strings);
    return status;
}

/* Strings lie one after the other, each with its NUL. */
static int put_bytes(struct importer *in, const char *name, nc_type type,
                     const struct ncref_buf *bytes)
{
    if (type != NC_STRING)
        return ncref_attrs_put(in->attrs, name, type, bytes->size / ncref_type_size(type),
                               bytes->data, in->err);
    const char **strings = calloc(bytes->size + 1, sizeof *strings);
    if (!strings)
        return NCREF_FAIL_MEMORY(in->err);
    size_t count = 0;
    for (size_t at = 0; at < bytes->size; at += strlen(bytes->data + at) + 1)
        strings[count++] = bytes->data + at;
    int status = ncref_attrs_put(in->attrs, name, NC_STRING, count, strings, in->err);
    free(strings);
    return status;
}

/* Finds the bytes that JSON could not hold, unless someone has edited the attribute since. */
static bool read_exact(const struct importer *in, const struct ncref_item *item,
                       struct ncref_buf *bytes)
{
    const struct ncref_item *exact = ncref_map_get(&in->exact, item->name);
    const char *base64 = ncref_json_member_text(exact, "bytes");
    const struct ncref_item *shown = ncref_json_member(exact, "shown");
    if (!base64 || !shown)
        return false;
    ncref_json_print_strict(shown, bytes);
    size_t size = bytes->size;
    ncref_json_print_strict(item, bytes);
    if (bytes->failed || bytes->size != 2 * size ||
        memcmp(bytes->data, bytes->data + size, size) != 0)
        return false;
    ncref_buf_truncate(bytes, 0);
    return ncref_base64_decode(base64, strlen(base64), bytes);
}

static bool read_numbers(struct importer *in, const struct ncref_item *item, bool reads_text)
{
    struct ncref_numbers *numbers = &in->numbers;
    numbers->count = 0;
    numbers->has_reals = false;
    numbers->from_text = false;
    return (reads_text && ncref_numbers_read_base64(item, numbers)) ||
           ncref_numbers_read(item, reads_text, numbers);
}

static int put_numbers(struct importer *in, const char *name, nc_type type)
{
    return ncref_numbers_put(&in->numbers, type, name, in->attrs, in->err);
}

static int put_inferred(struct importer *in, const char *name, const struct ncref_item *item)
{
    if (ncref_json_is_array(item) && !item->first)
        return put_text(in, name, item);
    if (read_numbers(in, item, false))
        return put_numbers(in, name, ncref_numbers_type(&in->numbers));
    if (ncref_json_is_array(item) && holds_strings(item, false))
        return put_strings(in, name, item);
    return put_text(in, name, item);
}

static int put_declared(struct importer *in, const char *name, const struct ncref_item *item,
                        nc_type type)
{
    struct ncref_buf bytes = {0};
    int status;
    if (read_exact(in, item, &bytes))
        status = put_bytes(in, name, type, &bytes);
    else if (bytes.failed)
        status = NCREF_FAIL_MEMORY(in->err);
    else if (type == NC_CHAR)
        status = put_text(in, name, item);
    else if (type == NC_STRING)
        status = holds_strings(item, true) ? put_strings(in, name, item) : put_text(in, name, item);
    else if (read_numbers(in, item, true) && ncref_numbers_fit(&in->numbers, type, true))
        status = put_numbers(in, name, type);
    else
        status = put_inferred(in, name, item);
    ncref_buf_reset(&bytes);
    return status;
}

static int put_fill(struct importer *in, const char *name, const struct ncref_item *item)
{
    nc_type type = in->owner_type;
    if (type == NC_STRING && ncref_json_is_string(item))
        return put_strings(in, name, item);
    if (type == NC_CHAR && ncref_json_is_string(item) && ncref_json_text_size(item) == 1)
        return put_text(in, name, item);
    if (ncref_type_is_number(type) && read_numbers(in, item, true) && in->numbers.count == 1 &&
        ncref_numbers_fit(&in->numbers, type, true))
        return put_numbers(in, name, type);
    return NC_NOERR;
}

/* The type for the numbers just read, of an attribute that CF ties to the variable. */
static nc_type tied_type(const struct importer *in, const char *name)
{
    const struct ncref_numbers *numbers = &in->numbers;
    bool marks_missing = strcmp(name, "missing_value") == 0;
    /* On packed integers, a range in reals is in physical units however round it is. */
    bool is_physical = in->is_packed && !marks_missing && in->owner_type != NC_FLOAT &&
                       (numbers->has_reals || strcmp(name, "actual_range") == 0);
    if (!is_physical &&
        ncref_numbers_fit(numbers, in->owner_type, marks_missing || numbers->from_text))
        return in->owner_type;
    return ncref_numbers_type(numbers);
}

/* Kerchunk writes a classic file's numbers as text, with which CDO misplaces the grid. */
static bool is_projection_parameter(const struct importer *in, const char *name)
{
    static const char *const parameters[] = {"azimuth_of_central_line",
                                             "earth_radius",
                                             "false_easting",
                                             "false_northing",
                                             "grid_north_pole_latitude",
                                             "grid_north_pole_longitude",
                                             "inverse_flattening",
                                             "latitude_of_projection_origin",
                                             "longitude_of_central_meridian",
                                             "longitude_of_prime_meridian",
                                             "longitude_of_projection_origin",
                                             "north_pole_grid_longitude",
                                             "perspective_point_height",
                                             "scale_factor_at_central_meridian",
                                             "scale_factor_at_projection_origin",
                                             "semi_major_axis",
                                             "semi_minor_axis",
                                             "standard_parallel",
                                             "straight_vertical_longitude_from_pole",
                                             "towgs84",
                                             NULL};
    return is_one_of(name, parameters) && ncref_json_member(in->attributes, "grid_mapping_name");
}

static int put_undeclared(struct importer *in, const char *name, const struct ncref_item *item)
{
    static const char *const tied[] = {"missing_value", "valid_min",   "valid_max",  "valid_range",
                                       "actual_range",  "flag_values", "flag_masks", NULL};
    static const char *const packing[] = {"scale_factor", "add_offset", NULL};
    if (in->owner_type != NC_NAT && strcmp(name, "_FillValue") == 0)
        return put_fill(in, name, item);
    if (is_projection_parameter(in, name) && read_numbers(in, item, true))
        return put_numbers(in, name, ncref_numbers_type(&in->numbers));
    if (!ncref_type_is_number(in->owner_type))
        return put_inferred(in, name, item);
    if (is_one_of(name, tied) && read_numbers(in, item, true))
        return put_numbers(in, name, tied_type(in, name));
    if (is_one_of(name, packing) && read_numbers(in, item, true))
        return put_numbers(in, name,
                           in->packing_type ? in->packing_type : ncref_numbers_type(&in->numbers));
    return put_inferred(in, name, item);
}

/* Whether a float that JSON holds as a double has more digits than anyone would type. */
static bool looks_widened(long double value)
{
    char text[40];
    snprintf(text, sizeof text, "%.9g", (double)value);
    return strtod(text, NULL) != (double)value; /* both in the host program's locale */
}

/* The pair's type selects the unpacked type, so it is decided once for both. */
static void infer_packing(struct importer *in)
{
    const struct ncref_item *scale = ncref_json_member(in->attributes, "scale_factor");
    const struct ncref_item *offset = ncref_json_member(in->attributes, "add_offset");
    struct ncref_numbers *pair = &in->numbers;
    in->is_packed = scale || offset;
    if ((scale && !ncref_numbers_read(scale, true, pair)) ||
        (offset && !ncref_numbers_read(offset, true, pair)) || !pair->has_reals)
        return;
    bool was_float = in->owner_type == NC_FLOAT;
    for (size_t i = 0; i < pair->count; i++)
        was_float |= looks_widened(pair->values[i]);
    was_float &= in->owner_type != NC_DOUBLE && ncref_numbers_fit(pair, NC_FLOAT, false);
    in->packing_type = was_float ? NC_FLOAT : NC_DOUBLE;
}

static int import_one(struct importer *in, const struct ncref_item *item)
{
    nc_type declared = ncref_nczarr_type(ncref_json_text(ncref_map_get(&in->types, item->name)));
    if (declared != NC_NAT && strcmp(item->name, NCREF_HIDDEN_FILL) == 0)
        return put_declared(in, "_FillValue", item, declared);
    /* A classic file may really have the names that netCDF-4 reserves. */
    if (ncref_attr_name_is_annotation(item->name) ||
        (declared == NC_NAT && ncref_attr_name_is_reserved(item->name)))
        return NC_NOERR;
    struct ncref_name name = ncref_name_shown(item->name, declared != NC_NAT);
    if (strcmp(name.text, item->name) != 0) {
        if (in->taken.count == 0)
            NCREF_TRY(list_members(in->attributes, &in->taken, in->err));
        NCREF_TRY(ncref_name_claim(&name, &in->taken, in->err));
    }
    NCREF_TRY(declared != NC_NAT ? put_declared(in, name.text, item, declared)
                                 : put_undeclared(in, name.text, item));
    return in->numbers.failed ? NCREF_FAIL_MEMORY(in->err) : NC_NOERR;
}

int ncref_import_attrs(const struct ncref_node *node, nc_type owner_type, struct ncref_attrs *attrs,
                       struct ncref_error *err)
{
    if (!ncref_json_is_object(node->attributes))
        return NC_NOERR;
    struct importer in = {
        .attributes = node->attributes, .owner_type = owner_type, .attrs = attrs, .err = err};
    const struct ncref_item *annotation = ncref_annotation(node, NCREF_NCZARR_ATTR);
    int status = list_members(ncref_json_member(annotation, "types"), &in.types, err);
    if (status == NC_NOERR)
        status = list_members(ncref_json_member(annotation, "exact"), &in.exact, err);
    infer_packing(&in);
    for (const struct ncref_item *item = node->attributes->first; item && status == NC_NOERR;
         item = item->next)
        status = import_one(&in, item);
    ncref_map_reset(&in.types, NULL);
    ncref_map_reset(&in.exact, NULL);
    ncref_map_reset(&in.taken, NULL);
    ncref_numbers_reset(&in.numbers);
    return status;
}
