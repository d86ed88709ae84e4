#include "join/variables/conversion.h"

#include "join/attrs/meanings.h"
#include "join/attrs/units.h"
#include "model/types.h"

static int compare_packing(const struct ncref_input_var *from, const struct ncref_input_var *model,
                           bool *is_same, struct ncref_error *err)
{
    nc_type type = from->var->type;
    *is_same = ncref_vars_have_same_packing_attrs(from->var, model->var) ||
               (type == model->var->type && !ncref_type_is_number(type));
    if (*is_same)
        return NC_NOERR;
    if (!ncref_type_is_number(type) || !ncref_type_is_number(model->var->type))
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "the types of %s differ: \"%s\" in %s and \"%s\" in %s", from->var->name,
                          ncref_type_name(model->var->type), model->input->name,
                          ncref_type_name(type), from->input->name);
    struct ncref_packing packings[2];
    NCREF_TRY(ncref_input_var_packing(from, &packings[0], err));
    NCREF_TRY(ncref_input_var_packing(model, &packings[1], err));
    /* A packing holds doubles, to which the default fill of an int64 and NumPy's NaT are one. */
    union ncref_value fills[] = {ncref_var_fill(from->var), ncref_var_fill(model->var)};
    bool is_wide = type == NC_INT64 || type == NC_UINT64;
    *is_same = type == model->var->type && ncref_packing_equals(&packings[0], &packings[1]) &&
               (!is_wide || ncref_value_equals(type, &fills[0], &fills[1]));
    return NC_NOERR;
}

/* Float if every input's own attributes unpack it to floats. */
int ncref_conversion_unpack(const struct ncref_joined_var *joined,
                            struct ncref_conversion *conversion, struct ncref_error *err)
{
    conversion->kind = NCREF_UNPACKED;
    conversion->type = NC_FLOAT;
    for (size_t i = 0; i < joined->count; i++) {
        struct ncref_packing packing;
        NCREF_TRY(ncref_input_var_packing(joined->inputs[i], &packing, err));
        conversion->type = packing.in_float ? conversion->type : NC_DOUBLE;
        conversion->needs_64_bits |= ncref_packing_is_wide(&packing);
    }
    return NC_NOERR;
}

/* Bounds without units of their own follow their variable into the units that it gets. */
static const char *result_units(const struct ncref_catalog *catalog,
                                const struct ncref_input_var *model)
{
    const struct ncref_joined_var *bounded =
        model->bounded && !ncref_attrs_text(&model->var->attrs, "units")
            ? ncref_map_get(&catalog->vars, model->input->vars[model->bounded->index].path)
            : NULL;
    return ncref_input_var_text(bounded && bounded->count > 0 ? bounded->inputs[0] : model,
                                "units");
}

int ncref_conversion_choose(const struct ncref_catalog *catalog,
                            const struct ncref_joined_var *joined,
                            struct ncref_conversion *conversion, struct ncref_error *err)
{
    const struct ncref_input_var *model = joined->inputs[0];
    *conversion = (struct ncref_conversion){.type = model->var->type,
                                            .units = result_units(catalog, model),
                                            .fill = ncref_var_fill(model->var)};
    bool is_repacked = false;
    bool is_rebased = false;
    for (size_t i = 0; i < joined->count; i++) {
        const struct ncref_input_var *from = joined->inputs[i];
        bool is_same;
        struct ncref_rebase rebase;
        NCREF_TRY(compare_packing(from, model, &is_same, err));
        NCREF_TRY(ncref_input_var_check_units(from, model, conversion->units, err));
        ncref_input_var_rebase(from, conversion->units, &rebase);
        bool repacks = !is_same || ncref_var_is_unpacked(from->var);
        bool rebases = rebase.shift != 0 || rebase.factor != rebase.divisor;
        conversion->inputs_differ |= repacks || rebases;
        /* A fixed variable is taken whole from the first input, once the others prove equal. */
        if (i == 0 || joined->axis >= 0) {
            is_repacked |= repacks;
            is_rebased |= rebases;
        }
    }
    bool is_coordinate =
        model->input->key == model || model->bounded || ncref_units_are_time(conversion->units);
    if (is_rebased || (is_repacked && joined->has_small_steps && is_coordinate))
        conversion->kind = NCREF_REBASED;
    else if (is_repacked)
        return ncref_conversion_unpack(joined, conversion, err);
    return NC_NOERR;
}
