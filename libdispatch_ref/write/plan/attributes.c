#include "write/plan/attributes.h"

#include "base/json_tree.h"
#include "sources/scan/scan.h"
#include "sources/zarr/annotations.h"
#include "write/plan/extents.h"
#include "write/plan/links.h"
#include "write/plan/selection.h"

#include <stdlib.h>

struct mender {
    const struct ncref_dataset *source;
    const bool *is_chosen;
    const struct ncref_group *group; /* in the source, of the node at hand */
    struct ncref_buf text;
};

/* A name that the source lacks too may be that of a variable in another file, and stays. */
static bool is_left_out(struct mender *mender, struct ncref_slice name)
{
    const struct ncref_var *var = ncref_link_follow(mender->group, name);
    return var ? !mender->is_chosen[var->index] : ncref_scan_has_dropped(mender->source, name);
}

static void append_word(struct ncref_buf *text, struct ncref_slice word, const char *suffix)
{
    ncref_buf_printf(text, "%s%.*s%s", text->size > 0 ? " " : "", (int)word.size, word.start,
                     suffix);
}

/* Puts what is still true of a link into the mender's text. False if all of it is. */
static bool mend_link(struct mender *mender, enum ncref_link_form form, const char *rest)
{
    struct ncref_slice label = {0}; /* waits for the first of its names that stays */
    bool is_label = false;
    bool has_lost_label = false;
    bool has_changed = false;
    ncref_buf_truncate(&mender->text, 0);
    for (struct ncref_slice word; (word = ncref_link_next_word(&rest, &is_label)).size > 0;) {
        if (is_label) {
            label = word;
            has_lost_label = form == NCREF_LINK_MAPPINGS && is_left_out(mender, word);
        } else if (has_lost_label || is_left_out(mender, word)) {
            has_changed = true;
        } else {
            if (label.size > 0)
                append_word(&mender->text, label, ":");
            append_word(&mender->text, word, "");
            label.size = 0;
        }
    }
    if (form == NCREF_LINK_FORMULA)
        ncref_buf_truncate(&mender->text, 0);
    return has_changed;
}

/* netCDF's types of a node's attributes are noted in the node, or for a v3 array in its group. */
static void leave_out(struct ncref_documents *documents, const struct ncref_documents *group,
                      struct ncref_item *attribute)
{
    const char *slash = strrchr(documents->path, '/');
    struct ncref_item *notes =
        ncref_json_member(group ? ncref_json_member(group->attributes, NCREF_MEMBER_NOTES) : NULL,
                          slash ? slash + 1 : documents->path);
    struct ncref_item *note =
        ncref_json_member(notes ? notes : documents->attributes, NCREF_ATTR_NOTE);
    ncref_json_remove_member(ncref_json_member(note, "types"), attribute->name);
    ncref_json_remove_member(ncref_json_member(note, "exact"), attribute->name);
    ncref_json_free(ncref_json_take(documents->attributes, attribute));
}

static bool mend_node(struct mender *mender, struct ncref_documents *documents,
                      const struct ncref_documents *group, unsigned cut_extents)
{
    for (struct ncref_item *next, *item = documents->attributes->first; cut_extents && item;
         item = next) {
        next = item->next;
        if (ncref_extents_stated_by(item->name) & cut_extents)
            leave_out(documents, group, item);
    }
    for (const struct ncref_link_attr *link = ncref_link_attrs; link->name; link++) {
        struct ncref_item *item = ncref_json_member(documents->attributes, link->name);
        const char *text = ncref_json_text(ncref_json_count(item) == 1 ? item->first : item);
        if (!text || !mend_link(mender, link->form, text))
            continue;
        if (mender->text.size == 0)
            leave_out(documents, group, item);
        else if (!ncref_json_set(documents->attributes, link->name,
                                 ncref_json_new_string(mender->text.data)))
            return false;
    }
    return !mender->text.failed;
}

static bool mend_group(struct mender *mender, struct ncref_documents *documents,
                       unsigned cut_extents)
{
    const struct ncref_dataset *source = mender->source;
    char *path = ncref_format("/%s", documents->path);
    const struct ncref_group *group = path ? ncref_dataset_find_group(source, path) : NULL;
    mender->group = group ? group : source->groups[0];
    bool ok = path && mend_node(mender, documents, NULL, cut_extents);
    free(path);
    return ok;
}

int ncref_mend_attributes(const struct ncref_copy_plan *plan, const bool *is_chosen,
                          struct ncref_error *err)
{
    unsigned cut = 0;
    NCREF_TRY(ncref_extents_cut(plan, &cut, err));
    struct mender mender = {.source = plan->source, .is_chosen = is_chosen};
    unsigned any_values = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < plan->array_count; i++) {
        const struct ncref_copy_array *array = &plan->arrays[i];
        bool is_cut = memcmp(array->output->stored->shape, array->source_shape,
                             (size_t)array->taken.rank * sizeof *array->source_shape) != 0;
        unsigned values = is_cut ? NCREF_EXTENT_VALUES : 0;
        any_values |= values;
        mender.group = array->var ? array->var->group : plan->source->groups[0];
        ok = mend_node(&mender, &array->output->documents,
                       ncref_output_group_of(&plan->output, array->output), cut | values);
    }
    for (size_t i = 0; ok && i < plan->output.groups.count; i++)
        ok = mend_group(&mender, plan->output.groups.entries[i].value, cut | any_values);
    ncref_buf_reset(&mender.text);
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}
