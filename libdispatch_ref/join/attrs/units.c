#include "join/attrs/units.h"

#include "join/attrs/edits.h"
#include "model/types.h"

#include <math.h>
#include <string.h>

/* Prints the option that gives every input this text as its attribute `name`. */
static void suggest_attr(const struct ncref_input_var *from, const char *name, const char *text,
                         struct ncref_buf *option)
{
    bool is_inherited = from->bounded && !ncref_attrs_find(&from->var->attrs, name);
    struct ncref_attr value = {.name = (char *)name, .type = NC_CHAR, .values = (void *)text};
    ncref_attr_option_print(is_inherited ? from->bounded : from->var, name, &value, option);
}

/* The times at which two calendars agree, and whether all of a variable's are among them. */
struct agreement {
    long double least, end;
    bool holds;
};

static void check_times(void *context, const void *values, size_t count)
{
    struct agreement *agreement = context;
    for (const long double *value = values; count-- > 0; value++)
        if (*value != NCREF_MISSING && (*value < agreement->least || *value >= agreement->end))
            agreement->holds = false;
}

/* Whether its origin and its times are the same dates in another calendar. */
static int find_agreement(const struct ncref_input_var *from, const char *calendar,
                          struct agreement *agreement, struct ncref_error *err)
{
    const char *units = ncref_input_var_text(from, "units");
    agreement->holds = ncref_type_is_number(from->var->type) &&
                       ncref_calendars_agree_within(ncref_input_var_calendar(from), calendar, units,
                                                    &agreement->least, &agreement->end);
    struct ncref_step_range all = {.from = from, .count = from->input->step_count};
    return agreement->holds ? ncref_range_each_slab(&all, units, check_times, agreement, err)
                            : NC_NOERR;
}

/* Whether the origins of two units are as far apart in one calendar as in the other. */
static bool moves_alike(const char *from, const char *to, const char *a, const char *b)
{
    struct ncref_rebase in_a = NCREF_SAME_UNITS;
    struct ncref_rebase in_b = NCREF_SAME_UNITS;
    (void)ncref_units_relate(from, to, a, &in_a);
    (void)ncref_units_relate(from, to, b, &in_b);
    return in_a.shift == in_b.shift;
}

/* Advises that value for the attribute, or separate sets if it is null. */
static int fail_attr(const struct ncref_input_var *from, const struct ncref_input_var *other,
                     const char *name, const char *wanted, const char *advised,
                     struct ncref_error *err)
{
    const char *own = ncref_input_var_text(from, name);
    struct ncref_buf advice = {0};
    ncref_buf_puts(&advice, advised ? "if one meaning holds for all sources, add"
                                    : "their dates do not fit on one axis, so scan them into "
                                      "separate sets");
    if (advised)
        suggest_attr(from, name, advised, &advice);
    ncref_error_set(err, NCREF_ECLASH, "the %s of %s differ: \"%s\" in %s and \"%s\" in %s; %s",
                    strcmp(name, "units") == 0 ? name : "calendars", from->var->name,
                    wanted ? wanted : "", other->input->name, own ? own : "", from->input->name,
                    advice.failed ? "" : advice.data);
    ncref_buf_reset(&advice);
    return NCREF_ECLASH;
}

static int check_calendars(const struct ncref_input_var *from, const struct ncref_input_var *other,
                           const char *units, struct ncref_error *err)
{
    const char *own = ncref_input_var_calendar(from);
    const char *wanted = ncref_input_var_calendar(other);
    if (ncref_calendars_agree(own, wanted))
        return NC_NOERR;
    struct agreement of_own = {0};
    struct agreement of_other = {0};
    NCREF_TRY(find_agreement(from, wanted, &of_own, err));
    NCREF_TRY(find_agreement(other, own, &of_other, err));
    if (of_own.holds && of_other.holds &&
        moves_alike(ncref_input_var_text(from, "units"), units, own, wanted))
        return NC_NOERR;
    /* Another name for the calendar changes the dates, unless a file has forgotten to name its
     * own, or lies wholly after the reform of 1582. */
    const struct ncref_input_var *model = NULL;
    if (!wanted || (of_other.holds && isinf(of_other.end) && own))
        model = from;
    else if (!own || (of_own.holds && isinf(of_own.end)))
        model = other;
    return fail_attr(from, other, "calendar", wanted,
                     model ? ncref_input_var_text(model, "calendar") : NULL, err);
}

int ncref_input_var_check_units(const struct ncref_input_var *from,
                                const struct ncref_input_var *other, const char *units,
                                struct ncref_error *err)
{
    NCREF_TRY(check_calendars(from, other, units, err));
    if (ncref_input_var_rebase(from, units, &(struct ncref_rebase){0}))
        return NC_NOERR;
    return fail_attr(from, other, "units", units,
                     units ? units : ncref_input_var_text(from, "units"), err);
}
