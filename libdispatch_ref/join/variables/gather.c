/* Reads the values of the variables that the result holds inline. Those that are converted are
 * gathered as long doubles, and get their type once all are known. */
#include "join/variables/variables.h"

#include "base/strided.h"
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

/* Moves a range's values, which lie together in C order, to their places among the variable's. */
static void scatter(const struct job *job, const char *values, size_t count, char *all)
{
    const struct ncref_var_plan *plan = job->plan;
    size_t size = gathered_size(plan);
    size_t inner = 1;
    for (int axis = plan->joined->axis + 1; axis < plan->joined->rank; axis++)
        inner *= plan->joined->dims[axis]->length;
    size_t row = plan->joined->axis < 0 ? count : job->range->count * inner;
    struct ncref_strided copy;
    ncref_strided_init(&copy, size, size);
    ncref_strided_add(&copy, row, 1, 1);
    if (plan->joined->axis >= 0 && row > 0) {
        ncref_strided_add(&copy, count / row,
                          (ptrdiff_t)(plan->joined->dims[plan->joined->axis]->length * inner),
                          (ptrdiff_t)row);
        all += job->range->start * inner * size;
    }
    ncref_strided_copy(&copy, all, values);
}

static int gather_gap(const struct job *job, struct ncref_error *err)
{
    const struct ncref_var_plan *plan = job->plan;
    size_t count =
        plan->value_count / plan->joined->dims[plan->joined->axis]->length * job->range->count;
    void *values = calloc(count, gathered_size(plan));
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    int status = NC_NOERR;
    if (plan->conversion.kind == NCREF_AS_STORED)
        status = ncref_converter_for(plan->conversion.type, plan->conversion.type)(
            values, 1, &plan->conversion.fill, 0, count);
    for (size_t i = 0; plan->conversion.kind != NCREF_AS_STORED && i < count; i++)
        ((long double *)values)[i] = NCREF_MISSING;
    scatter(job, values, count, plan->values);
    free(values);
    return status == NC_NOERR ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int gather_range(void *jobs, size_t number, struct ncref_error *err)
{
    const struct job *job = (struct job *)jobs + number;
    if (!job->range->from)
        return gather_gap(job, err);
    struct ncref_input_box box = ncref_range_box(job->range);
    void *values;
    if (job->plan->conversion.kind == NCREF_AS_STORED) {
        NCREF_TRY(ncref_input_box_read(&box, &values, err));
    } else {
        long double *physical;
        NCREF_TRY(ncref_input_box_read_physical(&box, job->plan->conversion.units, &physical, err));
        values = physical;
    }
    scatter(job, values, ncref_input_box_size(&box), job->plan->values);
    free(values); /* strings have moved */
    return NC_NOERR;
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

static int gather_all(struct ncref_var_plans *plans, struct job *jobs, struct ncref_error *err)
{
    size_t count = 0;
    for (struct ncref_var_plan *plan = plans->items; plan < plans->items + plans->count; plan++) {
        if (plan->arrangement)
            continue;
        plan->values = calloc(plan->value_count + 1, gathered_size(plan));
        if (!plan->values)
            return NCREF_FAIL_MEMORY(err);
        for (size_t i = 0; i < plan->ranges.count && plan->value_count > 0; i++)
            jobs[count++] = (struct job){plan, &plan->ranges.items[i]};
    }
    NCREF_TRY(ncref_read_in_parallel(count, gather_range, jobs, err));
    for (size_t i = 0; i < plans->count; i++)
        if (!plans->items[i].arrangement)
            NCREF_TRY(finish(&plans->items[i], err));
    return NC_NOERR;
}

int ncref_var_plans_gather(struct ncref_var_plans *plans, struct ncref_error *err)
{
    size_t most = 1;
    for (size_t i = 0; i < plans->count; i++)
        most += plans->items[i].arrangement ? 0 : plans->items[i].ranges.count;
    struct job *jobs = calloc(most, sizeof *jobs);
    int status = jobs ? gather_all(plans, jobs, err) : NCREF_FAIL_MEMORY(err);
    free(jobs);
    return status;
}
