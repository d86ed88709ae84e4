#include "join/attrs/meanings.h"

#include "join/attrs/values.h"
#include "model/elements.h"
#include "model/grib_ids.h"
#include "model/types.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DEGREES_AROUND 360

static const char *const packing_names[] = {"scale_factor", "add_offset",    "_Unsigned",
                                            "_FillValue",   "missing_value", "valid_min",
                                            "valid_max",    "valid_range",   NULL};

/* What other conventions call CF's packing attributes, in lower case and letters only. The CF names
 * themselves count where they hold text, which readers do not agree on. */
static const struct spelling {
    const char *letters;
    const char *cf_name;
} spellings[] = {
    {"scalefactor", "scale_factor"},   {"scale", "scale_factor"},
    {"slope", "scale_factor"},         {"scalingfactor", "scale_factor"},
    {"gain", "scale_factor"},          {"multiplier", "scale_factor"},
    {"addoffset", "add_offset"},       {"offset", "add_offset"},
    {"intercept", "add_offset"},       {"scalingoffset", "add_offset"},
    {"missingvalue", "missing_value"}, {"missingvalues", "missing_value"},
    {"missing", "missing_value"},      {"missingdata", "missing_value"},
    {"fillvalue", "missing_value"},    {"fill", "missing_value"},
    {"nodata", "missing_value"},       {"nodatavalue", "missing_value"},
    {"nodatavals", "missing_value"},   {"badvalue", "missing_value"},
    {"undef", "missing_value"},        {"codemissingvalue", "missing_value"},
    {"validrange", "valid_range"},     {"validmin", "valid_min"},
    {"validmax", "valid_max"},
};

bool ncref_is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

bool ncref_is_packing_name(const char *name)
{
    return ncref_is_one_of(name, packing_names);
}

bool ncref_vars_have_same_packing_attrs(const struct ncref_var *var, const struct ncref_var *other)
{
    for (size_t i = 0; packing_names[i]; i++)
        if (!ncref_attr_equals(ncref_attrs_find(&var->attrs, packing_names[i]),
                               ncref_attrs_find(&other->attrs, packing_names[i])))
            return false;
    return var->type == other->type;
}

bool ncref_var_is_scaled(const struct ncref_var *var)
{
    struct ncref_packing packing;
    struct ncref_error unused;
    return ncref_packing_read(&var->attrs, var->type, &packing, &unused) == NC_NOERR &&
           (packing.scale != 1 || packing.offset != 0);
}

bool ncref_var_is_unpacked(const struct ncref_var *var)
{
    for (size_t i = 0; i < var->segment_count; i++)
        if (var->segments[i].translation && var->segments[i].translation->is_packed)
            return true;
    return false;
}

const struct ncref_attr *ncref_input_var_attr(const struct ncref_input_var *from, const char *name)
{
    const struct ncref_attr *attr = ncref_attrs_find(&from->var->attrs, name);
    return ncref_attr_is_blank(attr) ? NULL : attr;
}

static bool equals_number(const struct ncref_attr *attr, double number)
{
    struct ncref_attr other = {.type = NC_DOUBLE, .length = 1, .values = &number};
    return ncref_attr_values_agree(attr, &other, 0);
}

static bool has_any_part(const char *name, const char *const *parts)
{
    while (*parts && !strcasestr(name, *parts))
        parts++;
    return *parts != NULL;
}

const char *ncref_attr_stands_for(const struct ncref_var *var, const struct ncref_attr *attr)
{
    bool is_numeric = ncref_type_is_number(var->type);
    if (is_numeric && ncref_type_is_number(attr->type) && ncref_is_packing_name(attr->name))
        return NULL;
    char letters[NC_MAX_NAME + 1];
    size_t size = 0;
    for (const char *c = attr->name; *c && size < NC_MAX_NAME; c++)
        if (isalnum((unsigned char)*c))
            letters[size++] = (char)tolower((unsigned char)*c);
    letters[size] = '\0';
    for (size_t i = 0; i < NCREF_COUNT_OF(spellings); i++)
        if (strcmp(letters, spellings[i].letters) == 0)
            return !is_numeric || ncref_attr_spells_numbers(attr) ? spellings[i].cf_name : NULL;
    return NULL;
}

/* Whether the variable's CF attributes, or their defaults, say what `attr` does. */
static bool cf_says(const struct ncref_var *var, const char *cf_name, const struct ncref_attr *attr)
{
    if (!ncref_type_is_number(var->type))
        return false;
    const struct ncref_attr *cf = ncref_attrs_find(&var->attrs, cf_name);
    if (cf && ncref_type_is_number(cf->type) && ncref_attr_values_agree(cf, attr, 0))
        return true;
    if (strcmp(cf_name, "missing_value") == 0) {
        union ncref_value fill = ncref_var_fill(var);
        struct ncref_attr marker = {.type = var->type, .length = 1, .values = &fill};
        return ncref_attr_values_agree(&marker, attr, 0);
    }
    return !cf && strncmp(cf_name, "valid", 5) != 0 &&
           equals_number(attr, strcmp(cf_name, "scale_factor") == 0);
}

bool ncref_attr_repeats_packing(const struct ncref_var *var, const struct ncref_attr *attr)
{
    const char *cf_name = ncref_attr_stands_for(var, attr);
    return cf_name && cf_says(var, cf_name, attr);
}

/* Unlike a description, scaling that one file lacks is a difference: its values are not scaled. */
static bool packs_alike(const struct ncref_attr_pair *pair, const char *cf_name)
{
    const struct ncref_var *var = pair->other->var;
    const struct ncref_attr *own = ncref_input_var_attr(pair->other, pair->attr->name);
    if (cf_says(pair->from->var, cf_name, pair->attr) &&
        (!own || !ncref_attr_stands_for(var, own) || cf_says(var, cf_name, own)))
        return true;
    if (own)
        return ncref_attr_values_agree(own, pair->attr, 0);
    for (size_t i = 0; i < var->attrs.count; i++) {
        const char *other_name = ncref_attr_stands_for(var, &var->attrs.items[i]);
        if (other_name && strcmp(other_name, cf_name) == 0 &&
            ncref_attr_values_agree(&var->attrs.items[i], pair->attr, 0))
            return true;
    }
    return cf_says(var, cf_name, pair->attr);
}

/* Producers invent their own names for a projection's parameters, so every number counts unless its
 * name tells of something else. Text counts if its name tells of a projection. */
static bool defines_projection(const struct ncref_attr *attr)
{
    static const char *const others[] = {"history", "comment", "date",     "time",     "creat",
                                         "version", "_range",  "_coord",   "modified", "process",
                                         "run",     "uuid",    "descript", NULL};
    static const char *const parts[] = {"grid_mapping", "wkt",       "proj",  "epsg",   "crs",
                                        "srs",          "spatial",   "datum", "ellips", "transform",
                                        "geoid",        "pe_string", "axis",  "zone",   "meridian",
                                        "hemisphere",   NULL};
    const char *text = attr && attr->type == NC_CHAR ? attr->values : "";
    if (!attr || ncref_is_packing_name(attr->name) || strcmp(attr->name, "units") == 0 ||
        has_any_part(attr->name, others) || strcasecmp(text, "unknown") == 0 ||
        strcasecmp(text, "undefined") == 0)
        return false;
    return ncref_attr_spells_numbers(attr) || has_any_part(attr->name, parts);
}

/* `other` is null where a file lacks the attribute, which says nothing unless CF gives a default.
 */
static bool projects_alike(const struct ncref_attr *attr, const struct ncref_attr *other)
{
    static const char *const zero_by_default[] = {"false_easting", "false_northing",
                                                  "longitude_of_prime_meridian",
                                                  "north_pole_grid_longitude", NULL};
    if (!defines_projection(attr))
        return true;
    if (!defines_projection(other))
        return !has_any_part(attr->name, zero_by_default) || equals_number(attr, 0);
    return ncref_attr_values_agree(attr, other,
                                   strstr(attr->name, "longitude") ? DEGREES_AROUND : 0);
}

/* Whether two grid mapping variables, of any names, have a definition in common and none apart. */
static bool are_one_projection(const struct ncref_var *a, const struct ncref_var *b)
{
    bool have_common = false;
    for (int turn = 0; a && b && turn < 2; turn++) {
        const struct ncref_attrs *own = turn == 0 ? &a->attrs : &b->attrs;
        for (const struct ncref_attr *attr = own->items; attr < own->items + own->count; attr++) {
            const struct ncref_attr *other =
                ncref_attrs_find(turn == 0 ? &b->attrs : &a->attrs, attr->name);
            if (!projects_alike(attr, other))
                return false;
            have_common |= defines_projection(attr) && defines_projection(other);
        }
    }
    return have_common;
}

static bool is_grid_mapping(const struct ncref_input_var *from)
{
    return from->is_grid_mapping ||
           (from->var->rank == 0 &&
            (ncref_input_var_attr(from, "grid_mapping_name") ||
             ncref_input_var_attr(from, "crs_wkt") || ncref_input_var_attr(from, "spatial_ref")));
}

static bool states_meaning(const char *name)
{
    static const char *const names[] = {
        "standard_name",     "cell_methods", "grid_mapping",  "positive",    "flag_meanings",
        "flag_values",       "flag_masks",   "month_lengths", "leap_year",   "leap_month",
        "grid_mapping_name", "crs_wkt",      "spatial_ref",   NCREF_GRIB_ID, NULL};
    return ncref_is_one_of(name, names);
}

bool ncref_attr_changes_meaning(const struct ncref_attr_pair *pair)
{
    const struct ncref_attr *attr = pair->attr;
    const struct ncref_attr *other = ncref_input_var_attr(pair->other, attr->name);
    if (is_grid_mapping(pair->from) || is_grid_mapping(pair->other))
        return !projects_alike(attr, other);
    const char *cf_name = ncref_attr_stands_for(pair->from->var, attr);
    if (cf_name)
        return !packs_alike(pair, cf_name);
    if (other && (cf_name = ncref_attr_stands_for(pair->other->var, other)))
        return !packs_alike(&(struct ncref_attr_pair){pair->other, other, pair->from}, cf_name);
    if (!other || !states_meaning(attr->name) || ncref_attr_values_agree(attr, other, 0))
        return false;
    return strcmp(attr->name, "grid_mapping") != 0 ||
           !are_one_projection(pair->from->grid_mapping, pair->other->grid_mapping);
}

bool ncref_attr_differs(const struct ncref_attr_pair *pair)
{
    const struct ncref_attr *attr = pair->attr;
    const struct ncref_attr *other = ncref_input_var_attr(pair->other, attr->name);
    if (!other)
        return true;
    const char *text = ncref_attrs_text(&pair->from->var->attrs, attr->name);
    const char *other_text = ncref_attrs_text(&pair->other->var->attrs, attr->name);
    if (text && other_text && !states_meaning(attr->name) && !is_grid_mapping(pair->from))
        return strcmp(text, other_text) != 0;
    return !ncref_attr_values_agree(attr, other, 0);
}
