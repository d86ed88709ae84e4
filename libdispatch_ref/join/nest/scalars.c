/* A scalar coordinate that has one value for some variables and another for others, as CMIP's
 * `height` is 2 for tas and 10 for uas. One data set has room for both only under two names. As in
 * CDO's merge, these are `height` and `height_2`. */
#include "join/nest/nest.h"

#include "join/variables/labels.h"
#include "model/names.h"
#include "model/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_NUMBER 64 /* in a name that an earlier join has given */

/* One source's scalar of the name in hand. */
struct use {
    struct ncref_var *var;
    const char *first_user; /* of the variables that name it, the first in the alphabet */
    char value[128];        /* with its units */
    uint64_t number;        /* in its new name; 1 keeps the old */
};

static bool names(const struct ncref_var *var, const char *coordinate)
{
    return ncref_find_word(ncref_attrs_text(&var->attrs, "coordinates"), coordinate) != NULL;
}

static struct ncref_group *group_in(const struct ncref_join_source *source,
                                    const struct ncref_var *model)
{
    return ncref_dataset_find_group(source->dataset, model->group->path);
}

static int read_use(const struct ncref_input_var *from, struct use *use, struct ncref_error *err)
{
    const char *units = ncref_input_var_text(from, "units");
    void *value;
    NCREF_TRY(ncref_range_read(&(struct ncref_step_range){.from = from}, units ? units : "", &value,
                               err));
    snprintf(use->value, sizeof use->value, "%.7Lg %s", *(long double *)value, units ? units : "");
    free(value);
    return NC_NOERR;
}

/* Lists the uses. If one variable has two values, the scalar differs by file and not by variable,
 * and all get the number 1. `users` maps the variables to their uses. */
static int list_uses(const struct ncref_join_inputs *inputs, const struct ncref_var *model,
                     struct use *uses, size_t *count, struct ncref_map *users,
                     struct ncref_error *err)
{
    bool is_by_variable = true;
    for (const struct ncref_join_input *input = inputs->items;
         input < inputs->items + inputs->count; input++) {
        struct ncref_var *var = ncref_var_in(input->dataset, model);
        if (!var || input->vars[var->index].is_dropped || !input->vars[var->index].described)
            continue;
        struct use *use = &uses[(*count)++];
        *use = (struct use){.var = var};
        bool is_usable = var->rank == 0 && ncref_type_is_number(var->type);
        if (is_usable)
            NCREF_TRY(read_use(&input->vars[var->index], use, err));
        for (size_t i = 0; i < var->group->vars.count; i++) {
            const struct ncref_var *user = var->group->vars.entries[i].value;
            if (!names(user, var->name))
                continue;
            const struct use *earlier = ncref_map_get(users, user->name);
            is_by_variable &= !earlier || strcmp(earlier->value, use->value) == 0;
            if (!use->first_user || strcmp(user->name, use->first_user) < 0)
                use->first_user = user->name;
            NCREF_TRY(ncref_map_put(users, user->name, use, err));
        }
        is_by_variable &= is_usable && use->first_user;
        *count -= !use->first_user;
    }
    for (size_t i = 0; i < *count && !is_by_variable; i++)
        uses[i].number = 1;
    return NC_NOERR;
}

/* The number under which a set among the sources has the scalar for this variable, or 0. */
static uint64_t number_in_sets(const struct ncref_join_source *sources, size_t count,
                               const struct use *use)
{
    for (size_t i = 0; i < count; i++) {
        const struct ncref_group *group =
            sources[i].dataset->is_scanned ? NULL : group_in(&sources[i], use->var);
        const struct ncref_var *user = group ? ncref_map_get(&group->vars, use->first_user) : NULL;
        for (uint64_t number = 2; user && !names(user, use->var->name) && number < MOST_NUMBER;
             number++) {
            struct ncref_name name = ncref_name_numbered(use->var->name, number);
            if (names(user, name.text) && !ncref_map_get(&use->var->group->vars, name.text))
                return number;
        }
    }
    return 0;
}

static uint64_t free_number(const struct ncref_join_source *sources, size_t count,
                            const struct ncref_var *var, uint64_t number)
{
    for (size_t i = 0; number > 1 && i < count;) {
        const struct ncref_group *group = group_in(&sources[i++], var);
        if (group && ncref_map_get(&group->vars, ncref_name_numbered(var->name, number).text)) {
            number++;
            i = 0;
        }
    }
    return number;
}

/* Sets come first, so that they keep their names. The order of the files makes no difference. */
static int by_user(const void *left, const void *right)
{
    const struct use *a = left;
    const struct use *b = right;
    int order = NCREF_ORDER(a->var->group->dataset->is_scanned, b->var->group->dataset->is_scanned);
    return order != 0 ? order : strcmp(a->first_user, b->first_user);
}

/* Renames a variable, also in the attribute of that name in the variables of its group. */
static int add_number(struct ncref_var *var, const char *attribute, uint64_t number,
                      struct ncref_error *err)
{
    struct ncref_name name = ncref_name_numbered(var->name, number);
    struct ncref_map *vars = &var->group->vars;
    if (ncref_map_get(vars, name.text))
        return NCREF_FAIL(err, NCREF_ECLASH,
                          "%s differs between variables, and the name %s is taken: leave it out "
                          "with --drop %s",
                          var->name, name.text, var->name);
    for (size_t i = 0; i < vars->count; i++) {
        struct ncref_var *user = vars->entries[i].value;
        const char *old = ncref_attrs_text(&user->attrs, attribute);
        const char *word = ncref_find_word(old, var->name);
        if (!word)
            continue;
        char *text =
            ncref_format("%.*s%s%s", (int)(word - old), old, name.text, word + strlen(var->name));
        int status = text ? ncref_var_put_text(user, attribute, text, err) : NCREF_FAIL_MEMORY(err);
        free(text);
        NCREF_TRY(status);
    }
    return ncref_rename(vars, &var->name, name.text, err);
}

/* `numbered` maps each value to the first use that has it. */
static int rename_uses(const struct ncref_join_source *sources, size_t count, struct use *uses,
                       size_t use_count, struct ncref_map *numbered,
                       const struct ncref_observer *observer, struct ncref_error *err)
{
    qsort(uses, use_count, sizeof *uses, by_user);
    uint64_t last = 0;
    for (struct use *use = uses; use < uses + use_count; use++) {
        const struct use *same = ncref_map_get(numbered, use->value);
        use->number = ncref_max(use->number, number_in_sets(sources, count, use));
        if (use->number == 0 && same)
            use->number = same->number;
        if (use->number > 0)
            continue;
        use->number = last = free_number(sources, count, use->var, last + 1);
        NCREF_TRY(ncref_map_put(numbered, use->value, use, err));
        if (last > 1)
            ncref_observer_note(observer, "%s differs between variables, and that of %s is now %s",
                                use->var->name, use->first_user,
                                ncref_name_numbered(use->var->name, last).text);
    }
    for (const struct use *use = uses; use < uses + use_count; use++) {
        const char *name = ncref_attrs_text(&use->var->attrs, "bounds");
        struct ncref_var *bounds = name ? ncref_map_get(&use->var->group->vars, name) : NULL;
        if (use->number > 1 && bounds && bounds != use->var)
            NCREF_TRY(add_number(bounds, "bounds", use->number, err));
        if (use->number > 1)
            NCREF_TRY(add_number(use->var, "coordinates", use->number, err));
    }
    return NC_NOERR;
}

static int separate(const struct ncref_join_source *sources, const struct ncref_join_inputs *inputs,
                    const struct ncref_var *model, const struct ncref_observer *observer,
                    struct ncref_error *err)
{
    struct ncref_map users = {0};
    struct ncref_map numbered = {0};
    size_t count = 0;
    struct use *uses = calloc(inputs->count, sizeof *uses);
    int status =
        uses ? list_uses(inputs, model, uses, &count, &users, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = rename_uses(sources, inputs->count, uses, count, &numbered, observer, err);
    ncref_map_reset(&numbered, NULL);
    ncref_map_reset(&users, NULL);
    free(uses);
    return status;
}

/* What --join turns into a dimension keeps its name, and so do the times that go with it. */
static bool is_joined(const struct ncref_input_var *from, const char *along)
{
    size_t size = strlen(from->var->name);
    for (const char *line = along; line; line = strchr(line, '\n'), line += line != NULL)
        if (strncmp(line, from->var->name, size) == 0 && strchr("=\n", line[size]))
            return true;
    return along && ncref_units_are_time(ncref_input_var_text(from, "units"));
}

int ncref_scalars_separate(const struct ncref_join_source *sources, size_t count,
                           const struct ncref_join_options *options, struct ncref_error *err)
{
    struct ncref_join_inputs inputs = {0};
    struct ncref_map seen = {0};
    int status =
        count > 1 ? ncref_inputs_open(sources, count, options->drop, &inputs, err) : NC_NOERR;
    for (size_t i = 0; i < inputs.count && status == NC_NOERR; i++) {
        for (size_t v = 0; v < sources[i].dataset->var_count && status == NC_NOERR; v++) {
            const struct ncref_input_var *from = &inputs.items[i].vars[v];
            if (from->var->rank > 0 || !from->described || ncref_map_get(&seen, from->path) ||
                is_joined(from, options->along))
                continue;
            status = ncref_map_put(&seen, from->path, from, err);
            if (status == NC_NOERR)
                status = separate(sources, &inputs, from->var, options->observer, err);
        }
    }
    ncref_map_reset(&seen, NULL);
    ncref_inputs_reset(&inputs);
    return status;
}
