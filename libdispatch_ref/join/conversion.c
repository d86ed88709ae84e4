/* Types, units and packing: what may differ between inputs, and what the result then shows. */
#include "join/plan.h"

#include "join/arrangement.h"
#include "join/attr_option.h"
#include "model/types.h"

#include <string.h>

static const char *const packing_names[] = {"scale_factor", "add_offset",    "_Unsigned",
                                            "_FillValue",   "missing_value", "valid_min",
                                            "valid_max",    "valid_range"};

const char *ncref_holding_text(const struct ncref_holding *holding, const char *name)
{
    const char *text = ncref_attrs_text(&holding->var->attrs, name);
    return text || !holding->bounded ? text : ncref_attrs_text(&holding->bounded->attrs, name);
}

const char *ncref_holding_calendar(const struct ncref_holding *holding)
{
    const char *name = ncref_holding_text(holding, "calendar");
    bool is_explicit =
        ncref_attrs_find(&holding->var->attrs, "month_lengths") ||
        (holding->bounded && ncref_attrs_find(&holding->bounded->attrs, "month_lengths"));
    return is_explicit && (!name || !*name) ? "month_lengths" : name;
}

int ncref_holding_packing(const struct ncref_holding *holding, struct ncref_packing *packing,
                          struct ncref_error *err)
{
    int status = ncref_packing_read(&holding->var->attrs, holding->var->type, packing, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s: %s", holding->input->name, holding->var->name);
    return status;
}

static size_t trimmed_size(const char *text)
{
    size_t size = text ? strlen(text) : 0;
    while (size > 0 && text[size - 1] == ' ')
        size--;
    return size;
}

static bool same_text(const char *a, const char *b)
{
    size_t size = trimmed_size(a);
    return size == trimmed_size(b) && (size == 0 || memcmp(a, b, size) == 0);
}

static int fail_text(const struct ncref_holding *holding, const struct ncref_holding *other,
                     const char *what, const char *text, const char *other_text,
                     struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_ECLASH, "the %s of %s differ: \"%s\" in %s and \"%s\" in %s", what,
                      holding->var->name, other_text ? other_text : "", other->input->name,
                      text ? text : "", holding->input->name);
}

/* Adds to a message the option that gives every input this text as its attribute `name`. */
static int suggest_attr(const struct ncref_holding *holding, const char *name, const char *text,
                        struct ncref_error *err)
{
    bool is_inherited = holding->bounded && !ncref_attrs_find(&holding->var->attrs, name);
    struct ncref_attr value = {.name = (char *)name, .type = NC_CHAR, .values = (void *)text};
    struct ncref_buf option = {0};
    ncref_attr_option_print(is_inherited ? holding->bounded : holding->var, name,
                            text ? &value : NULL, &option);
    struct ncref_error cause = *err;
    if (!option.failed)
        ncref_error_set(err, cause.code, "%s; if one meaning holds for all sources, add%s",
                        cause.text, option.data);
    ncref_buf_reset(&option);
    return NCREF_ECLASH;
}

int ncref_holding_relate(const struct ncref_holding *holding, const struct ncref_holding *other,
                         const char *units, struct ncref_rebase *rebase, struct ncref_error *err)
{
    const char *own = ncref_holding_text(holding, "units");
    const char *calendar = ncref_holding_calendar(holding);
    const char *other_calendar = ncref_holding_calendar(other);
    *rebase = NCREF_SAME_UNITS;
    if (!ncref_calendars_agree(calendar, other_calendar)) {
        fail_text(holding, other, "calendars", calendar, other_calendar, err);
        return suggest_attr(holding, "calendar", ncref_holding_text(other, "calendar"), err);
    }
    if (same_text(own, units) || (own && units && ncref_type_is_number(holding->var->type) &&
                                  ncref_units_relate(own, units, calendar, rebase)))
        return NC_NOERR;
    fail_text(holding, other, "units", own, units, err);
    return suggest_attr(holding, "units", units ? units : own, err);
}

static bool has_packing_attrs_of(const struct ncref_var *var, const struct ncref_var *other)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(packing_names); i++)
        if (!ncref_attr_equals(ncref_attrs_find(&var->attrs, packing_names[i]),
                               ncref_attrs_find(&other->attrs, packing_names[i])))
            return false;
    return var->type == other->type;
}

/* Whether they differ only by the _FillValue that a gap gave the set. gaps.c checks the values. */
static bool can_borrow_fill(const struct ncref_holding *holding, struct ncref_packing own,
                            const struct ncref_holding *base, const struct ncref_packing *packing)
{
    const struct ncref_attr *fill = ncref_attrs_find(&base->var->attrs, "_FillValue");
    if (!base->input->is_base || holding->axis < 0 || !fill || fill->type != holding->var->type ||
        ncref_attrs_find(&holding->var->attrs, "_FillValue") || own.missing_count > 0)
        return false;
    own.missing[own.missing_count++] = packing->missing[0];
    return ncref_packing_equals(&own, packing);
}

static int compare_packing(struct ncref_holding *holding, const struct ncref_holding *model,
                           bool *is_same, struct ncref_error *err)
{
    nc_type type = holding->var->type;
    *is_same = has_packing_attrs_of(holding->var, model->var) ||
               (type == model->var->type && !ncref_type_is_number(type));
    if (*is_same)
        return NC_NOERR;
    if (!ncref_type_is_number(type) || !ncref_type_is_number(model->var->type))
        return fail_text(holding, model, "types", ncref_type_name(type),
                         ncref_type_name(model->var->type), err);
    struct ncref_packing packings[2];
    NCREF_TRY(ncref_holding_packing(holding, &packings[0], err));
    NCREF_TRY(ncref_holding_packing(model, &packings[1], err));
    /* A packing holds doubles, to which the default fill of an int64 and NumPy's NaT are one. */
    union ncref_value fills[] = {ncref_var_fill(holding->var), ncref_var_fill(model->var)};
    bool is_wide = type == NC_INT64 || type == NC_UINT64;
    *is_same = type == model->var->type && ncref_packing_equals(&packings[0], &packings[1]) &&
               (!is_wide || ncref_value_equals(type, &fills[0], &fills[1]));
    holding->borrows_fill = !*is_same && type == model->var->type &&
                            can_borrow_fill(holding, packings[0], model, &packings[1]);
    *is_same |= holding->borrows_fill;
    return NC_NOERR;
}

/* Float if every input's own attributes unpack it to floats. */
int ncref_plan_unpack(struct ncref_joined_var *joined, struct ncref_error *err)
{
    joined->conversion = NCREF_UNPACKED;
    joined->type = NC_FLOAT;
    for (size_t i = 0; i < joined->holding_count; i++) {
        struct ncref_packing packing;
        NCREF_TRY(ncref_holding_packing(joined->holdings[i], &packing, err));
        joined->type = packing.in_float ? joined->type : NC_DOUBLE;
        joined->needs_64_bits |= (packing.type == NC_INT64 || packing.type == NC_UINT64) &&
                                 packing.scale == 1 && packing.offset == 0;
    }
    return NC_NOERR;
}

/* Bounds without units of their own follow their variable into the units that it gets. */
static const char *result_units(const struct ncref_joined_var *joined)
{
    const struct ncref_holding *model = joined->holdings[0];
    const struct ncref_holding *bounded =
        model->bounded ? &model->input->holdings[model->bounded->index] : NULL;
    if (bounded && bounded->joined && !ncref_attrs_text(&model->var->attrs, "units"))
        model = bounded->joined->holdings[0];
    return ncref_holding_text(model, "units");
}

bool ncref_var_is_unpacked(const struct ncref_var *var)
{
    for (size_t i = 0; i < var->segment_count; i++)
        if (var->segments[i].translation && var->segments[i].translation->is_packed)
            return true;
    return false;
}

int ncref_plan_conversion(struct ncref_plan *plan, struct ncref_joined_var *joined)
{
    const struct ncref_holding *model = joined->holdings[0];
    joined->type = model->var->type;
    joined->units = result_units(joined);
    bool is_repacked = false;
    bool is_rebased = false;
    for (size_t i = 0; i < joined->holding_count; i++) {
        struct ncref_holding *holding = joined->holdings[i];
        bool is_same;
        NCREF_TRY(compare_packing(holding, model, &is_same, plan->err));
        NCREF_TRY(ncref_holding_relate(holding, model, joined->units, &holding->rebase, plan->err));
        is_repacked |= !is_same || ncref_var_is_unpacked(holding->var);
        is_rebased |=
            holding->rebase.shift != 0 || holding->rebase.factor != holding->rebase.divisor;
    }
    joined->compares_physical = is_repacked || is_rebased;
    /* A fixed variable is taken whole from the first input, once the others prove equal to it. */
    if (joined->axis < 0) {
        is_repacked = ncref_var_is_unpacked(model->var);
        is_rebased = model->rebase.shift != 0 || model->rebase.factor != model->rebase.divisor;
    }
    if (!is_repacked && !is_rebased)
        return NC_NOERR;
    bool is_coordinate = model->input->key == model || model->bounded;
    if (is_rebased ||
        (joined->is_light && (is_coordinate || ncref_units_are_time(joined->units)))) {
        joined->conversion = NCREF_REBASED;
        return NC_NOERR;
    }
    return ncref_plan_unpack(joined, plan->err);
}

bool ncref_is_packing_name(const char *name)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(packing_names); i++)
        if (strcmp(name, packing_names[i]) == 0)
            return true;
    return false;
}

/* `actual_range` tells of one input's values, so it stays only if all say the same. */
static bool still_holds(const struct ncref_joined_var *joined, const struct ncref_attr *attr)
{
    if (ncref_is_packing_name(attr->name) ||
        ncref_attr_repeats_packing(joined->holdings[0]->var, attr))
        return joined->conversion == NCREF_AS_STORED;
    if (strcmp(attr->name, "actual_range") != 0 || joined->axis < 0)
        return true;
    for (size_t i = 1; i < joined->holding_count; i++)
        if (!ncref_attr_equals(attr,
                               ncref_attrs_find(&joined->holdings[i]->var->attrs, attr->name)))
            return false;
    return joined->conversion != NCREF_REBASED;
}

static int define_attributes(const struct ncref_joined_var *joined, struct ncref_error *err)
{
    const struct ncref_var *model = joined->holdings[0]->var;
    struct ncref_attrs *attrs = &joined->var->attrs;
    for (size_t i = 0; i < model->attrs.count; i++) {
        const struct ncref_attr *attr = &model->attrs.items[i];
        bool keeps_fill = joined->keeps_fill && strcmp(attr->name, "_FillValue") == 0;
        if (keeps_fill || still_holds(joined, attr))
            NCREF_TRY(
                ncref_attrs_put(attrs, attr->name, attr->type, attr->length, attr->values, err));
    }
    if (joined->conversion == NCREF_AS_STORED && joined->has_missing)
        return ncref_attrs_put(attrs, "_FillValue", joined->type, 1, &joined->fill, err);
    bool needs_fill = joined->conversion == NCREF_UNPACKED || joined->has_missing;
    if (!needs_fill || ncref_attrs_find(attrs, "_FillValue"))
        return NC_NOERR;
    return ncref_attrs_put(attrs, "_FillValue", joined->type, 1,
                           ncref_type_default_fill(joined->type), err);
}

/* Those who read a published set rely on the form of its variables. */
static int check_append(const struct ncref_plan *plan, const struct ncref_joined_var *joined)
{
    const struct ncref_holding *base = joined->replaced ? joined->replaced : joined->holdings[0];
    if (!base->input->is_base)
        return NC_NOERR;
    const struct ncref_var *old = base->var;
    struct ncref_packing packing;
    bool changes_packing = joined->conversion == NCREF_REBASED
                               ? ncref_holding_packing(base, &packing, plan->err) == NC_NOERR &&
                                     (packing.scale != 1 || packing.offset != 0)
                               : !has_packing_attrs_of(joined->var, old) &&
                                     (joined->conversion == NCREF_UNPACKED || joined->replaced);
    const char *change = NULL;
    if (joined->type != old->type || changes_packing)
        change = "change the type or packing of";
    else if (old->segment_count == 1 && ncref_arrangement_is_segmented(joined->arrangement))
        change = "make segments of";
    if (!change)
        return NC_NOERR;
    return NCREF_FAIL(plan->err, NCREF_ECLASH,
                      "appending %s would %s %s in %s: scan all the files again without --append",
                      joined->holdings[joined->holding_count - 1]->input->name, change,
                      ncref_joined_name(joined), base->input->name);
}

int ncref_plan_define(struct ncref_plan *plan, struct ncref_joined_var *joined)
{
    NCREF_TRY(ncref_dataset_add_var(plan->result, joined->group, joined->holdings[0]->var->name,
                                    joined->type, joined->rank, joined->dims, &joined->var,
                                    plan->err));
    NCREF_TRY(define_attributes(joined, plan->err));
    return check_append(plan, joined);
}
