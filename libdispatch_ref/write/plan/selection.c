#include "write/plan/selection.h"

#include "sources/scan/scan.h"
#include "write/plan/links.h"

#include <stdlib.h>
#include <string.h>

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

struct selection {
    const struct ncref_dataset *source;
    const struct ncref_observer *observer;
    bool *is_chosen;
    const struct ncref_var **waiting; /* chosen, but their companions are not yet */
    size_t waiting_count;
};

static int mark_listed(struct selection *selection, const char *list, bool is_chosen,
                       struct ncref_error *err)
{
    const struct ncref_dataset *source = selection->source;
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
                selection->is_chosen[i] = is_chosen;
                is_found = true;
            }
        }
        if (!is_found && is_chosen)
            status = NCREF_FAIL(err, NC_ENOTVAR, "--vars: there is no variable %s", word);
        else if (!is_found && !ncref_scan_has_dropped(source, ncref_slice_of(word)))
            ncref_observer_note(selection->observer, "--drop: there is no variable \"%s\"", word);
    }
    free(words);
    return status;
}

static void bring_along(struct selection *selection, const struct ncref_var *var)
{
    if (var && !selection->is_chosen[var->index]) {
        selection->is_chosen[var->index] = true;
        selection->waiting[selection->waiting_count++] = var;
    }
}

static void bring_companions_of(struct selection *selection, const struct ncref_var *var)
{
    for (int axis = 0; axis < var->rank; axis++)
        bring_along(selection,
                    ncref_link_follow(var->group, ncref_slice_of(var->dims[axis]->name)));
    for (const struct ncref_link_attr *link = ncref_link_attrs; link->name; link++) {
        const char *text = link->locates ? ncref_attrs_text(&var->attrs, link->name) : NULL;
        bool is_label = false;
        for (struct ncref_slice word;
             text && (word = ncref_link_next_word(&text, &is_label)).size > 0;)
            if (!is_label || link->form == NCREF_LINK_MAPPINGS)
                bring_along(selection, ncref_link_follow(var->group, word));
    }
}

static int bring_companions(struct selection *selection, struct ncref_error *err)
{
    const struct ncref_dataset *source = selection->source;
    selection->waiting = calloc(source->var_count + 1, sizeof(const struct ncref_var *));
    if (!selection->waiting)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < source->var_count; i++)
        if (selection->is_chosen[i])
            selection->waiting[selection->waiting_count++] = source->vars[i];
    while (selection->waiting_count > 0)
        bring_companions_of(selection, selection->waiting[--selection->waiting_count]);
    free(selection->waiting);
    return NC_NOERR;
}

int ncref_select_vars(const struct ncref_dataset *source, const struct ncref_plan_options *options,
                      const struct ncref_observer *observer, bool *is_chosen,
                      struct ncref_error *err)
{
    struct selection selection = {.source = source, .observer = observer, .is_chosen = is_chosen};
    for (size_t i = 0; i < source->var_count; i++)
        is_chosen[i] = !options->vars;
    if (options->vars) {
        NCREF_TRY(mark_listed(&selection, options->vars, true, err));
        NCREF_TRY(bring_companions(&selection, err));
    }
    return options->drop ? mark_listed(&selection, options->drop, false, err) : NC_NOERR;
}
