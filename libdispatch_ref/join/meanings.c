/* The attributes of a variable that differ between inputs. The result has the first input's, so
 * those that say what the values mean stop the join, and the others are reported. */
#include "join/attr_option.h"
#include "join/attr_values.h"
#include "model/types.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MOST_SHOWN_BYTES 60
#define MOST_OPTION_BYTES 400
#define DEGREES_AROUND 360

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

/* An attribute of one holding, and the holding that it is compared with. */
struct attr_pair {
    const struct ncref_holding *holding;
    const struct ncref_attr *attr;
    const struct ncref_holding *other;
};

static const struct ncref_attr *attr_of(const struct ncref_holding *holding, const char *name)
{
    const struct ncref_attr *attr = ncref_attrs_find(&holding->var->attrs, name);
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

/* The CF attribute whose work this one does without a join being able to apply it, or null. */
static const char *stands_for(const struct ncref_var *var, const struct ncref_attr *attr)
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
    const char *cf_name = stands_for(var, attr);
    return cf_name && cf_says(var, cf_name, attr);
}

/* Unlike a description, scaling that one file lacks is a difference: its values are not scaled. */
static bool packs_alike(const struct attr_pair *pair, const char *cf_name)
{
    const struct ncref_var *var = pair->other->var;
    const struct ncref_attr *own = attr_of(pair->other, pair->attr->name);
    if (cf_says(pair->holding->var, cf_name, pair->attr) &&
        (!own || !stands_for(var, own) || cf_says(var, cf_name, own)))
        return true;
    if (own)
        return ncref_attr_values_agree(own, pair->attr, 0);
    for (size_t i = 0; i < var->attrs.count; i++) {
        const char *other_name = stands_for(var, &var->attrs.items[i]);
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

static bool is_grid_mapping(const struct ncref_holding *holding)
{
    return holding->is_grid_mapping ||
           (holding->var->rank == 0 &&
            (attr_of(holding, "grid_mapping_name") || attr_of(holding, "crs_wkt") ||
             attr_of(holding, "spatial_ref")));
}

static bool states_meaning(const char *name)
{
    static const char *const names[] = {
        "standard_name",     "cell_methods", "grid_mapping",  "positive",  "flag_meanings",
        "flag_values",       "flag_masks",   "month_lengths", "leap_year", "leap_month",
        "grid_mapping_name", "crs_wkt",      "spatial_ref"};
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool changes_meaning(const struct attr_pair *pair)
{
    const struct ncref_attr *attr = pair->attr;
    const struct ncref_attr *other = attr_of(pair->other, attr->name);
    if (is_grid_mapping(pair->holding) || is_grid_mapping(pair->other))
        return !projects_alike(attr, other);
    const char *cf_name = stands_for(pair->holding->var, attr);
    if (cf_name)
        return !packs_alike(pair, cf_name);
    if (other && (cf_name = stands_for(pair->other->var, other)))
        return !packs_alike(&(struct attr_pair){pair->other, other, pair->holding}, cf_name);
    if (!other || !states_meaning(attr->name) || ncref_attr_values_agree(attr, other, 0))
        return false;
    return strcmp(attr->name, "grid_mapping") != 0 ||
           !are_one_projection(pair->holding->grid_mapping, pair->other->grid_mapping);
}

/* The join itself brings units and packing together, and says so. */
static bool is_worth_reporting(const struct attr_pair *pair)
{
    const struct ncref_attr *attr = pair->attr;
    const struct ncref_attr *other = attr_of(pair->other, attr->name);
    if (strcmp(attr->name, "units") == 0 || strcmp(attr->name, "calendar") == 0 ||
        (ncref_is_packing_name(attr->name) &&
         (pair->holding->joined->compares_physical || strcmp(attr->name, "_FillValue") == 0)))
        return false;
    if (!other)
        return true;
    const char *text = ncref_attrs_text(&pair->holding->var->attrs, attr->name);
    const char *other_text = ncref_attrs_text(&pair->other->var->attrs, attr->name);
    if (text && other_text && !states_meaning(attr->name) && !is_grid_mapping(pair->holding))
        return strcmp(text, other_text) != 0;
    return !ncref_attr_values_agree(attr, other, 0);
}

static void print_value(const struct ncref_holding *holding, const char *name,
                        struct ncref_buf *text)
{
    const struct ncref_attr *attr = attr_of(holding, name);
    const char *quote = attr && !ncref_type_is_number(attr->type) ? "\"" : "";
    ncref_buf_puts(text, attr ? quote : "none");
    size_t end = text->size + MOST_SHOWN_BYTES;
    if (attr)
        ncref_attr_print(attr, text);
    if (text->size > end) {
        ncref_buf_truncate(text, end);
        ncref_buf_puts(text, "...");
    }
    ncref_buf_printf(text, "%s in %s", quote, holding->input->name);
}

/* The first conflict is described, and each adds the option that would settle it. */
static void add_conflict(struct ncref_plan *plan, const struct attr_pair *pair)
{
    struct ncref_buf *text = &plan->conflict;
    if (text->size == 0) {
        ncref_buf_printf(text, "%s:%s differs: ", ncref_joined_name(pair->holding->joined),
                         pair->attr->name);
        print_value(pair->holding, pair->attr->name, text);
        ncref_buf_puts(text, " and ");
        print_value(pair->other, pair->attr->name, text);
    }
    if (plan->remedy.size < MOST_OPTION_BYTES)
        ncref_attr_option_print(pair->holding->var, pair->attr->name, pair->attr, &plan->remedy);
}

static int list_differing(struct ncref_plan *plan, const struct attr_pair *pair)
{
    char *key = ncref_format("%s:%s", ncref_joined_name(pair->holding->joined), pair->attr->name);
    bool is_listed = key && ncref_map_add(&plan->differing_attrs, key, strlen(key));
    free(key);
    return is_listed ? NC_NOERR : NCREF_FAIL_MEMORY(plan->err);
}

/* The variable's holdings, and before them the base's if it still speaks for unchanged files. */
static const struct ncref_holding *holding_at(const struct ncref_plan *plan,
                                              const struct ncref_joined_var *joined, size_t i)
{
    if (joined->replaced && plan->keeps_files && i-- == 0)
        return joined->replaced;
    return i < joined->holding_count ? joined->holdings[i] : NULL;
}

typedef int attr_visitor(struct ncref_plan *plan, struct attr_pair pair);

/* Visits each name of an attribute once, with the first holding that has it. */
static int each_attr(struct ncref_plan *plan, const struct ncref_joined_var *joined,
                     attr_visitor *visit)
{
    struct ncref_map seen = {0};
    int status = NC_NOERR;
    const struct ncref_holding *holding;
    for (size_t h = 0; (holding = holding_at(plan, joined, h)) && status == NC_NOERR; h++) {
        const struct ncref_attrs *attrs = &holding->var->attrs;
        for (size_t i = 0; i < attrs->count && status == NC_NOERR; i++) {
            const struct ncref_attr *attr = &attrs->items[i];
            size_t known = seen.count;
            if (!ncref_attr_is_blank(attr) && !ncref_map_add(&seen, attr->name, strlen(attr->name)))
                status = NCREF_FAIL_MEMORY(plan->err);
            if (seen.count > known)
                status = visit(plan, (struct attr_pair){holding, attr, NULL});
        }
    }
    ncref_map_reset(&seen, NULL);
    return status;
}

static bool find_other(const struct ncref_plan *plan, struct attr_pair *pair,
                       bool (*qualifies)(const struct attr_pair *))
{
    for (size_t i = 0; (pair->other = holding_at(plan, pair->holding->joined, i)); i++)
        if (pair->other != pair->holding && qualifies(pair))
            return true;
    return false;
}

static int check_attr(struct ncref_plan *plan, struct attr_pair pair)
{
    if (find_other(plan, &pair, changes_meaning))
        add_conflict(plan, &pair);
    return NC_NOERR;
}

int ncref_plan_meanings(struct ncref_plan *plan)
{
    for (size_t i = 0; i < plan->vars.count; i++)
        NCREF_TRY(each_attr(plan, ncref_plan_var_at(plan, i), check_attr));
    if (plan->conflict.failed || plan->remedy.failed)
        return NCREF_FAIL_MEMORY(plan->err);
    if (plan->conflict.size == 0)
        return NC_NOERR;
    return NCREF_FAIL(plan->err, NCREF_ECLASH, "%s; if one meaning holds for all sources, add%s",
                      plan->conflict.data, plan->remedy.data);
}

/* Unpacking changes the numbers that an attribute in another spelling speaks of. */
static bool is_scaled(const struct ncref_holding *holding)
{
    struct ncref_packing packing;
    struct ncref_error unused;
    return ncref_holding_packing(holding, &packing, &unused) == NC_NOERR &&
           (packing.scale != 1 || packing.offset != 0);
}

static int fail_unpacking(struct ncref_plan *plan, const struct attr_pair *pair,
                          const char *cf_name)
{
    const struct ncref_joined_var *joined = pair->holding->joined;
    struct ncref_attr value = *pair->attr;
    value.name = (char *)""; /* so that text becomes a number */
    if (strcmp(cf_name, "scale_factor") != 0 && strcmp(cf_name, "add_offset") != 0)
        ncref_attr_option_print(pair->holding->var, cf_name, &value, &plan->remedy);
    if (plan->remedy.size == 0 || strcmp(cf_name, pair->attr->name) != 0)
        ncref_attr_option_print(pair->holding->var, pair->attr->name, NULL, &plan->remedy);
    if (plan->remedy.failed)
        return NCREF_FAIL_MEMORY(plan->err);
    return NCREF_FAIL(plan->err, NCREF_ECLASH,
                      "%s is packed or masked differently by %s and %s, and its %s would not hold "
                      "once it is unpacked, as only a number named %s is applied: add%s",
                      ncref_joined_name(joined), joined->holdings[0]->input->name,
                      joined->holdings[joined->holding_count - 1]->input->name, pair->attr->name,
                      cf_name, plan->remedy.data);
}

static int review_attr(struct ncref_plan *plan, struct attr_pair pair)
{
    const struct ncref_joined_var *joined = pair.holding->joined;
    for (size_t i = 0; joined->conversion == NCREF_UNPACKED && i < joined->holding_count; i++) {
        struct attr_pair own = {joined->holdings[i], attr_of(joined->holdings[i], pair.attr->name),
                                NULL};
        const char *cf_name = own.attr ? stands_for(own.holding->var, own.attr) : NULL;
        if (cf_name && !cf_says(own.holding->var, cf_name, own.attr) &&
            (ncref_is_packing_name(own.attr->name) || is_scaled(own.holding)))
            return fail_unpacking(plan, &own, cf_name);
    }
    return find_other(plan, &pair, is_worth_reporting) ? list_differing(plan, &pair) : NC_NOERR;
}

int ncref_plan_other_attrs(struct ncref_plan *plan, struct ncref_joined_var *joined)
{
    return each_attr(plan, joined, review_attr);
}
