/* A document's groups, dimensions and variables, named as a scan of its granule would name them. */
#include "sources/dmrpp/import.h"

#include "model/names.h"
#include "model/types.h"
#include "sources/scan/members.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_VARIABLES 100000
#define MOST_PATH_BYTES 1024

/* As the document writes it, without escapes. That of the root is empty. */
struct path {
    char text[MOST_PATH_BYTES + 1];
};

struct length_key {
    uint64_t group;
    uint64_t length;
    uint64_t earlier; /* how many of the group's dimensions before it have that length */
};

static int path_of(const char *folder, const struct ncref_dmrpp_node *node, struct path *path,
                   struct ncref_error *err)
{
    int size = snprintf(path->text, sizeof path->text, "%s/%s", folder, ncref_dmrpp_name(node));
    if (size < 0 || size > MOST_PATH_BYTES)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the path %.40s... is longer than %d bytes",
                          path->text, MOST_PATH_BYTES);
    return NC_NOERR;
}

/* Finds what an absolute path names, or a plain name in `folder` or above it. */
static void *look_up(const struct ncref_map *map, const char *folder, const char *name)
{
    struct path bare = {""};
    for (size_t used = 0; name && *name && used < MOST_PATH_BYTES; name++) {
        name += name[0] == '\\' && name[1] != '\0';
        bare.text[used++] = *name;
    }
    if (bare.text[0] == '/')
        return ncref_map_get(map, bare.text);
    for (const char *end = folder + strlen(folder); end;
         end = memrchr(folder, '/', (size_t)(end - folder))) {
        char path[2 * sizeof bare];
        (void)snprintf(path, sizeof path, "%.*s/%s", (int)(end - folder), folder, bare.text);
        if (ncref_map_get(map, path))
            return ncref_map_get(map, path);
    }
    return NULL;
}

static struct ncref_dim *dim_by_length(const struct ncref_dmrpp_import *import,
                                       struct length_key key)
{
    const struct ncref_map_entry *entry =
        ncref_map_find(&import->dims_by_length, (const char *)&key, sizeof key);
    return entry ? entry->value : NULL;
}

/* As in nc_def_dim, a length of 0 is unlimited. */
static int add_dim(struct ncref_dmrpp_import *import, struct ncref_group *group, const char *name,
                   uint64_t length, struct ncref_dim **dim, struct ncref_error *err)
{
    NCREF_TRY(ncref_dataset_add_dim(import->scan.dataset, group,
                                    ncref_scan_name(&import->scan, group, name, true).text, length,
                                    length == 0, dim, err));
    struct length_key key = {(uint64_t)group->id, length, 0};
    while (key.earlier < NCREF_MAX_RANK && dim_by_length(import, key))
        key.earlier++;
    struct ncref_map_entry *entry =
        ncref_map_add(&import->dims_by_length, (const char *)&key, sizeof key);
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    entry->value = *dim;
    return NC_NOERR;
}

static int declare_dim(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *node,
                       struct ncref_group *group, const char *path, struct ncref_error *err)
{
    uint64_t length = 0;
    if (ncref_dmrpp_sizes(ncref_dmrpp_get(node, "size"), &length, 1) != 1)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the dimension %s has no valid size", path);
    if (ncref_map_get(&import->dims, path))
        return NCREF_FAIL(err, NCREF_EBROKEN, "the dimension %s is declared twice", path);
    struct ncref_dim *dim = NULL;
    NCREF_TRY(add_dim(import, group, ncref_dmrpp_name(node), length, &dim, err));
    return ncref_map_put(&import->dims, path, dim, err);
}

static void mark_unlimited(const struct ncref_dmrpp_import *import,
                           const struct ncref_dmrpp_node *node, const char *folder)
{
    const struct ncref_dmrpp_node *names =
        ncref_dmrpp_attr(ncref_dmrpp_attr(node, "DODS_EXTRA"), "Unlimited_Dimension");
    for (const struct ncref_dmrpp_node *at = names ? names->first : NULL; at; at = at->next) {
        struct ncref_dim *dim = look_up(&import->dims, folder, ncref_dmrpp_text(at));
        if (dim)
            dim->is_unlimited = true;
    }
}

/* Makes all that variables refer to. */
static int declare(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *node,
                   struct ncref_group *group, const char *folder, struct ncref_error *err)
{
    if (ncref_map_get(&import->groups, folder))
        return NCREF_FAIL(err, NCREF_EBROKEN, "the group %s is declared twice", folder);
    NCREF_TRY(ncref_map_put(&import->groups, folder, group, err));
    NCREF_TRY(ncref_dmrpp_put_attrs(import, node, NULL, &group->attrs, err));
    struct path path;
    NCREF_DMRPP_EACH (child, node) {
        bool is_dim = ncref_dmrpp_is(child, "Dimension");
        if (!is_dim && !ncref_dmrpp_is(child, "Enumeration"))
            continue;
        NCREF_TRY(path_of(folder, child, &path, err));
        NCREF_TRY(is_dim ? declare_dim(import, child, group, path.text, err)
                         : ncref_map_put(&import->enumerations, path.text, child, err));
    }
    mark_unlimited(import, node, folder);
    NCREF_DMRPP_EACH (child, node) {
        const char *name = ncref_dmrpp_name(child);
        if (!ncref_dmrpp_is(child, "Group") || ncref_scan_drops(&import->scan, group, name))
            continue;
        struct ncref_group *inner = NULL;
        NCREF_TRY(path_of(folder, child, &path, err));
        NCREF_TRY(ncref_dataset_add_group(import->scan.dataset, group,
                                          ncref_scan_name(&import->scan, group, name, false).text,
                                          &inner, err));
        NCREF_TRY(declare(import, child, inner, path.text, err));
    }
    return NC_NOERR;
}

/* Where a variable of the document is being added. */
struct place {
    struct ncref_dmrpp_import *import;
    struct ncref_group *group;
    const char *folder;
    const char *name;
};

/* A variable's axes. One without a dimension that netCDF can show there has only its length. */
struct axes {
    int rank;
    uint64_t shape[NCREF_MAX_RANK];
    struct ncref_dim *dims[NCREF_MAX_RANK];
};

static int read_axes(const struct place *place, const struct ncref_dmrpp_node *node,
                     struct axes *axes, struct ncref_error *err)
{
    NCREF_DMRPP_EACH (child, node) {
        if (!ncref_dmrpp_is(child, "Dim"))
            continue;
        if (axes->rank == NCREF_MAX_RANK)
            return NCREF_FAIL(err, NCREF_EUNFIT, "it has more than %d dimensions", NCREF_MAX_RANK);
        struct ncref_dim *dim =
            look_up(&place->import->dims, place->folder, ncref_dmrpp_get(child, "name"));
        uint64_t length = dim ? dim->length : 0;
        if (!dim && ncref_dmrpp_sizes(ncref_dmrpp_get(child, "size"), &length, 1) != 1)
            return NCREF_FAIL(err, NCREF_EUNFIT, "its dimension \"%s\" has no size",
                              ncref_dmrpp_name(child));
        bool is_visible = dim && ncref_group_find_dim(place->group, dim->name) == dim;
        axes->shape[axes->rank] = length;
        axes->dims[axes->rank++] = is_visible ? dim : NULL;
    }
    return NC_NOERR;
}

static bool has_dim(const struct axes *axes, const struct ncref_dim *dim)
{
    for (int axis = 0; axis < axes->rank; axis++)
        if (axes->dims[axis] == dim)
            return true;
    return false;
}

/* As netCDF-C does: the group's first dimension of that length that no other axis has, or else a
 * phony one. */
static int match_by_length(const struct place *place, struct axes *axes, struct ncref_error *err)
{
    struct ncref_dmrpp_import *import = place->import;
    for (int axis = 0; axis < axes->rank; axis++) {
        struct length_key key = {(uint64_t)place->group->id, axes->shape[axis], 0};
        struct ncref_dim *dim = axes->dims[axis];
        while (!axes->dims[axis] && (dim = dim_by_length(import, key)) && has_dim(axes, dim))
            key.earlier++;
        if (!dim)
            NCREF_TRY(
                add_dim(import, place->group,
                        ncref_name_numbered("phony_dim", import->scan.dataset->dim_count).text,
                        key.length, &dim, err));
        axes->dims[axis] = dim;
    }
    return NC_NOERR;
}

static bool is_variable(const struct ncref_dmrpp_node *node)
{
    return ncref_dmrpp_type(node->tag) != NC_NAT ||
           ncref_slice_is_among(ncref_slice_of(node->tag), "Enum,Structure,Opaque,Sequence");
}

static const struct ncref_dmrpp_node *enumeration_of(const struct place *place,
                                                     const struct ncref_dmrpp_node *node)
{
    return ncref_dmrpp_is(node, "Enum")
               ? look_up(&place->import->enumerations, place->folder, ncref_dmrpp_get(node, "enum"))
               : NULL;
}

static nc_type type_of(const struct place *place, const struct ncref_dmrpp_node *node)
{
    const struct ncref_dmrpp_node *enumeration = enumeration_of(place, node);
    const char *base = ncref_dmrpp_get(enumeration, "basetype");
    return ncref_dmrpp_type(!enumeration ? node->tag : base ? base : "Int32");
}

/* The document gives no length for a scalar string, which is its whole chunk. */
static uint64_t string_bytes_of(const struct ncref_dmrpp_node *node, int rank)
{
    uint64_t bytes = 0;
    const char *length =
        ncref_dmrpp_get(ncref_dmrpp_child(node, "FixedLengthStringArray"), "string_length");
    if (ncref_dmrpp_type(node->tag) != NC_STRING || ncref_dmrpp_sizes(length, &bytes, 1) < 0)
        return 0;
    if (!length && rank == 0 && node->chunks && node->chunks->count == 1)
        return node->chunks->items->range.length;
    return bytes;
}

/* Finds the members, and refuses an array that cannot be shown before any of it is added. */
static int list_members(const struct place *place, const struct axes *outer,
                        struct ncref_dmrpp_array *array, struct ncref_error *err)
{
    size_t capacity = 0;
    const struct ncref_dmrpp_node *node = array->is_structure ? array->node->first : array->node;
    for (; node; node = array->is_structure ? node->next : NULL) {
        if (!is_variable(node))
            continue;
        if (type_of(place, node) == NC_NAT)
            return NCREF_FAIL(err, NCREF_EUNFIT, "ncref cannot show DAP4's %s%s", node->tag,
                              array->is_structure ? " inside a structure" : "");
        if (array->member_count == NCREF_DMRPP_MOST_MEMBERS)
            return NCREF_FAIL(err, NCREF_EUNFIT, "it has more than %d members",
                              NCREF_DMRPP_MOST_MEMBERS);
        struct axes axes = *outer;
        if (array->is_structure)
            NCREF_TRY(read_axes(place, node, &axes, err));
        uint64_t count = ncref_volume(axes.rank - outer->rank, axes.shape + outer->rank, 1);
        if (count == 0 || count > UINT32_MAX)
            return NCREF_FAIL(err, NCREF_EUNFIT, "one of its members is empty or too large");
        if (ncref_volume(axes.rank, axes.shape, sizeof(double)) == UINT64_MAX)
            return NCREF_FAIL(err, NCREF_EUNFIT, "it is too large");
        if (!NCREF_RESERVE(array->members, capacity, array->member_count + 1))
            return NCREF_FAIL_MEMORY(err);
        array->members[array->member_count++] = (struct ncref_dmrpp_member){node, .count = count};
    }
    return array->member_count > 0 ? NC_NOERR : NCREF_FAIL(err, NCREF_EUNFIT, "it has no members");
}

/* A member is shown as NAME_MEMBER. */
static int add_member(const struct place *place, const struct ncref_dmrpp_array *array,
                      struct axes axes, struct ncref_dmrpp_member *member, struct ncref_error *err)
{
    struct ncref_scan *scan = &place->import->scan;
    char wanted[2 * NC_MAX_NAME];
    (void)snprintf(wanted, sizeof wanted, "%s%s%s", place->name, array->is_structure ? "_" : "",
                   array->is_structure ? ncref_dmrpp_name(member->node) : "");
    struct ncref_name name = ncref_scan_name(scan, place->group, wanted, false);
    if (array->is_structure)
        NCREF_TRY(read_axes(place, member->node, &axes, err));
    NCREF_TRY(ncref_member_add_dims(place->group, name.text, axes.rank - array->rank,
                                    axes.shape + array->rank, axes.dims + array->rank, err));
    /* netCDF's characters are HDF5's strings of one byte. */
    nc_type type = array->string_bytes == 1 ? NC_CHAR : type_of(place, member->node);
    return ncref_dataset_add_var(scan->dataset, place->group, name.text, type, axes.rank, axes.dims,
                                 &member->var, err);
}

static int fill_members(const struct place *place, const struct ncref_dmrpp_array *array,
                        struct ncref_error *err)
{
    struct ncref_dmrpp_import *import = place->import;
    for (size_t i = 0; i < array->member_count; i++) {
        const struct ncref_dmrpp_member *member = &array->members[i];
        struct ncref_var *var = member->var;
        NCREF_TRY(ncref_dmrpp_put_attrs(import, array->node, var, &var->attrs, err));
        if (array->is_structure)
            NCREF_TRY(ncref_dmrpp_put_attrs(import, member->node, var, &var->attrs, err));
        const struct ncref_dmrpp_node *enumeration = enumeration_of(place, member->node);
        if (enumeration) {
            NCREF_TRY(ncref_dmrpp_expand(import, 1, enumeration->bytes, err));
            NCREF_TRY(ncref_dmrpp_put_flags(enumeration, var, err));
        }
    }
    bool is_done = false;
    NCREF_TRY(ncref_dmrpp_put_values(import, array, &is_done, err));
    return is_done ? NC_NOERR : ncref_dmrpp_put_chunks(import, array, err);
}

static int add_members(const struct place *place, struct ncref_dmrpp_array *array,
                       struct ncref_error *err)
{
    struct ncref_scan *scan = &place->import->scan;
    struct axes axes = {0};
    NCREF_TRY(read_axes(place, array->node, &axes, err));
    array->rank = axes.rank;
    memcpy(array->shape, axes.shape, sizeof axes.shape);
    array->string_bytes = string_bytes_of(array->node, axes.rank);
    NCREF_TRY(list_members(place, &axes, array, err));
    NCREF_TRY(ncref_dmrpp_expand(place->import, array->member_count, array->node->bytes, err));
    NCREF_TRY(match_by_length(place, &axes, err));
    for (size_t i = 0; i < array->member_count; i++)
        NCREF_TRY(add_member(place, array, axes, &array->members[i], err));

    int status = fill_members(place, array, err);
    if (status != NCREF_EUNFIT || !scan->options->keeps_unfit)
        return status;
    for (size_t i = 0; i < array->member_count; i++) {
        struct ncref_error cause = *err;
        struct ncref_var *var = array->members[i].var;
        if (var->segment_count == 0 && ncref_scan_keep_unfit(scan, var, status, &cause) != NC_NOERR)
            return ncref_error_copy(err, &cause);
    }
    return NC_NOERR;
}

static int add_array(struct place place, const struct ncref_dmrpp_node *node,
                     struct ncref_error *err)
{
    struct ncref_scan *scan = &place.import->scan;
    if (scan->dataset->var_count >= MOST_VARIABLES)
        return NCREF_FAIL(err, NCREF_EBROKEN, "there are more than %d variables", MOST_VARIABLES);
    place.name = ncref_dmrpp_name(node);
    if (ncref_slice_starts_with(ncref_slice_of(place.name), NCREF_NON_COORDINATE))
        place.name += strlen(NCREF_NON_COORDINATE);
    struct ncref_slice scale = ncref_slice_of(ncref_dmrpp_attr_text(node, "NAME"));
    if (ncref_slice_starts_with(scale, NCREF_DIMENSION_ONLY) ||
        ncref_scan_drops(scan, place.group, place.name))
        return NC_NOERR;

    struct path path;
    NCREF_TRY(path_of(place.folder, node, &path, err));
    const char *former = ncref_dmrpp_attr_text(node, "fullnamepath");
    struct ncref_dmrpp_array array = {node, former ? former : path.text,
                                      .is_structure = ncref_dmrpp_is(node, "Structure")};
    int status = add_members(&place, &array, err);
    free(array.members);
    return ncref_scan_refuse(scan, place.group, place.name, status, err);
}

/* netCDF-C numbers its phony dimensions from the deepest groups up. */
static int add_arrays(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *node,
                      const char *folder, struct ncref_error *err)
{
    struct place place = {import, ncref_map_get(&import->groups, folder), .folder = folder};
    if (!place.group) /* it was dropped */
        return NC_NOERR;
    NCREF_DMRPP_EACH (child, node) {
        if (!ncref_dmrpp_is(child, "Group"))
            continue;
        struct path path;
        NCREF_TRY(path_of(folder, child, &path, err));
        NCREF_TRY(add_arrays(import, child, path.text, err));
    }
    NCREF_DMRPP_EACH (child, node)
        if (is_variable(child))
            NCREF_TRY(add_array(place, child, err));
    return NC_NOERR;
}

int ncref_dmrpp_import(struct ncref_dmrpp_import *import, struct ncref_error *err)
{
    int status = declare(import, import->root, import->scan.dataset->groups[0], "", err);
    if (status == NC_NOERR)
        status = add_arrays(import, import->root, "", err);
    ncref_map_reset(&import->groups, NULL);
    ncref_map_reset(&import->dims, NULL);
    ncref_map_reset(&import->enumerations, NULL);
    ncref_map_reset(&import->dims_by_length, NULL);
    return status;
}
