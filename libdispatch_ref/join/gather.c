/* Reads the values of the variables that the result holds inline. */
#include "join/fetch.h"

#include "model/types.h"
#include "sources/zarr/import/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct job {
    struct ncref_joined_var *joined;
    const struct ncref_run *run;
};

struct jobs {
    struct job *items;
    size_t count, capacity;
};

static size_t gathered_size(const struct ncref_joined_var *joined)
{
    return joined->conversion == NCREF_AS_STORED ? ncref_type_size(joined->type)
                                                 : sizeof(long double);
}

/* Moves a run's values, which lie together in C order, to their places among the variable's. */
static void scatter(const struct job *job, const char *values, size_t count, char *all)
{
    const struct ncref_joined_var *joined = job->joined;
    size_t size = gathered_size(joined);
    size_t inner = 1;
    for (int axis = joined->axis + 1; axis < joined->rank; axis++)
        inner *= joined->dims[axis]->length;
    size_t row = joined->axis < 0 ? count : job->run->count * inner;
    struct ncref_strided copy;
    ncref_strided_init(&copy, size, size);
    ncref_strided_add(&copy, row, 1, 1);
    if (joined->axis >= 0 && row > 0) {
        ncref_strided_add(&copy, count / row,
                          (ptrdiff_t)(joined->dims[joined->axis]->length * inner), (ptrdiff_t)row);
        all += job->run->start * inner * size;
    }
    ncref_strided_copy(&copy, all, values);
}

static int gather_gap(const struct job *job, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = job->joined;
    size_t count = joined->value_count / joined->dims[joined->axis]->length * job->run->count;
    void *values = calloc(count, gathered_size(joined));
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    int status = NC_NOERR;
    if (joined->conversion == NCREF_AS_STORED)
        status =
            ncref_converter_for(joined->type, joined->type)(values, 1, &joined->fill, 0, count);
    for (size_t i = 0; joined->conversion != NCREF_AS_STORED && i < count; i++)
        ((long double *)values)[i] = NCREF_MISSING;
    scatter(job, values, count, joined->gathered);
    free(values);
    return status == NC_NOERR ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int gather_run(void *context, size_t number, struct ncref_error *err)
{
    const struct job *job = &((struct jobs *)context)->items[number];
    if (!job->run->holding)
        return gather_gap(job, err);
    struct ncref_holding_box box = ncref_holding_box_of(job->run);
    void *values;
    if (job->joined->conversion == NCREF_AS_STORED) {
        NCREF_TRY(ncref_fetch_stored(&box, &values, err));
    } else {
        long double *physical;
        NCREF_TRY(ncref_fetch_physical(&box, box.holding->rebase, &physical, err));
        values = physical;
    }
    scatter(job, values, ncref_holding_box_size(&box), job->joined->gathered);
    free(values); /* strings have moved */
    return NC_NOERR;
}

static int list_jobs(struct ncref_joined_var *joined, struct jobs *jobs, struct ncref_error *err)
{
    joined->gathered = calloc(joined->value_count + 1, gathered_size(joined));
    if (!joined->gathered ||
        !NCREF_RESERVE(jobs->items, jobs->capacity, jobs->count + joined->run_count))
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < joined->run_count && joined->value_count > 0; i++)
        jobs->items[jobs->count++] = (struct job){joined, &joined->runs[i]};
    return NC_NOERR;
}

/* Whether a type holds every value exactly, and none of them is the mark of a missing one. */
static bool holds(const struct ncref_joined_var *joined, nc_type type,
                  const union ncref_value *fill)
{
    const long double *values = joined->gathered;
    for (size_t i = 0; i < joined->value_count; i++) {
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
static union ncref_value choose_type(struct ncref_joined_var *joined)
{
    const struct ncref_var *model = joined->holdings[0]->var;
    union ncref_value fill = ncref_var_fill(model);
    if (joined->conversion == NCREF_UNPACKED && !joined->needs_64_bits)
        return default_fill(joined->type);
    joined->type = model->type;
    const struct ncref_attr *own = ncref_attrs_find(&model->attrs, "_FillValue");
    joined->keeps_fill = own && own->type == model->type && holds(joined, model->type, &fill);
    if (joined->keeps_fill)
        return fill;
    bool is_whole = model->type != NC_FLOAT && model->type != NC_DOUBLE;
    const nc_type types[] = {model->type, is_whole ? NC_INT64 : NC_DOUBLE, NC_DOUBLE};
    for (size_t i = 0; i < NCREF_COUNT_OF(types); i++) {
        joined->type = types[i];
        fill = default_fill(joined->type);
        if (holds(joined, joined->type, &fill))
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

/* Masking made one value of all that the set has missing, so its own steps are copied again. */
static int restore_base(struct ncref_joined_var *joined, struct ncref_error *err)
{
    for (const struct ncref_run *run = joined->runs; run < joined->runs + joined->run_count; run++)
        if (run->holding == joined->holdings[0] && joined->value_count > 0)
            NCREF_TRY(gather_run(&(struct jobs){.items = &(struct job){joined, run}}, 0, err));
    return NC_NOERR;
}

/* An append keeps the set's own type and packing if they hold all the new values exactly. */
static int keep_form(struct ncref_joined_var *joined, struct ncref_error *err)
{
    const struct ncref_var *var = joined->holdings[0]->var;
    struct ncref_packing packing;
    NCREF_TRY(ncref_holding_packing(joined->holdings[0], &packing, err));
    /* A missing value gets the mark that the set names: its _FillValue, else its missing_value. */
    bool has_fill = ncref_attrs_find(&var->attrs, "_FillValue") != NULL;
    double mark = packing.missing[has_fill ? 0 : ncref_max(packing.missing_count, 1) - 1];
    size_t size = ncref_type_size(var->type);
    char *values = calloc(joined->value_count + 1, size);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    const long double *physical = joined->gathered;
    bool fits = true;
    for (size_t i = 0; i < joined->value_count && fits; i++)
        fits = pack(&packing, mark, physical[i], values + i * size);
    free(fits ? joined->gathered : values);
    if (!fits)
        return NC_NOERR;
    joined->gathered = values;
    joined->type = var->type;
    ncref_var_find_marker(var, &packing, &joined->fill);
    joined->conversion = NCREF_AS_STORED;
    return restore_base(joined, err);
}

static int finish(struct ncref_joined_var *joined, struct ncref_error *err)
{
    /* Packing is done in doubles, which do not hold every integer of 64 bits. */
    if (joined->conversion == NCREF_UNPACKED && !joined->needs_64_bits &&
        joined->holdings[0]->input->is_base)
        NCREF_TRY(keep_form(joined, err));
    if (joined->conversion == NCREF_AS_STORED)
        return NC_NOERR;
    union ncref_value fill = choose_type(joined);
    size_t size = ncref_type_size(joined->type);
    long double *physical = joined->gathered;
    char *values = calloc(joined->value_count + 1, size);
    if (!values)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < joined->value_count; i++) {
        joined->has_missing |= physical[i] == NCREF_MISSING;
        if (physical[i] == NCREF_MISSING)
            memcpy(values + i * size, &fill, size);
        else
            ncref_number_convert(physical[i], joined->type, true, values + i * size);
    }
    free(physical);
    joined->gathered = values;
    return NC_NOERR;
}

int ncref_plan_gather(struct ncref_plan *plan)
{
    struct jobs jobs = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < plan->vars.count && status == NC_NOERR; i++)
        if (!ncref_plan_var_at(plan, i)->arrangement)
            status = list_jobs(ncref_plan_var_at(plan, i), &jobs, plan->err);
    if (status == NC_NOERR)
        status = ncref_run_tasks(gather_run, &jobs, jobs.count, plan->err);
    free(jobs.items);
    for (size_t i = 0; i < plan->vars.count && status == NC_NOERR; i++)
        if (!ncref_plan_var_at(plan, i)->arrangement)
            status = finish(ncref_plan_var_at(plan, i), plan->err);
    return status;
}
