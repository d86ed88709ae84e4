/* Dates as a dimension: from names and labels, and as the runs of a forecast. */
#include "join/nest/nest.h"

#include "join/attrs/units.h"
#include "join/variables/labels.h"
#include "model/build.h"
#include "model/names.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIELDS "YmdHMSj"
enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, DAY_OF_YEAR, FIELD_COUNT };

struct date_text {
    char text[64];
};

static bool is_digit(char c)
{
    return isdigit((unsigned char)c);
}

/* Turns a day of the year into a month and a day, in the Gregorian calendar. */
static bool split_day_of_year(int *values)
{
    int year = values[YEAR];
    int february = 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    const int lengths[] = {31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    values[DAY] = values[DAY_OF_YEAR];
    for (values[MONTH] = 1; values[MONTH] <= 12; values[MONTH]++) {
        if (values[DAY] <= lengths[values[MONTH] - 1])
            return true;
        values[DAY] -= lengths[values[MONTH] - 1];
    }
    return false;
}

/* Whether the text starts with a date in the format, which no further digit follows. */
static bool match(const char *format, const char *text, struct date_text *date)
{
    static const int widths[] = {4, 2, 2, 2, 2, 2, 3};
    int values[FIELD_COUNT] = {[MONTH] = 1, [DAY] = 1, [DAY_OF_YEAR] = -1};
    bool ends_in_field = false;
    for (; *format; format++) {
        ends_in_field = *format == '%' && *++format != '%';
        if (!ends_in_field && *text++ != *format)
            return false;
        if (!ends_in_field)
            continue;
        ptrdiff_t field = strchr(FIELDS, *format) - FIELDS;
        values[field] = 0;
        for (int i = 0; i < widths[field]; i++, text++) {
            if (!is_digit(*text))
                return false;
            values[field] = 10 * values[field] + (*text - '0');
        }
    }
    if ((ends_in_field && is_digit(*text)) ||
        (values[DAY_OF_YEAR] >= 0 && !split_day_of_year(values)))
        return false;
    snprintf(date->text, sizeof date->text, "%04d-%02d-%02dT%02d:%02d:%02d", values[YEAR],
             values[MONTH], values[DAY], values[HOUR], values[MINUTE], values[SECOND]);
    return values[MONTH] >= 1 && values[MONTH] <= 12 && values[DAY] >= 1 && values[DAY] <= 31 &&
           values[HOUR] < 24 && values[MINUTE] < 60 && values[SECOND] < 60;
}

int ncref_date_from_name(const char *format, const char *name, char **date, struct ncref_error *err)
{
    for (const char *at = format; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr(FIELDS "%", at[1]))
            return NCREF_FAIL(
                err, NCREF_EUSAGE,
                "--join: a date has %%Y, %%m, %%d, %%j, %%H, %%M and %%S, but no %.2s", at);
    /* It goes from the file's own name up through its folders, and stops at the first with a date.
     */
    struct date_text found = {""};
    for (size_t start = strlen(name); start-- > 0 && !(*found.text && name[start] == '/');) {
        struct date_text other;
        if ((*format == '%' && start > 0 && is_digit(name[start - 1])) ||
            !match(format, name + start, &other))
            continue;
        if (*found.text && strcmp(found.text, other.text) != 0)
            return NCREF_FAIL(err, NCREF_ECLASH,
                              "%s has both %s and %s in the form %s: add the text before or after "
                              "the right one to that form",
                              name, other.text, found.text, format);
        found = other;
    }
    if (!*found.text)
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "%s has no date in the form %s, which must cover all the date's digits",
                          name, format);
    *date = strdup(found.text);
    return *date ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

bool ncref_label_is_date(const char *label)
{
    for (size_t i = 0; i < strlen("2024-01-31"); i++)
        if (i == 4 || i == 7 ? label[i] != '-' : !is_digit(label[i]))
            return false;
    long double seconds;
    return ncref_date_seconds(label, "all_leap", &seconds) ||
           ncref_date_seconds(label, "360_day", &seconds);
}

struct ncref_var *ncref_find_time_axis(const struct ncref_dataset *dataset)
{
    for (size_t i = 0; i < dataset->var_count; i++) {
        struct ncref_var *var = dataset->vars[i];
        if (ncref_var_is_coordinate(var) &&
            ncref_units_are_time(ncref_attrs_text(&var->attrs, "units")))
            return var;
    }
    return NULL;
}

int ncref_source_add_date(const struct ncref_join_source *source, const char *name,
                          const char *date, struct ncref_error *err)
{
    struct ncref_dataset *dataset = source->dataset;
    struct ncref_group *root = dataset->groups[0];
    const struct ncref_var *axis = ncref_find_time_axis(dataset);
    const struct ncref_var *model = axis ? axis : ncref_map_get(&root->vars, name);
    const char *calendar = model ? ncref_attrs_text(&model->attrs, "calendar") : NULL;
    calendar = calendar ? calendar : "standard";
    long double seconds;
    long double epoch;
    if (!ncref_date_seconds(date, calendar, &seconds) ||
        !ncref_date_seconds("1970-01-01", calendar, &epoch))
        return NCREF_FAIL(err, NCREF_ECLASH, "%s: %s is not a date in the %s calendar",
                          source->name, date, calendar);
    struct ncref_var *var;
    NCREF_TRY(ncref_unlist(&root->vars, name, err));
    NCREF_TRY(ncref_dataset_add_var(dataset, root, name, NC_DOUBLE, 0, NULL, &var, err));
    NCREF_TRY(
        ncref_var_put_text(var, "standard_name", axis ? "forecast_reference_time" : "time", err));
    NCREF_TRY(ncref_var_put_text(var, "units", NCREF_EPOCH_SECONDS, err));
    NCREF_TRY(ncref_var_put_text(var, "calendar", calendar, err));
    NCREF_TRY(ncref_var_put_values(dataset, var, &(double){(double)(seconds - epoch)}, err));
    ncref_dataset_seal(dataset);
    return NC_NOERR;
}

/* The hours from a run's start to each of its times, to the millisecond. The caller frees them. */
static int read_lead_times(const struct ncref_input_var *times, const struct ncref_input_var *run,
                           double **hours, struct ncref_error *err)
{
    NCREF_TRY(ncref_input_var_check_units(run, times, NCREF_EPOCH_SECONDS, err));
    NCREF_TRY(ncref_input_var_check_units(times, run, NCREF_EPOCH_SECONDS, err));
    void *start = NULL;
    void *ends = NULL;
    *hours = calloc(times->var->shape[0] + 1, sizeof **hours);
    int status = *hours ? ncref_range_read(&(struct ncref_step_range){.from = run},
                                           NCREF_EPOCH_SECONDS, &start, err)
                        : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = ncref_range_read(&(struct ncref_step_range){.from = times}, NCREF_EPOCH_SECONDS,
                                  &ends, err);
    for (size_t i = 0; status == NC_NOERR && i < times->var->shape[0]; i++)
        (*hours)[i] =
            (double)(roundl((((long double *)ends)[i] - *(long double *)start) * 1000) / 3600000);
    free(start);
    free(ends);
    return status;
}

static int replace_axis(struct ncref_var *times, const char *step, const double *hours,
                        struct ncref_error *err)
{
    struct ncref_dim *dim = times->dims[0];
    struct ncref_dataset *dataset = dim->group->dataset;
    const char *bounds = ncref_attrs_text(&times->attrs, "bounds");
    for (size_t i = 0; i < dataset->var_count; i++) {
        struct ncref_var *var = dataset->vars[i];
        for (int axis = 0; axis < var->rank; axis++)
            if (var->dims[axis] == dim && var != times &&
                !(bounds && strcmp(bounds, var->name) == 0))
                NCREF_TRY(ncref_var_name_coordinate(var, times->name, err));
    }
    ncref_attrs_remove(&times->attrs, "axis");
    dim->is_unlimited = false;
    struct ncref_item *record = (struct ncref_item *)dataset->join.steps;
    struct ncref_item *files = record ? ncref_json_take_member(record, dim->name) : NULL;
    if (files && !ncref_json_set(record, step, files))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_var *var;
    NCREF_TRY(ncref_rename(&dim->group->dims, &dim->name, step, err));
    NCREF_TRY(ncref_dataset_add_var(dataset, dim->group, step, NC_DOUBLE, 1, &dim, &var, err));
    NCREF_TRY(ncref_var_put_text(var, "standard_name", "forecast_period", err));
    NCREF_TRY(ncref_var_put_text(var, "units", "hours", err));
    NCREF_TRY(ncref_var_put_values(dataset, var, hours, err));
    ncref_dataset_seal(dataset);
    return NC_NOERR;
}

static int make_steps(const struct ncref_join_source *source, const struct ncref_dim *model,
                      const char *run_name, const char *step, struct ncref_error *err)
{
    struct ncref_var *times = ncref_find_time_axis(source->dataset);
    const struct ncref_var *run = times ? ncref_map_get(&times->group->vars, run_name) : NULL;
    run = run ? run : ncref_map_get(&source->dataset->groups[0]->vars, run_name);
    if (!times || !run || run->rank > 0 || times->dims[0] != ncref_dim_in(source->dataset, model))
        return NC_NOERR;
    struct ncref_join_inputs inputs = {0};
    double *hours = NULL;
    int status = ncref_inputs_open(source, 1, NULL, &inputs, err);
    if (status == NC_NOERR)
        status = read_lead_times(&inputs.items->vars[times->index], &inputs.items->vars[run->index],
                                 &hours, err);
    ncref_inputs_reset(&inputs);
    if (status == NC_NOERR)
        status = replace_axis(times, step, hours, err);
    free(hours);
    return status;
}

int ncref_runs_make_steps(const struct ncref_join_source *sources, size_t count, const char *run,
                          const struct ncref_join_options *options, struct ncref_error *err)
{
    size_t first = 0;
    while (first < count && !ncref_find_time_axis(sources[first].dataset))
        first++;
    const struct ncref_var *times =
        first < count ? ncref_find_time_axis(sources[first].dataset) : NULL;
    if (!times || !ncref_coordinate_differs(sources, count, options, times->dims[0]))
        return NC_NOERR;
    struct ncref_name step = ncref_name_unused(&(struct ncref_name){"step"}, &times->group->vars);
    step = ncref_name_unused(&step, &times->group->dims);
    for (size_t i = count; i-- > first;) /* the model's dimension keeps its name to the last */
        NCREF_TRY(make_steps(&sources[i], times->dims[0], run, step.text, err));
    return NC_NOERR;
}
