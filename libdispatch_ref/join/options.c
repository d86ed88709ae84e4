/* The options for joining, as a command line or a link spells them. */
#include "join/inputs/options.h"

#include "base/json_tree.h"
#include "join/attrs/edits.h"

#include <stdlib.h>
#include <string.h>

static int add_attr(struct ncref_join_options *options, const char *typed, struct ncref_error *err)
{
    NCREF_TRY(ncref_attr_option_check(typed, err));
    const char **grown = reallocarray(options->attrs, options->attr_count + 1, sizeof *grown);
    if (!grown)
        return NCREF_FAIL_MEMORY(err);
    grown[options->attr_count++] = typed;
    options->attrs = grown;
    return NC_NOERR;
}

static int set_tolerance(struct ncref_join_options *options, const char *value,
                         struct ncref_error *err)
{
    char *end;
    options->tolerance = ncref_strtod(value, &end);
    if (end > value && !*end && options->tolerance >= 0 &&
        options->tolerance < NCREF_MOST_TOLERANCE)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EUSAGE, "--tolerance takes a fraction below 0.5, not \"%s\"",
                      value);
}

static int add_join(struct ncref_join_options *options, const char *typed, struct ncref_error *err)
{
    if (strchr(typed, '\n'))
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "--join takes no line break: put commas between labels");
    ncref_buf_printf(&options->joins, "%s%s", options->along ? "\n" : "", typed);
    options->along = options->joins.data;
    return options->joins.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

int ncref_join_options_add(struct ncref_join_options *options, const char *name, const char *value,
                           struct ncref_error *err)
{
    if (strcmp(name, "attr") == 0)
        return add_attr(options, value, err);
    if (strcmp(name, "join") == 0)
        return add_join(options, value, err);
    if (strcmp(name, "drop") == 0)
        options->drop = value;
    else if (strcmp(name, "allow-gaps") == 0)
        options->allow_gaps = true;
    else if (strcmp(name, "tolerance") == 0)
        return set_tolerance(options, value, err);
    else if (strcmp(name, "overlap") != 0)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "the option --%s needs a later ncref", name);
    else if (strcmp(value, "first") == 0)
        options->overlap = NCREF_OVERLAP_FIRST;
    else if (strcmp(value, "last") == 0)
        options->overlap = NCREF_OVERLAP_LAST;
    else
        return NCREF_FAIL(err, NCREF_EUSAGE, "--overlap takes first or last, not \"%s\"", value);
    return NC_NOERR;
}

void ncref_join_options_reset(struct ncref_join_options *options)
{
    free(options->attrs);
    ncref_buf_reset(&options->joins);
    *options = (struct ncref_join_options){0};
}
