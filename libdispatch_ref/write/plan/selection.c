/* --vars and --drop, and the attributes that link one variable to others. */
#include "write/plan/plan.h"

#include "io/slice.h"
#include "model/names.h"
#include "sources/scan/scan.h"

#include <stdlib.h>

#define BLANKS " \t\n,"

enum link_form {
    NAMES,    /* "lat lon" */
    ROLES,    /* "area: cell_area volume: cell_volume" */
    FORMULA,  /* the same, but readers take a missing term for zero */
    MAPPINGS, /* "crs", or "osgb: x y wgs84: lat lon", where the labels are variables too */
};

/* The attributes by which CF names other variables. */
static const struct link {
    const char *name;
    enum link_form form;
    bool is_coordinate; /* those variables say where and when values are, so they come along */
} links[] = {
    {"coordinates", NAMES, true},
    {"bounds", NAMES, true},
    {"climatology", NAMES, true},
    {"grid_mapping", MAPPINGS, true},
    {"cell_measures", ROLES, true},
    {"formula_terms", FORMULA, true},
    {"ancillary_variables", NAMES, false},
    {"geometry", NAMES, false},
    {"interior_ring", NAMES, false},
    {"mesh", NAMES, false},
    {"node_coordinates", NAMES, false},
    {"node_count", NAMES, false},
    {"nodes", NAMES, false},
    {"part_node_count", NAMES, false},
    {"quantization", NAMES, false},
};

/* Cuts the next word out of *text; empty at the end. A label comes without its colon. */
static struct ncref_slice next_word(const char **text, bool *is_label)
{
    const char *start = *text + strspn(*text, BLANKS ":");
    size_t size = strcspn(start, BLANKS ":");
    *is_label = start[size] == ':';
    *text = start + size;
    return (struct ncref_slice){start, size};
}

static void *find(const struct ncref_map *members, struct ncref_slice name)
{
    const struct ncref_map_entry *entry = ncref_map_find(members, name.start, name.size);
    return entry ? entry->value : NULL;
}

/* The variable that a name or a path stands for as seen from `group`, or null. */
static const struct ncref_var *follow(const struct ncref_group *group, struct ncref_slice name)
{
    if (!memchr(name.start, '/', name.size)) {
        while (group->parent && !find(&group->vars, name))
            group = group->parent;
        return find(&group->vars, name);
    }
    while (*name.start == '/' && group->parent)
        group = group->parent;
    while (group && memchr(name.start, '/', name.size)) {
        struct ncref_slice part = ncref_slice_take(&name, '/');
        if (ncref_slice_is(part, ".."))
            group = group->parent;
        else if (part.size > 0 && !ncref_slice_is(part, "."))
            group = find(&group->groups, part);
    }
    return group ? find(&group->vars, name) : NULL;
}

/* Whether `word` is the variable's name or path, or the path of a group above it. */
static bool is_named(const struct ncref_var *var, const char *word)
{
    const char *path = word + (*word == '/');
    return ncref_names_list(word, var->group->path, var->name) ||
           (*path && ncref_key_is_within(var->group->path + 1, path));
}

static int mark_listed(const struct ncref_copy_plan *plan, const char *list, bool is_chosen,
                       const struct ncref_observer *observer, struct ncref_error *err)
{
    const struct ncref_dataset *source = plan->source;
    char *words = strdup(list);
    if (!words)
        return NCREF_FAIL_MEMORY(err);
    char *rest = words;
    const char *word = ncref_next_item(&rest);
    int status = word || !is_chosen ? NC_NOERR : NCREF_FAIL(err, NCREF_EUSAGE, "--vars is empty");
    for (; word && status == NC_NOERR; word = ncref_next_item(&rest)) {
        bool is_found = false;
        for (size_t i = 0; i < source->var_count; i++) {
            if (is_named(source->vars[i], word)) {
                plan->is_chosen[i] = is_chosen;
                is_found = true;
            }
        }
        if (!is_found && is_chosen)
            status = NCREF_FAIL(err, NC_ENOTVAR, "--vars: there is no variable %s", word);
        else if (!is_found && !ncref_scan_has_dropped(source, ncref_slice_of(word)))
            ncref_observer_note(observer, "--drop: there is no variable \"%s\"", word);
    }
    free(words);
    return status;
}

/* True if there is such a variable and it was not yet chosen. */
static bool choose(bool *is_chosen, const struct ncref_var *var)
{
    if (!var || is_chosen[var->index])
        return false;
    is_chosen[var->index] = true;
    return true;
}

static bool choose_coordinates_of(bool *is_chosen, const struct ncref_var *var)
{
    bool has_grown = false;
    for (int axis = 0; axis < var->rank; axis++)
        has_grown |= choose(is_chosen, follow(var->group, ncref_slice_of(var->dims[axis]->name)));
    for (const struct link *link = links; link < links + NCREF_COUNT_OF(links); link++) {
        const char *text = link->is_coordinate ? ncref_attrs_text(&var->attrs, link->name) : NULL;
        bool is_label = false;
        for (struct ncref_slice word; text && (word = next_word(&text, &is_label)).size > 0;)
            if (!is_label || link->form == MAPPINGS)
                has_grown |= choose(is_chosen, follow(var->group, word));
    }
    return has_grown;
}

int ncref_select_vars(const struct ncref_copy_plan *plan, const struct ncref_observer *observer,
                      struct ncref_error *err)
{
    const struct ncref_dataset *source = plan->source;
    const struct ncref_plan_options *options = &plan->options;
    for (size_t i = 0; i < source->var_count; i++)
        plan->is_chosen[i] = !options->vars;
    if (options->vars)
        NCREF_TRY(mark_listed(plan, options->vars, true, observer, err));
    /* Coordinates have their own, such as bounds. */
    for (bool has_grown = options->vars != NULL; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < source->var_count; i++)
            has_grown |=
                plan->is_chosen[i] && choose_coordinates_of(plan->is_chosen, source->vars[i]);
    }
    return options->drop ? mark_listed(plan, options->drop, false, observer, err) : NC_NOERR;
}

/* A name that the source lacks too may be that of a variable in another file, and stays. */
static bool is_left_out(const struct ncref_copy_plan *plan, const struct ncref_group *group,
                        struct ncref_slice name)
{
    const struct ncref_var *var = follow(group, name);
    return var ? !plan->is_chosen[var->index] : ncref_scan_has_dropped(plan->source, name);
}

bool ncref_link_prune(const struct ncref_copy_plan *plan, const struct ncref_group *group,
                      const struct ncref_item *attribute, struct ncref_buf *text)
{
    const struct link *link = links;
    while (strcmp(link->name, attribute->name) != 0)
        if (++link == links + NCREF_COUNT_OF(links))
            return false;
    const char *rest =
        ncref_json_text(ncref_json_count(attribute) == 1 ? attribute->first : attribute);
    struct ncref_slice label = {0}; /* waits for the first of its names that stays */
    bool is_label = false;
    bool has_lost_label = false;
    bool has_changed = false;
    for (struct ncref_slice word; rest && (word = next_word(&rest, &is_label)).size > 0;) {
        if (is_label) {
            label = word;
            has_lost_label = link->form == MAPPINGS && is_left_out(plan, group, word);
        } else if (has_lost_label || is_left_out(plan, group, word)) {
            has_changed = true;
        } else if (link->form != FORMULA) {
            ncref_buf_puts(text, text->size > 0 ? " " : "");
            if (label.size > 0)
                ncref_buf_printf(text, "%.*s: ", NCREF_SLICE_ARGS(label));
            ncref_buf_append(text, word.start, word.size);
            label.size = 0;
        }
    }
    return has_changed;
}
