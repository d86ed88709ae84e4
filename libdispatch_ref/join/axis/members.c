/* Inputs that overlap may be members of an ensemble, all but one of which --overlap would lose.
 * Their global attributes tell. */
#include "join/axis/axis.h"

#include "join/attrs/values.h"

#include <math.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* Of those for one dimension, the first that differs counts. */
static const struct label {
    const char *dim;
    const char *attribute;
} labels[] = {{"model", "source_id"},          {"model", "model_id"},
              {"experiment", "experiment_id"}, {"member", "variant_label"},
              {"member", "realization"},       {"member", "ensemble_member"}};

static const struct ncref_attr *global(const struct ncref_input_steps *of, const char *name)
{
    return ncref_attrs_find(&of->input->dataset->groups[0]->attrs, name);
}

/* Whether every input has it, and it differs among those that have the variables of `a` and start
 * where it does. */
static bool tells_apart(const struct ncref_axis *axis, const struct ncref_input_steps *a,
                        const char *name)
{
    bool differs = false;
    for (const struct ncref_input_steps *of = axis->inputs; of < axis->inputs + axis->count; of++) {
        if (ncref_attr_is_blank(global(of, name)) || !global(a, name))
            return false;
        if (of->count > 0 && of->input->names_hash == a->input->names_hash &&
            fabsl(of->keys[0] - a->keys[0]) <= axis->tolerance)
            differs |= !ncref_attr_values_agree(global(a, name), global(of, name), 0);
    }
    return differs;
}

/* Attributes that differ between any two files, and names that a shell would need quoted. */
static bool is_no_label(const char *name)
{
    static const char *const parts[] = {"history", "creat", "tracking", "uuid",
                                        "date",    "stamp", "modified", "file"};
    for (size_t i = 0; i < NCREF_COUNT_OF(parts); i++)
        if (strcasestr(name, parts[i]))
            return true;
    return name[strspn(name, NAME_LETTERS)] != '\0';
}

void ncref_axis_advise_members(const struct ncref_axis *axis, const struct ncref_input_steps *a,
                               bool accepts_any, struct ncref_buf *options)
{
    const char *dim = NULL;
    for (const struct label *label = labels; label < labels + NCREF_COUNT_OF(labels); label++) {
        if ((dim && strcmp(label->dim, dim) == 0) || !tells_apart(axis, a, label->attribute))
            continue;
        dim = label->dim;
        ncref_buf_printf(options, " --join %s=@%s", dim, label->attribute);
    }
    const struct ncref_attrs *attrs = &a->input->dataset->groups[0]->attrs;
    for (size_t i = 0; accepts_any && i < attrs->count && options->size == 0; i++)
        if (!is_no_label(attrs->items[i].name) && tells_apart(axis, a, attrs->items[i].name))
            ncref_buf_printf(options, " --join member=@%s", attrs->items[i].name);
}
