#include "join/attrs/units.h"

#include "join/attrs/edits.h"
#include "model/types.h"

#include <math.h>

/* Prints the option that gives every input this text as its attribute `name`. */
static void suggest_attr(const struct ncref_input_var *from, const char *name, const char *text,
                         struct ncref_buf *option)
{
    bool is_inherited = from->bounded && !ncref_attrs_find(&from->var->attrs, name);
    struct ncref_attr value = {.name = (char *)name, .type = NC_CHAR, .values = (void *)text};
    ncref_attr_option_print(is_inherited ? from->bounded : from->var, name, text ? &value : NULL,
                            option);
}

static void find_least(void *context, const void *values, size_t count)
{
    long double *least = context;
    for (const long double *value = values; count-- > 0; value++)
        *least = fminl(*least, *value);
}

/* Whether its origin and its times are the same dates in another calendar. */
static int fits_calendar(const struct ncref_input_var *from, const char *calendar, bool *fits,
                         struct ncref_error *err)
{
    const char *units = ncref_input_var_text(from, "units");
    long double allowed;
    long double least = INFINITY;
    *fits = false;
    if (!ncref_type_is_number(from->var->type) ||
        !ncref_calendars_agree_from(ncref_input_var_calendar(from), calendar, units, &allowed))
        return NC_NOERR;
    struct ncref_step_range all = {.from = from, .count = from->input->step_count};
    NCREF_TRY(ncref_range_each_slab(&all, units, find_least, &least, err));
    *fits = least >= allowed;
    return NC_NOERR;
}

int ncref_input_var_check_units(const struct ncref_input_var *from,
                                const struct ncref_input_var *other, const char *units,
                                struct ncref_error *err)
{
    const char *own = ncref_input_var_calendar(from);
    const char *wanted = ncref_input_var_calendar(other);
    bool has_same_calendar = ncref_calendars_agree(own, wanted);
    bool other_fits = false;
    if (!has_same_calendar)
        NCREF_TRY(fits_calendar(other, own, &other_fits, err));
    if (other_fits)
        NCREF_TRY(fits_calendar(from, wanted, &has_same_calendar, err));
    if (has_same_calendar && ncref_input_var_rebase(from, units, &(struct ncref_rebase){0}))
        return NC_NOERR;
    struct ncref_buf option = {0};
    if (has_same_calendar) {
        own = ncref_input_var_text(from, "units");
        wanted = units;
        suggest_attr(from, "units", units ? units : own, &option);
    } else {
        /* If one of the two calendars changes no date, that is the one to suggest. */
        suggest_attr(from, "calendar", ncref_input_var_text(other_fits ? from : other, "calendar"),
                     &option);
    }
    ncref_error_set(err, NCREF_ECLASH,
                    "the %s of %s differ: \"%s\" in %s and \"%s\" in %s; if one meaning holds for "
                    "all sources, add%s",
                    has_same_calendar ? "units" : "calendars", from->var->name,
                    wanted ? wanted : "", other->input->name, own ? own : "", from->input->name,
                    option.failed ? " --attr" : option.data);
    ncref_buf_reset(&option);
    return NCREF_ECLASH;
}
