/* Some models only count their steps, afresh in each file, and keep the real times in another
 * variable: NEMO in time_centered, and IOAPI in TFLAG. That variable then gives the keys. */
#include "join/axis/axis.h"

#include "join/inputs/values.h"
#include "model/coordinates.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

static bool is_tflag(const struct ncref_var *var)
{
    return strcmp(var->name, "TFLAG") == 0 && var->type == NC_INT && var->rank == 3 &&
           var->shape[1] > 0 && var->shape[2] == 2;
}

/* The first variable that is known to be the time of the steps, or else the only one that may be.
 */
static const struct ncref_input_var *find_time(const struct ncref_join_input *input)
{
    const struct ncref_input_var *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < input->dataset->var_count; i++) {
        const struct ncref_input_var *from = &input->vars[i];
        const char *name = ncref_input_var_text(from, "standard_name");
        bool is_time = from->var->rank == 1 && ncref_type_is_number(from->var->type) &&
                       ncref_units_are_time(ncref_input_var_text(from, "units"));
        if (from->axis != 0 || !(is_time || is_tflag(from->var)))
            continue;
        if (!is_time || (name && strcmp(name, "time") == 0))
            return from;
        found = name ? found : from;
        count += !name;
    }
    return count == 1 ? found : NULL;
}

/* Whether nothing but a count orders the input's steps. */
static bool is_counted(const struct ncref_join_input *input)
{
    const char *units = input->key ? ncref_input_var_text(input->key, "units") : NULL;
    return input->dim && (input->dim->is_unlimited || ncref_dim_is_time(input->dim)) &&
           !(input->key && input->key->holds_dates) &&
           (!units || !*units || strcmp(units, "1") == 0);
}

/* Whether a counter's first value comes again, in its own input or at the start of another. */
static int find_restart(const struct ncref_join_inputs *inputs, bool *restarts,
                        struct ncref_error *err)
{
    struct ncref_map starts = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < inputs->count && status == NC_NOERR && !*restarts; i++) {
        struct ncref_step_range all = {inputs->items[i].key, .count = inputs->items[i].step_count};
        void *values = NULL;
        if (all.count == 0 || (status = ncref_range_read(&all, "", &values, err)) != NC_NOERR)
            continue;
        const long double *counts = values;
        double start = (double)counts[0];
        size_t known = starts.count;
        if (!ncref_map_add(&starts, (const char *)&start, sizeof start))
            status = NCREF_FAIL_MEMORY(err);
        *restarts = starts.count == known;
        for (uint64_t step = 1; step < all.count; step++)
            *restarts |= counts[step] == counts[0];
        free(values);
    }
    ncref_map_reset(&starts, NULL);
    return status;
}

static void use_times(struct ncref_join_inputs *inputs, bool uses)
{
    for (size_t i = 0; i < inputs->count; i++)
        inputs->items[i].key = uses ? find_time(&inputs->items[i]) : NULL;
}

int ncref_axis_replace_counters(struct ncref_join_inputs *inputs,
                                const struct ncref_join_options *options, struct ncref_error *err)
{
    const struct ncref_input_var *first = NULL;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct ncref_join_input *input = &inputs->items[i];
        if (input->step_count == 0)
            continue;
        const struct ncref_input_var *time = is_counted(input) ? find_time(input) : NULL;
        first = first ? first : time;
        if (!time || strcmp(time->path, first->path) != 0 || !input->key != !first->input->key)
            return NC_NOERR;
    }
    if (!first)
        return NC_NOERR;
    if (first->input->key) {
        bool restarts = false;
        NCREF_TRY(find_restart(inputs, &restarts, err));
        if (restarts)
            use_times(inputs, true);
        return NC_NOERR;
    }
    /* Without any coordinate, the order given is a promise. Nor need such times be in order. */
    if (!is_tflag(first->var) && options->overlap == NCREF_OVERLAP_REFUSE)
        return NC_NOERR;
    use_times(inputs, true);
    struct ncref_axis trial = {0};
    int status = ncref_axis_read_keys(inputs, options, &trial, err);
    ncref_axis_reset(&trial);
    use_times(inputs, status == NC_NOERR);
    return status == NCREF_ECLASH ? NC_NOERR : status;
}
