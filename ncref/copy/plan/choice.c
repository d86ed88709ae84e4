/* --vars and --drop. A chosen variable brings those along that say where and when its values are.
 */
#include "copy/plan/planner.h"

#include "base/log.h"
#include "copy/plan/links.h"
#include "ranks/ranks.h"
#include "scan/scan.h"

#include <stdlib.h>

/* Whether `word` is the variable's name or path, or the path of a group above it. */
static bool is_named(const struct ncref_var *var, const char *word)
{
    if (strcmp(word, var->name) == 0)
        return true;
    word += *word == '/';
    const char *folder = var->group->path + 1;
    size_t folder_size = strlen(folder);
    size_t size = strlen(word);
    if (size <= folder_size)
        return size > 0 && memcmp(word, folder, size) == 0 &&
               (folder[size] == '\0' || folder[size] == '/');
    return memcmp(word, folder, folder_size) == 0 &&
           (folder_size == 0 || word[folder_size++] == '/') &&
           strcmp(word + folder_size, var->name) == 0;
}

/* Returns whether the word names any variable. */
static bool mark_named(struct ncref_planner *planner, const char *word, bool is_chosen)
{
    const struct ncref_dataset *source = planner->plan->source;
    bool is_found = false;
    for (size_t i = 0; i < source->var_count; i++) {
        if (is_named(source->vars[i], word)) {
            planner->is_chosen[i] = is_chosen;
            is_found = true;
        }
    }
    return is_found;
}

static int mark_listed(struct ncref_planner *planner, const char *list, bool is_chosen)
{
    char *words = strdup(list);
    if (!words)
        return NCREF_FAIL_MEMORY(planner->err);
    char *rest = words;
    const char *word = ncref_next_item(&rest);
    int status =
        word || !is_chosen ? NC_NOERR : NCREF_FAIL(planner->err, NCREF_EUSAGE, "--vars is empty");
    for (; word && status == NC_NOERR; word = ncref_next_item(&rest)) {
        if (mark_named(planner, word, is_chosen))
            continue;
        if (is_chosen)
            status = NCREF_FAIL(planner->err, NC_ENOTVAR, "--vars: there is no variable %s", word);
        else if (ncref_rank() == 0 && !ncref_scan_has_dropped(planner->plan->source->store, word))
            ncref_log(NCREF_LOG_ERROR, "--drop: there is no variable \"%s\"", word);
    }
    free(words);
    return status;
}

struct companions {
    bool *is_chosen;
    const struct ncref_var **waiting; /* chosen, and not yet looked at */
    size_t count;
};

static void bring_along(struct companions *companions, const struct ncref_var *var)
{
    if (var && !companions->is_chosen[var->index]) {
        companions->is_chosen[var->index] = true;
        companions->waiting[companions->count++] = var;
    }
}

static void bring_companions_of(struct companions *companions, const struct ncref_var *var)
{
    for (int axis = 0; axis < var->rank; axis++)
        bring_along(companions,
                    ncref_link_follow(var->group, ncref_slice_of(var->dims[axis]->name)));
    for (const struct ncref_link_attr *link = ncref_link_attrs; link->name; link++) {
        const char *text = link->locates ? ncref_attrs_text(&var->attrs, link->name) : NULL;
        bool is_label = false;
        for (struct ncref_slice word;
             text && (word = ncref_link_next_word(&text, &is_label)).size > 0;)
            if (!is_label || link->form == NCREF_LINK_MAPPINGS)
                bring_along(companions, ncref_link_follow(var->group, word));
    }
}

static int bring_companions(struct ncref_planner *planner)
{
    const struct ncref_dataset *source = planner->plan->source;
    struct companions companions = {
        .is_chosen = planner->is_chosen,
        .waiting = calloc(source->var_count + 1, sizeof(const struct ncref_var *))};
    if (!companions.waiting)
        return NCREF_FAIL_MEMORY(planner->err);
    for (size_t i = 0; i < source->var_count; i++)
        if (planner->is_chosen[i])
            companions.waiting[companions.count++] = source->vars[i];
    while (companions.count > 0)
        bring_companions_of(&companions, companions.waiting[--companions.count]);
    free(companions.waiting);
    return NC_NOERR;
}

int ncref_plan_choose_vars(struct ncref_planner *planner)
{
    const struct ncref_copy_options *options = planner->options;
    planner->is_subset = options->vars != NULL;
    for (size_t i = 0; i < planner->plan->source->var_count; i++)
        planner->is_chosen[i] = !planner->is_subset;
    if (planner->is_subset) {
        NCREF_TRY(mark_listed(planner, options->vars, true));
        NCREF_TRY(bring_companions(planner));
    }
    return options->drop ? mark_listed(planner, options->drop, false) : NC_NOERR;
}
