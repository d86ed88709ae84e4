/* Dimensions: Zarr has only names on arrays, where netCDF has objects that groups own. */
#include "sources/zarr/import/importer.h"

#include "model/coordinates.h"
#include "model/names.h"
#include "sources/zarr/annotations.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* An item is "NAME": SIZE or "NAME": {"size": SIZE, "unlimited": 1}, or the last with a "name". */
static int declare(struct ncref_importer *in, struct ncref_scope *scope,
                   const struct ncref_item *item)
{
    const char *stored = item->name ? item->name : ncref_json_member_text(item, "name");
    uint64_t length;
    if (!stored ||
        !ncref_json_to_uint64(ncref_json_is_object(item) ? ncref_json_member(item, "size") : item,
                              &length) ||
        length > INT64_MAX)
        return NCREF_FAIL(in->err, NCREF_EBROKEN, "%s of %s: dimension %s has no valid size",
                          NCREF_NCZARR_GROUP, scope->group->path,
                          stored ? stored : "without a name");
    const struct ncref_item *flag = ncref_json_member(item, "unlimited");
    uint64_t number;
    bool is_unlimited =
        ncref_json_is_true(flag) || (ncref_json_to_uint64(flag, &number) && number != 0);

    struct ncref_name shown = ncref_name_shown(stored, true);
    struct ncref_name name = ncref_name_unused(&shown, &scope->group->dims);
    struct ncref_dim *dim;
    NCREF_TRY(ncref_dataset_add_dim(in->dataset, scope->group, name.text, length,
                                    is_unlimited || length == 0, &dim, in->err));
    char *full_name = ncref_format("%s%s/%s", scope->parent ? "/" : "", scope->node->path, stored);
    int status = full_name ? ncref_map_put(&in->declared, full_name, dim, in->err)
                           : NCREF_FAIL_MEMORY(in->err);
    free(full_name);
    return status;
}

int ncref_import_declared_dims(struct ncref_importer *in, struct ncref_scope *scope)
{
    const struct ncref_item *declared = ncref_annotation_member(
        ncref_annotation(scope->node, NCREF_NCZARR_GROUP), "dimensions", "dims");
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, declared)
        NCREF_TRY(declare(in, scope, item));
    return NC_NOERR;
}

static const struct ncref_item *references_of(const struct ncref_node *node)
{
    return ncref_annotation_member(ncref_annotation(node, NCREF_NCZARR_ARRAY),
                                   "dimension_references", "dimrefs");
}

static const struct ncref_item *names_of(const struct ncref_node *node)
{
    const struct ncref_item *names = ncref_json_member(node->metadata, "dimension_names");
    return ncref_json_is_array(names) ? names
                                      : ncref_json_member(node->attributes, NCREF_DIMENSION_NAMES);
}

/* A list of another length than the array's rank is stale, and says nothing. */
static const char *text_for_axis(const struct ncref_item *list, const struct ncref_node *node,
                                 int axis)
{
    if (!ncref_json_is_array(list) || ncref_json_count(list) != node->array->rank)
        return NULL;
    const char *text = ncref_json_text(ncref_json_at(list, axis));
    return text && *text ? text : NULL;
}

static const char *without_path(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

static const char *stored_name(const struct ncref_node *node, int axis)
{
    const char *name = text_for_axis(names_of(node), node, axis);
    return name ? name : text_for_axis(references_of(node), node, axis);
}

int ncref_import_rank(const struct ncref_node *node)
{
    const struct ncref_layout *array = node->array;
    if (array->rank != 1 || array->shape[0] != 1 || array->chunk[0] != 1)
        return array->rank;
    const char *name = stored_name(node, 0);
    const struct ncref_item *names = names_of(node) ? names_of(node) : references_of(node);
    return name ? strcmp(without_path(name), "_scalar_") != 0
                : !ncref_json_is_array(names) || names->first;
}

const char *ncref_import_dim_name(const struct ncref_node *node, int axis)
{
    const char *name = stored_name(node, axis);
    name = name ? without_path(name) : "";
    return *name && !ncref_dim_name_is_made_up(name) ? name : NULL;
}

/* The annotated dimension of an axis, unless another tool has since given the axis a new name. */
static struct ncref_dim *declared_dim(const struct ncref_importer *in,
                                      const struct ncref_node *node, int axis)
{
    const char *reference = text_for_axis(references_of(node), node, axis);
    if (!reference)
        return NULL;
    const char *name = text_for_axis(names_of(node), node, axis);
    if (name && strcmp(without_path(name), without_path(reference)) != 0 &&
        ncref_import_dim_name(node, axis))
        return NULL;
    return ncref_map_get(&in->declared, reference);
}

void ncref_import_grow_dims(struct ncref_importer *in, const struct ncref_node *node)
{
    for (int axis = 0; axis < ncref_import_rank(node); axis++) {
        struct ncref_dim *dim = declared_dim(in, node, axis);
        if (dim)
            dim->length = ncref_max(dim->length, node->array->shape[axis]);
    }
}

/* In one group a name means one dimension, because clients look dimensions up by name. So a second
 * length hides an ancestor's dimension only if the group has not used that one, and otherwise
 * becomes NAME_LENGTH. */
static int find_or_define(struct ncref_importer *in, struct ncref_scope *scope,
                          struct ncref_name name, uint64_t length, bool is_coordinate,
                          struct ncref_dim **dim)
{
    struct ncref_group *group = scope->group;
    struct ncref_name with_length = ncref_name_numbered(name.text, length);
    for (uint64_t attempt = 1;; attempt++) {
        struct ncref_dim *own = ncref_map_get(&scope->used, name.text);
        if (!own)
            own = ncref_map_get(&group->dims, name.text);
        *dim = own || is_coordinate ? own : ncref_group_find_dim(group, name.text);
        if (*dim && (*dim)->length == length)
            break;
        if (!own) {
            /* In netCDF only an unlimited dimension can be empty. */
            NCREF_TRY(ncref_dataset_add_dim(in->dataset, group, name.text, length, length == 0, dim,
                                            in->err));
            break;
        }
        name = attempt == 1 ? with_length : ncref_name_numbered(with_length.text, attempt);
    }
    return ncref_map_put(&scope->used, name.text, *dim, in->err);
}

int ncref_import_anonymous_dim(struct ncref_importer *in, uint64_t length, struct ncref_dim **dim)
{
    return find_or_define(in, in->scopes.entries[0].value,
                          ncref_name_numbered(NCREF_ANONYMOUS_DIM, length), length, false, dim);
}

/* The group that a name such as "g/y" names, if that is `scope` or lies above it; else null. */
static struct ncref_scope *owner_in_path(struct ncref_scope *scope, const char *name)
{
    const char *slash = strrchr(name, '/');
    if (!slash)
        return NULL;
    const char *path = name + (*name == '/' && slash > name);
    size_t size = (size_t)(slash - path);
    while (scope &&
           (strlen(scope->node->path) != size || memcmp(scope->node->path, path, size) != 0))
        scope = scope->parent;
    return scope;
}

static int dim_by_name(struct ncref_importer *in, struct ncref_scope *scope, const char *array_name,
                       const struct ncref_node *node, int axis, struct ncref_dim **dim)
{
    const char *stored = stored_name(node, axis);
    uint64_t length = node->array->shape[axis];
    if (!stored)
        return ncref_import_anonymous_dim(in, length, dim);
    struct ncref_scope *owner = owner_in_path(scope, stored);
    const char *name = without_path(stored);
    bool is_coordinate = node->array->rank == 1 && strcmp(name, array_name) == 0;
    return find_or_define(in, owner ? owner : scope, ncref_name_legal(name), length,
                          is_coordinate || (owner && owner->parent), dim);
}

static bool is_visible(const struct ncref_dim *dim, const struct ncref_group *group)
{
    while (group && group != dim->group)
        group = group->parent;
    return group != NULL;
}

int ncref_import_dims(struct ncref_importer *in, struct ncref_scope *scope, const char *name,
                      const struct ncref_node *node, struct ncref_dim **dims)
{
    bool is_short = false; /* a gap can make up for one axis */
    for (int axis = 0; axis < ncref_import_rank(node); axis++) {
        struct ncref_dim *dim = declared_dim(in, node, axis);
        bool fits = dim && dim->length == node->array->shape[axis];
        if (dim && is_visible(dim, scope->group) && (fits || (dim->is_unlimited && !is_short))) {
            dims[axis] = dim;
            is_short |= !fits;
        } else {
            NCREF_TRY(dim_by_name(in, scope, name, node, axis, &dims[axis]));
        }
    }
    return NC_NOERR;
}

/* For each dimension, the variables that it leads, or -1 if it also comes later in one. */
static void count_leads(const struct ncref_dataset *dataset, int64_t *leads)
{
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        if (var->rank > 0 && leads[var->dims[0]->id] >= 0)
            leads[var->dims[0]->id]++;
        for (int axis = 1; axis < var->rank; axis++)
            leads[var->dims[axis]->id] = -1;
    }
}

/* Only one a group, since a classic file can take only one: the most used, then the one named time.
 */
static struct ncref_dim *infer_record_dim(const struct ncref_group *group, const int64_t *leads)
{
    struct ncref_dim *best = NULL;
    int64_t best_score = 1;
    for (size_t i = 0; i < group->dims.count; i++) {
        struct ncref_dim *dim = group->dims.entries[i].value;
        int64_t score = 2 * leads[dim->id] + (strcasecmp(dim->name, "time") == 0);
        if (score > best_score && ncref_dim_is_time(dim)) {
            best = dim;
            best_score = score;
        }
    }
    return best;
}

static bool has_unlimited_dim(const struct ncref_group *group)
{
    for (size_t i = 0; i < group->dims.count; i++) {
        const struct ncref_dim *dim = group->dims.entries[i].value;
        if (dim->is_unlimited)
            return true;
    }
    return false;
}

/* Annotations rule out a guess, but not the user's choice for a group that has no such dimension.
 */
int ncref_import_record_dims(struct ncref_importer *in)
{
    const char *wanted = in->dataset->store->settings->record_dim;
    if (strcmp(wanted, "none") == 0)
        return NC_NOERR;
    int64_t *leads = calloc(in->dataset->dim_count + 1, sizeof *leads);
    if (!leads)
        return NCREF_FAIL_MEMORY(in->err);
    count_leads(in->dataset, leads);
    for (size_t i = 0; i < in->scopes.count; i++) {
        const struct ncref_scope *scope = in->scopes.entries[i].value;
        if (ncref_annotation(scope->node, NCREF_NCZARR_GROUP) &&
            (!*wanted || has_unlimited_dim(scope->group)))
            continue;
        struct ncref_dim *dim = *wanted ? ncref_map_get(&scope->group->dims, wanted)
                                        : infer_record_dim(scope->group, leads);
        if (dim)
            dim->is_unlimited = true;
    }
    free(leads);
    return NC_NOERR;
}
