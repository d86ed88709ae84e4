#include "join/attrs/units.h"

#include "join/attrs/edits.h"

/* Prints the option that gives every input this text as its attribute `name`. */
static void suggest_attr(const struct ncref_input_var *from, const char *name, const char *text,
                         struct ncref_buf *option)
{
    bool is_inherited = from->bounded && !ncref_attrs_find(&from->var->attrs, name);
    struct ncref_attr value = {.name = (char *)name, .type = NC_CHAR, .values = (void *)text};
    ncref_attr_option_print(is_inherited ? from->bounded : from->var, name, text ? &value : NULL,
                            option);
}

int ncref_input_var_check_units(const struct ncref_input_var *from,
                                const struct ncref_input_var *other, const char *units,
                                struct ncref_error *err)
{
    const char *own = ncref_input_var_calendar(from);
    const char *wanted = ncref_input_var_calendar(other);
    bool has_same_calendar = ncref_calendars_agree(own, wanted);
    if (has_same_calendar && ncref_input_var_rebase(from, units, &(struct ncref_rebase){0}))
        return NC_NOERR;
    struct ncref_buf option = {0};
    if (has_same_calendar) {
        own = ncref_input_var_text(from, "units");
        wanted = units;
        suggest_attr(from, "units", units ? units : own, &option);
    } else {
        suggest_attr(from, "calendar", ncref_input_var_text(other, "calendar"), &option);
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
