#include "model/dataset.h"

#include "io/location.h"
#include "model/elements.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

#define MAX_GROUPS 65536 /* an ncid has 16 bits for the group */

static void free_var(struct ncref_var *var)
{
    for (size_t i = 0; i < var->segment_count; i++) {
        if (var->type == NC_STRING)
            free(var->segments[i].absent.text);
        if (var->segments[i].translation)
            ncref_attrs_reset(&var->segments[i].translation->packed_attrs);
        free(var->segments[i].translation);
    }
    free(var->segments);
    ncref_attrs_reset(&var->attrs);
    free(var->name);
    free(var);
}

static void free_group(struct ncref_group *group)
{
    ncref_map_reset(&group->groups, NULL);
    ncref_map_reset(&group->dims, NULL);
    ncref_map_reset(&group->vars, NULL);
    ncref_attrs_reset(&group->attrs);
    free(group->name);
    free(group->path);
    free(group);
}

void ncref_dataset_free(struct ncref_dataset *dataset)
{
    if (!dataset)
        return;
    for (size_t i = 0; i < dataset->var_count; i++)
        free_var(dataset->vars[i]);
    for (size_t i = 0; i < dataset->dim_count; i++) {
        free(dataset->dims[i]->name);
        free(dataset->dims[i]);
    }
    for (size_t i = 0; i < dataset->group_count; i++)
        free_group(dataset->groups[i]);
    free(dataset->vars);
    free(dataset->dims);
    free(dataset->groups);
    for (size_t i = 0; i < dataset->kept_count; i++)
        dataset->kept[i].release(dataset->kept[i].object);
    free(dataset->kept);
    free(dataset->indexes);
    ncref_ref_list_reset(&dataset->refs);
    ncref_map_reset(&dataset->fingerprints, free);
    ncref_buf_reset(&dataset->notes);
    ncref_buf_reset(&dataset->dropped);
    ncref_buf_reset(&dataset->places);
    free(dataset->location);
    free(dataset);
}

/* Lists a member of a group, and gives it its copy of the name. */
static int add_member(struct ncref_map *members, const char *name, void *member, char **copy,
                      struct ncref_error *err)
{
    size_t size = strlen(name);
    if (size > NC_MAX_NAME)
        return NCREF_FAIL(err, NC_EMAXNAME, "the name \"%.40s...\" is longer than %d bytes", name,
                          NC_MAX_NAME);
    if (ncref_map_find(members, name, size))
        return NCREF_FAIL(err, NC_ENAMEINUSE, "the name \"%s\" is used twice", name);
    *copy = strdup(name);
    return *copy ? ncref_map_put(members, name, member, err) : NCREF_FAIL_MEMORY(err);
}

/* The data set owns a new member at once, so that no later failure has anything to undo. */
static struct ncref_group *new_group(struct ncref_dataset *dataset)
{
    if (!NCREF_RESERVE(dataset->groups, dataset->group_capacity, dataset->group_count + 1))
        return NULL;
    struct ncref_group *group = calloc(1, sizeof *group);
    if (group) {
        group->dataset = dataset;
        group->id = (int)dataset->group_count;
        dataset->groups[dataset->group_count++] = group;
    }
    return group;
}

int ncref_dataset_new(struct ncref_dataset **dataset, struct ncref_error *err)
{
    *dataset = calloc(1, sizeof **dataset);
    struct ncref_group *root = *dataset ? new_group(*dataset) : NULL;
    if (root) {
        root->name = strdup("/");
        root->path = strdup("/");
        if (root->name && root->path)
            return NC_NOERR;
    }
    ncref_dataset_free(*dataset);
    *dataset = NULL;
    return NCREF_FAIL_MEMORY(err);
}

int ncref_dataset_set_source(struct ncref_dataset *dataset, const char *location, const char *form,
                             const struct ncref_settings *settings, struct ncref_error *err)
{
    dataset->location = strdup(location);
    dataset->form = form;
    dataset->settings = settings;
    return dataset->location ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_dataset_keep(struct ncref_dataset *dataset, void *object, void (*release)(void *),
                       struct ncref_error *err)
{
    if (!NCREF_RESERVE(dataset->kept, dataset->kept_capacity, dataset->kept_count + 1)) {
        release(object);
        return NCREF_FAIL_MEMORY(err);
    }
    dataset->kept[dataset->kept_count++] = (struct ncref_kept){object, release};
    return NC_NOERR;
}

static void free_json(void *json)
{
    ncref_json_free(json);
}

int ncref_dataset_keep_record(struct ncref_dataset *dataset, struct ncref_item *json,
                              const struct ncref_item **record, struct ncref_error *err)
{
    if (!json)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_dataset_keep(dataset, json, free_json, err));
    *record = json;
    return NC_NOERR;
}

int ncref_dataset_add_index(struct ncref_dataset *dataset, const struct ncref_chunk_index *index,
                            struct ncref_error *err)
{
    if (!NCREF_RESERVE(dataset->indexes, dataset->index_capacity, dataset->index_count + 1))
        return NCREF_FAIL_MEMORY(err);
    dataset->indexes[dataset->index_count++] = index;
    return NC_NOERR;
}

static int set_path(struct ncref_group *group, const char *name, struct ncref_error *err)
{
    char *path = ncref_format("%s/%s", group->parent->parent ? group->parent->path : "", name);
    if (!path)
        return NCREF_FAIL_MEMORY(err);
    free(group->path);
    group->path = path;
    return NC_NOERR;
}

int ncref_member_rename(struct ncref_map *members, char **name, const char *new_name,
                        struct ncref_error *err)
{
    char *copy = strdup(new_name);
    int status = copy ? ncref_map_rename(members, *name, new_name, err) : NCREF_FAIL_MEMORY(err);
    free(status == NC_NOERR ? *name : copy);
    if (status == NC_NOERR)
        *name = copy;
    return status;
}

int ncref_group_rename(struct ncref_group *group, const char *name, struct ncref_error *err)
{
    NCREF_TRY(ncref_member_rename(&group->parent->groups, &group->name, name, err));
    /* A group comes after its parent. */
    struct ncref_dataset *dataset = group->dataset;
    for (size_t id = (size_t)group->id; id < dataset->group_count; id++)
        NCREF_TRY(set_path(dataset->groups[id], dataset->groups[id]->name, err));
    return NC_NOERR;
}

int ncref_dataset_add_group(struct ncref_dataset *dataset, struct ncref_group *parent,
                            const char *name, struct ncref_group **group, struct ncref_error *err)
{
    if (dataset->group_count == MAX_GROUPS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "more than %d groups, which is netCDF's limit",
                          MAX_GROUPS);
    struct ncref_group *added = new_group(dataset);
    if (!added)
        return NCREF_FAIL_MEMORY(err);
    added->parent = parent;
    NCREF_TRY(set_path(added, name, err));
    *group = added;
    return add_member(&parent->groups, name, added, &added->name, err);
}

int ncref_dataset_add_dim(struct ncref_dataset *dataset, struct ncref_group *group,
                          const char *name, uint64_t length, bool is_unlimited,
                          struct ncref_dim **dim, struct ncref_error *err)
{
    if (!NCREF_RESERVE(dataset->dims, dataset->dim_capacity, dataset->dim_count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_dim *added = malloc(sizeof *added);
    if (!added)
        return NCREF_FAIL_MEMORY(err);
    *added = (struct ncref_dim){.id = (int)dataset->dim_count,
                                .length = length,
                                .is_unlimited = is_unlimited,
                                .group = group};
    dataset->dims[dataset->dim_count++] = added;
    *dim = added;
    return add_member(&group->dims, name, added, &added->name, err);
}

int ncref_dataset_add_var(struct ncref_dataset *dataset, struct ncref_group *group,
                          const char *name, nc_type type, int rank, struct ncref_dim *const *dims,
                          struct ncref_var **var, struct ncref_error *err)
{
    if (rank > NCREF_MAX_RANK)
        return NCREF_FAIL(err, NC_EMAXDIMS, "%s has more than %d dimensions", name, NCREF_MAX_RANK);
    if (!NCREF_RESERVE(dataset->vars, dataset->var_capacity, dataset->var_count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_var *added = malloc(sizeof *added);
    if (!added)
        return NCREF_FAIL_MEMORY(err);
    *added = (struct ncref_var){.id = (int)group->vars.count,
                                .index = dataset->var_count,
                                .group = group,
                                .type = type,
                                .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        added->dims[axis] = dims[axis];
        added->shape[axis] = dims[axis]->length;
    }
    dataset->vars[dataset->var_count++] = added;
    *var = added;
    return add_member(&group->vars, name, added, &added->name, err);
}

int ncref_target_location(const struct ncref_dataset *dataset, const struct ncref_ref *ref,
                          char **location, struct ncref_error *err)
{
    if (dataset->version) /* a plain file is its own target, whatever REMAP says */
        return (*location = strdup(dataset->location)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (ref->is_key)
        return ncref_location_join(dataset->location, ref->target, location, err);
    if (strcmp(ref->target, NCREF_NULL_TARGET) == 0 &&
        !strstr(dataset->settings->remap, NCREF_NULL_TARGET "="))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the set leaves its target to the reader; name it with "
                          "NCREF_REMAP='" NCREF_NULL_TARGET "=LOCATION'");
    return ncref_location_from_target(dataset->settings, dataset->location, ref->target, location,
                                      err);
}

int ncref_check_absent(const struct ncref_settings *settings, bool is_expected,
                       const char *location, struct ncref_error *err)
{
    if (ncref_strict_allows_absent(settings->strict, is_expected))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EMISSING,
                      "%s is missing, %s; with NCREF_STRICT=off it reads as fill",
                      ncref_location_shown(location).text,
                      is_expected ? "though the store should have it" : "and STRICT is on");
}

char *ncref_member_path(const struct ncref_group *group, const char *name)
{
    return ncref_format("%s%s%s", group->path + 1, group->parent ? "/" : "", name);
}

struct ncref_dim *ncref_group_find_dim(const struct ncref_group *group, const char *name)
{
    struct ncref_dim *dim = NULL;
    for (; group && !dim; group = group->parent)
        dim = ncref_map_get(&group->dims, name);
    return dim;
}

struct ncref_group *ncref_dataset_find_group(const struct ncref_dataset *dataset, const char *path)
{
    struct ncref_group *group = dataset->groups[0];
    for (path += *path == '/'; group && *path; path += *path == '/') {
        size_t size = strcspn(path, "/");
        const struct ncref_map_entry *entry = ncref_map_find(&group->groups, path, size);
        group = entry ? entry->value : NULL;
        path += size;
    }
    return group;
}

struct ncref_var *ncref_var_in(const struct ncref_dataset *dataset, const struct ncref_var *var)
{
    const struct ncref_group *group = ncref_dataset_find_group(dataset, var->group->path);
    return group ? ncref_map_get(&group->vars, var->name) : NULL;
}

struct ncref_dim *ncref_dim_in(const struct ncref_dataset *dataset, const struct ncref_dim *dim)
{
    const struct ncref_group *group = ncref_dataset_find_group(dataset, dim->group->path);
    return group ? ncref_map_get(&group->dims, dim->name) : NULL;
}

bool ncref_var_is_coordinate(const struct ncref_var *var)
{
    return var->rank == 1 && strcmp(var->name, var->dims[0]->name) == 0;
}

union ncref_value ncref_var_fill(const struct ncref_var *var)
{
    const struct ncref_attr *attr = ncref_attrs_find(&var->attrs, "_FillValue");
    bool is_usable = attr && attr->type == var->type && attr->length > 0 &&
                     (attr->type != NC_STRING || *(char **)attr->values);
    union ncref_value fill = {0};
    memcpy(&fill, is_usable ? attr->values : ncref_type_default_fill(var->type),
           ncref_type_size(var->type));
    return fill;
}
