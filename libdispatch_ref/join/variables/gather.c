/* Reads the values of the variables that the result holds inline. Those that are converted are
 * gathered as long doubles, and get their type once all are known. */
#include "join/variables/variables.h"

#include "join/variables/gaps.h"
#include "model/numbers.h"
#include "model/types.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct job {
    const struct ncref_var_plan *plan;
    const struct ncref_step_range *range;
};

static size_t gathered_size(const struct ncref_var_plan *plan)
{
    return plan->conversion.kind == NCREF_AS_STORED ? ncref_type_size(plan->conversion.type)
                                                    : sizeof(long double);
}

static int fill_gap(const struct ncref_conversion *conversion, void *values, size_t count)
{
    if (conversion->kind == NCREF_AS_STORED)
        return ncref_converter_for(conversion->type, conversion->type)(values, 1, &conversion->fill,
                                                                       0, count);
    for (size_t i = 0; i < count; i++)
        ((long double *)values)[i] = NCREF_MISSING;
    return NC_NOERR;
}

/* Replaces the texts of a range by wider ones. */
static int pad_texts(const struct ncref_var_plan *plan, const struct ncref_step_range *range,
                     void **values, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = plan->joined;
    const struct ncref_var *var = range->from->var;
    size_t narrow = var->shape[var->rank - 1];
    size_t wide = joined->dims[joined->rank - 1]->length;
    size_t steps = joined->axis >= 0 ? joined->dims[joined->axis]->length : 1;
    size_t count = plan->value_count / steps / wide * (range->from->adds_axis ? 1 : range->count);
    char *texts = calloc(count, wide);
    for (size_t i = 0; texts && i < count; i++)
        memcpy(texts + i * wide, (char *)*values + i * narrow, narrow);
    free(*values);
    *values = texts;
    return texts ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Copies the first step of a row to the others. */
static int repeat_step(const struct ncref_conversion *conversion, char *row, size_t size,
                       size_t inner, size_t steps)
{
    if (conversion->kind == NCREF_AS_STORED && conversion->type == NC_STRING) {
        char **texts = (char **)row;
        for (size_t i = inner; i < steps * inner; i++)
            if (!(texts[i] = strdup(texts[i % inner])))
                return NC_ENOMEM;
        return NC_NOERR;
    }
    for (size_t step = 1; step < steps; step++)
        memcpy(row + step * inner * size, row, inner * size);
    return NC_NOERR;
}

/* A range gives one row of values for each position along the axes before the joined one. */
static int gather_range(void *jobs, size_t number, struct ncref_error *err)
{
    const struct ncref_var_plan *plan = ((struct job *)jobs)[number].plan;
    const struct ncref_step_range *range = ((struct job *)jobs)[number].range;
    const struct ncref_joined_var *joined = plan->joined;
    bool is_converted = plan->conversion.kind != NCREF_AS_STORED;
    void *values = NULL;
    if (range->from)
        NCREF_TRY(ncref_range_read(
            range, is_converted ? ncref_conversion_units(&plan->conversion) : NULL, &values, err));
    if (ncref_joined_var_pads(joined, range->from))
        NCREF_TRY(pad_texts(plan, range, &values, err));
    size_t size = gathered_size(plan);
    size_t steps = joined->axis >= 0 ? joined->dims[joined->axis]->length : 1;
    size_t inner = 1;
    for (int axis = joined->axis + 1; axis < joined->rank; axis++)
        inner *= joined->dims[axis]->length;
    bool repeats = values && range->from->adds_axis;
    size_t length = (repeats ? 1 : range->count) * inner;
    int status = NC_NOERR;
    for (size_t row = 0; row < plan->value_count / steps / inner && status == NC_NOERR; row++) {
        char *place = (char *)plan->values + (row * steps + range->start) * inner * size;
        if (values)
            memcpy(place, (char *)values + row * length * size, length * size);
        else
            status = fill_gap(&plan->conversion, place, length);
        if (repeats)
            status = repeat_step(&plan->conversion, place, size, inner, range->count);
    }
    free(values); /* strings have moved */
    return status == NC_NOERR ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Whether a type holds every value exactly, and none of them is the mark of a missing one. */
static bool holds(const struct ncref_var_plan *plan, nc_type type, const union ncref_value *fill)
{
    const long double *values = plan->values;
    for (size_t i = 0; i < plan->value_count; i++) {
        union ncref_value converted = {0};
        if (values[i] != NCREF_MISSING &&
            (!ncref_number_convert(values[i], type, type == NC_DOUBLE, &converted) ||
             ncref_value_equals(type, &converted, fill)))
            return false;
    }
    return true;
}

static union ncref_value default_fill(nc_type type)
{
    return ncref_var_fill(&(struct ncref_var){.type = type});
}

/* Times keep their type where it holds them, and whole numbers stay whole. */
static union ncref_value choose_type(struct ncref_var_plan *plan)
{
    const struct ncref_var *model = plan->joined->inputs[0]->var;
    union ncref_value fill = ncref_var_fill(model);
    if (plan->conversion.kind == NCREF_UNPACKED && !plan->conversion.needs_64_bits)
        return default_fill(plan->conversion.type);
    plan->conversion.type = model->type;
    const struct ncref_attr *own = ncref_attrs_find(&model->attrs, "_FillValue");
    plan->conversion.keeps_fill =
        own && own->type == model->type && holds(plan, model->type, &fill);
    if (plan->conversion.keeps_fill)
        return fill;
    bool is_whole = model->type != NC_FLOAT && model->type != NC_DOUBLE;
    const nc_type types[] = {model->type, is_whole ? NC_INT64 : NC_DOUBLE, NC_DOUBLE};
    for (size_t i = 0; i < NCREF_COUNT_OF(types); i++) {
        plan->conversion.type = types[i];
        fill = default_fill(plan->conversion.type);
        if (holds(plan, plan->conversion.type, &fill))
            break;
    }
    return fill;
}

/* Stores a physical value by `packing`. False unless it then reads as the same value. */
static bool pack(const struct ncref_packing *packing, double mark, long double physical,
                 void *stored)
{
    long double number =
        physical == NCREF_MISSING ? mark : (physical - packing->offset) / packing->scale;
    if (packing->type != NC_FLOAT && packing->type != NC_DOUBLE)
        number = roundl(number);
    if (!ncref_number_convert(number, packing->type, true, stored))
        return false;
    double read;
    ncref_unpack(packing, stored, 1, NC_DOUBLE, NC_FILL_DOUBLE, &read);
    return read == physical || (isnan(read) && isnan(physical));
}

/* Stores the values in the type and packing of a template, if those hold them all exactly. */
static int keep_packing(struct ncref_var_plan *plan, struct ncref_error *err)
{
    const struct ncref_var *var = plan->joined->inputs[0]->var;
    struct ncref_packing packing;
    NCREF_TRY(ncref_input_var_packing(plan->joined->inputs[0], &packing, err));
    /* A missing value gets the mark that the template names: its _FillValue, else its
     * missing_value. */
    bool has_fill = ncref_attrs_find(&var->attrs, "_FillValue") != NULL;
    double mark = packing.missing[has_fill ? 0 : ncref_max(packing.missing_count, 1) - 1];
    size_t size = ncref_type_size(var->type);
    char *values = calloc(plan->value_count + 1, size);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    const long double *physical = plan->values;
    bool fits = true;
    for (size_t i = 0; i < plan->value_count && fits; i++)
        fits = pack(&packing, mark, physical[i], values + i * size);
    free(fits ? plan->values : values);
    if (!fits)
        return NC_NOERR;
    plan->values = values;
    plan->conversion.type = var->type;
    ncref_var_find_marker(var, &packing, &plan->conversion.fill);
    plan->conversion.kind = NCREF_AS_STORED;
    /* Masking made one value of all that the template has missing, so its steps are read again. */
    for (size_t i = 0; i < plan->ranges.count && plan->value_count > 0; i++)
        if (plan->ranges.items[i].from == plan->joined->inputs[0])
            NCREF_TRY(gather_range(&(struct job){plan, &plan->ranges.items[i]}, 0, err));
    return NC_NOERR;
}

static int finish(struct ncref_var_plan *plan, struct ncref_error *err)
{
    /* Packing is done in doubles, which do not hold every integer of 64 bits. */
    if (plan->conversion.kind == NCREF_UNPACKED && !plan->conversion.needs_64_bits &&
        plan->joined->inputs[0]->input->rules.is_template)
        NCREF_TRY(keep_packing(plan, err));
    if (plan->conversion.kind == NCREF_AS_STORED)
        return NC_NOERR;
    union ncref_value fill = choose_type(plan);
    size_t size = ncref_type_size(plan->conversion.type);
    long double *physical = plan->values;
    char *values = calloc(plan->value_count + 1, size);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < plan->value_count; i++) {
        plan->conversion.has_missing |= physical[i] == NCREF_MISSING;
        if (physical[i] == NCREF_MISSING)
            memcpy(values + i * size, &fill, size);
        else
            ncref_number_convert(physical[i], plan->conversion.type, true, values + i * size);
    }
    free(physical);
    plan->values = values;
    return NC_NOERR;
}

int ncref_var_plans_gather(struct ncref_var_plans *plans, struct ncref_error *err)
{
    struct job *jobs = NULL;
    size_t count = 0;
    size_t capacity = 0;
    int status = NC_NOERR;
    for (struct ncref_var_plan *plan = plans->items; plan < plans->items + plans->count; plan++) {
        if (plan->arrangement)
            continue;
        plan->values = calloc(plan->value_count + 1, gathered_size(plan));
        if (!plan->values || !NCREF_RESERVE(jobs, capacity, count + plan->ranges.count + 1))
            status = NCREF_FAIL_MEMORY(err);
        for (size_t i = 0; i < plan->ranges.count && plan->value_count > 0 && status == NC_NOERR;
             i++)
            jobs[count++] = (struct job){plan, &plan->ranges.items[i]};
    }
    if (status == NC_NOERR)
        status = ncref_read_in_parallel(count, gather_range, jobs, err);
    free(jobs);
    for (size_t i = 0; i < plans->count && status == NC_NOERR; i++)
        if (!plans->items[i].arrangement)
            status = finish(&plans->items[i], err);
    return status;
}
