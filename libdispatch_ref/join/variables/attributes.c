#include "join/variables/attributes.h"

#include "join/attrs/edits.h"
#include "join/attrs/meanings.h"
#include "join/attrs/values.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

#define MOST_SHOWN_BYTES 60
#define MOST_OPTION_BYTES 400

/* A variable's inputs, and in front of them a withdrawn one that is still compared; then null. */
static const struct ncref_input_var *input_at(const struct ncref_joined_var *joined, size_t i)
{
    if (joined->withdrawn && joined->withdrawn->rules.is_compared && i-- == 0)
        return joined->withdrawn;
    return i < joined->count ? joined->inputs[i] : NULL;
}

/* Maps the name of each attribute to the first input's variable that has it. */
static int list_names(const struct ncref_joined_var *joined, struct ncref_map *names,
                      struct ncref_error *err)
{
    const struct ncref_input_var *from;
    for (size_t i = 0; (from = input_at(joined, i)); i++) {
        for (size_t a = 0; a < from->var->attrs.count; a++) {
            const struct ncref_attr *attr = &from->var->attrs.items[a];
            if (!ncref_map_get(names, attr->name) && !ncref_attr_is_blank(attr))
                NCREF_TRY(ncref_map_put(names, attr->name, from, err));
        }
    }
    return NC_NOERR;
}

/* Seeks an input with which an entry of those names makes a pair that qualifies. */
static bool find_pair(const struct ncref_joined_var *joined, const struct ncref_map_entry *name,
                      bool (*qualifies)(const struct ncref_attr_pair *),
                      struct ncref_attr_pair *pair)
{
    pair->from = name->value;
    pair->attr = ncref_input_var_attr(pair->from, name->key);
    for (size_t i = 0; (pair->other = input_at(joined, i)); i++)
        if (pair->other != pair->from && qualifies(pair))
            return true;
    return false;
}

static void print_value(const struct ncref_input_var *from, const char *name,
                        struct ncref_buf *text)
{
    const struct ncref_attr *attr = ncref_input_var_attr(from, name);
    const char *quote = attr && !ncref_type_is_number(attr->type) ? "\"" : "";
    ncref_buf_puts(text, attr ? quote : "none");
    size_t end = text->size + MOST_SHOWN_BYTES;
    if (attr)
        ncref_attr_print(attr, text);
    if (text->size > end) {
        ncref_buf_truncate(text, end);
        ncref_buf_puts(text, "...");
    }
    ncref_buf_printf(text, "%s in %s", quote, from->input->name);
}

/* Describes the first conflict, and adds to `remedy` the option that would settle each. */
static int list_conflicts(struct ncref_joined_var *joined, struct ncref_buf *conflict,
                          struct ncref_buf *remedy, struct ncref_error *err)
{
    struct ncref_map names = {0};
    int status = list_names(joined, &names, err);
    for (size_t i = 0; i < names.count; i++) {
        struct ncref_attr_pair pair;
        if (!find_pair(joined, &names.entries[i], ncref_attr_changes_meaning, &pair))
            continue;
        /* What else there is to say of its packing depends on how this is settled. */
        joined->is_refused |= ncref_is_packing_name(pair.attr->name) ||
                              ncref_attr_stands_for(pair.from->var, pair.attr);
        if (conflict->size == 0) {
            ncref_buf_printf(conflict, "%s:%s differs: ", joined->name, pair.attr->name);
            print_value(pair.from, pair.attr->name, conflict);
            ncref_buf_puts(conflict, " and ");
            print_value(pair.other, pair.attr->name, conflict);
        }
        if (remedy->size < MOST_OPTION_BYTES)
            ncref_attr_option_print(pair.from->var, pair.attr->name, pair.attr, remedy);
    }
    ncref_map_reset(&names, NULL);
    return status;
}

int ncref_attributes_check(const struct ncref_catalog *catalog, struct ncref_error *err)
{
    struct ncref_buf conflict = {0};
    struct ncref_buf remedy = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < catalog->vars.count && status == NC_NOERR; i++)
        status = list_conflicts(catalog->vars.entries[i].value, &conflict, &remedy, err);
    if (conflict.failed || remedy.failed)
        status = NCREF_FAIL_MEMORY(err);
    else if (conflict.size > 0)
        status = NCREF_FAIL(err, NCREF_ECLASH, "%s; if one meaning holds for all sources, add%s",
                            conflict.data, remedy.data);
    ncref_buf_reset(&conflict);
    ncref_buf_reset(&remedy);
    return status;
}

static int fail_unpacking(const struct ncref_joined_var *joined, const struct ncref_var *var,
                          const struct ncref_attr *attr, struct ncref_error *err)
{
    const char *cf_name = ncref_attr_stands_for(var, attr);
    struct ncref_buf remedy = {0};
    struct ncref_attr value = *attr;
    value.name = (char *)""; /* so that text becomes a number */
    if (strcmp(cf_name, "scale_factor") != 0 && strcmp(cf_name, "add_offset") != 0)
        ncref_attr_option_print(var, cf_name, &value, &remedy);
    if (remedy.size == 0 || strcmp(cf_name, attr->name) != 0)
        ncref_attr_option_print(var, attr->name, NULL, &remedy);
    ncref_error_set(err, NCREF_ECLASH,
                    "%s is packed or masked differently by %s and %s, and its %s would not hold "
                    "once it is unpacked, as only a number named %s is applied: add%s",
                    joined->name, joined->inputs[0]->input->name,
                    joined->inputs[joined->count - 1]->input->name, attr->name, cf_name,
                    remedy.failed ? " --attr" : remedy.data);
    ncref_buf_reset(&remedy);
    return NCREF_ECLASH;
}

/* Unpacking changes the numbers that an attribute such as `Slope` or `nodata` speaks of. */
static int check_unpacking(const struct ncref_joined_var *joined, const char *name,
                           struct ncref_error *err)
{
    for (size_t i = 0; i < joined->count; i++) {
        const struct ncref_var *var = joined->inputs[i]->var;
        const struct ncref_attr *attr = ncref_input_var_attr(joined->inputs[i], name);
        if (attr && ncref_attr_stands_for(var, attr) && !ncref_attr_repeats_packing(var, attr) &&
            (ncref_is_packing_name(name) || ncref_var_is_scaled(var)))
            return fail_unpacking(joined, var, attr, err);
    }
    return NC_NOERR;
}

/* The join itself brings units and packing together, and says so. */
static bool is_reconciled(const char *name, const struct ncref_conversion *conversion)
{
    return strcmp(name, "units") == 0 || strcmp(name, "calendar") == 0 ||
           strcmp(name, "_FillValue") == 0 ||
           (ncref_is_packing_name(name) && conversion->inputs_differ);
}

int ncref_attributes_review(const struct ncref_joined_var *joined,
                            const struct ncref_conversion *conversion, struct ncref_map *differing,
                            struct ncref_error *err)
{
    struct ncref_map names = {0};
    int status = list_names(joined, &names, err);
    for (size_t i = 0; i < names.count && status == NC_NOERR; i++) {
        const char *name = names.entries[i].key;
        struct ncref_attr_pair pair;
        if (conversion->kind == NCREF_UNPACKED)
            status = check_unpacking(joined, name, err);
        if (status != NC_NOERR || is_reconciled(name, conversion) ||
            !find_pair(joined, &names.entries[i], ncref_attr_differs, &pair))
            continue;
        char *key = ncref_format("%s:%s", joined->name, name);
        status = key ? ncref_map_put(differing, key, NULL, err) : NCREF_FAIL_MEMORY(err);
        free(key);
    }
    ncref_map_reset(&names, NULL);
    return status;
}

/* `actual_range` tells of one input's values, so it stays only if all say the same. */
static bool still_holds(const struct ncref_joined_var *joined,
                        const struct ncref_conversion *conversion, const struct ncref_attr *attr)
{
    if (ncref_is_packing_name(attr->name) ||
        ncref_attr_repeats_packing(joined->inputs[0]->var, attr))
        return conversion->kind == NCREF_AS_STORED;
    if (strcmp(attr->name, "actual_range") != 0 || joined->axis < 0)
        return true;
    for (size_t i = 1; i < joined->count; i++)
        if (!ncref_attr_equals(attr, ncref_attrs_find(&joined->inputs[i]->var->attrs, attr->name)))
            return false;
    return conversion->kind != NCREF_REBASED;
}

/* Whether a later input names the default fill, as one with a gap does. Python masks it only then.
 */
static bool names_default_fill(const struct ncref_joined_var *joined,
                               const struct ncref_conversion *conversion)
{
    if (joined->axis < 0 || conversion->inputs_differ)
        return false;
    for (size_t i = 1; i < joined->count; i++) {
        const struct ncref_attr *fill = ncref_input_var_attr(joined->inputs[i], "_FillValue");
        if (fill && fill->type == conversion->type && ncref_type_is_number(fill->type) &&
            ncref_value_equals(fill->type, fill->values, ncref_type_default_fill(fill->type)))
            return true;
    }
    return false;
}

int ncref_attributes_define(const struct ncref_joined_var *joined,
                            const struct ncref_conversion *conversion, struct ncref_attrs *attrs,
                            struct ncref_error *err)
{
    const struct ncref_var *model = joined->inputs[0]->var;
    for (size_t i = 0; i < model->attrs.count; i++) {
        const struct ncref_attr *attr = &model->attrs.items[i];
        bool keeps_fill = conversion->keeps_fill && strcmp(attr->name, "_FillValue") == 0;
        if (keeps_fill || still_holds(joined, conversion, attr))
            NCREF_TRY(
                ncref_attrs_put(attrs, attr->name, attr->type, attr->length, attr->values, err));
    }
    if (conversion->kind == NCREF_AS_STORED && conversion->has_missing)
        return ncref_attrs_put(attrs, "_FillValue", conversion->type, 1, &conversion->fill, err);
    bool needs_fill = conversion->kind == NCREF_UNPACKED || conversion->has_missing ||
                      names_default_fill(joined, conversion);
    if (!needs_fill || ncref_attrs_find(attrs, "_FillValue"))
        return NC_NOERR;
    return ncref_attrs_put(attrs, "_FillValue", conversion->type, 1,
                           ncref_type_default_fill(conversion->type), err);
}
