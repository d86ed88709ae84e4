/* netCDF's dimensions from HDF5's scales, and phony ones where a file has none. */
#include "helpers/hdf5/attributes.h"
#include "helpers/hdf5/objects.h"
#include "model/names.h"

#include <stdlib.h>
#include <string.h>

/* What a dimension is looked up by. A scale that has several links makes a dimension at each, so
 * every key is for one group. */
enum key_kind { BY_ID, BY_SCALE_ADDRESS, BY_FIXED_LENGTH, BY_UNLIMITED_LENGTH };

struct key {
    uint64_t group;
    uint64_t kind;
    uint64_t value;
    uint64_t earlier; /* for a length: how many of the group's dimensions before it are alike */
};

static int index_dim(struct ncref_hdf5_objects *objects, struct key key, struct ncref_hdf5_dim *dim,
                     struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_add(&objects->dim_index, (char *)&key, sizeof key);
    if (entry == NULL)
        return NCREF_FAIL_MEMORY(err);
    /* Of several links in one group, netCDF-C finds the last by its id and the first by address. */
    if (entry->value == NULL || key.kind == BY_ID)
        entry->value = dim;
    return NC_NOERR;
}

static struct ncref_hdf5_dim *look_up(const struct ncref_hdf5_objects *objects, struct key key)
{
    const struct ncref_map_entry *entry =
        ncref_map_find(&objects->dim_index, (char *)&key, sizeof key);
    return entry != NULL ? entry->value : NULL;
}

static struct key length_key(const struct ncref_hdf5_dataset *dataset, int axis)
{
    /* As in nc_def_dim, a length of 0 is unlimited. */
    bool is_unlimited = dataset->limit[axis] == H5S_UNLIMITED || dataset->extent[axis] == 0;
    return (struct key){(uint64_t)dataset->group->id,
                        is_unlimited ? BY_UNLIMITED_LENGTH : BY_FIXED_LENGTH, dataset->extent[axis],
                        0};
}

/* Makes a dimension for one axis of a data set. */
static int add_dim(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset, int axis,
                   const char *name, int64_t id, struct ncref_error *err)
{
    struct ncref_hdf5_dim *dim = NULL;
    if (!NCREF_RESERVE(objects->dims, objects->dim_capacity, objects->dim_count + 1) ||
        (dim = malloc(sizeof *dim)) == NULL)
        return NCREF_FAIL_MEMORY(err);
    struct key key = length_key(dataset, axis);
    *dim = (struct ncref_hdf5_dim){.name = name,
                                   .group = dataset->group,
                                   .id = id,
                                   .length = key.kind == BY_FIXED_LENGTH ? key.value : 0,
                                   .is_unlimited = key.kind == BY_UNLIMITED_LENGTH};
    objects->dims[objects->dim_count++] = dataset->dims[axis] = dim;
    if (id >= objects->next_dim_id)
        objects->next_dim_id = id + 1;
    while (look_up(objects, key) != NULL)
        key.earlier++;
    return index_dim(objects, key, dim, err);
}

int ncref_hdf5_note_scale(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                          struct ncref_error *err)
{
    if (dataset->rank == 0 || !ncref_hdf5_text_starts(dataset->id, "CLASS", "DIMENSION_SCALE"))
        return NC_NOERR;
    dataset->is_only_dim = ncref_hdf5_text_starts(dataset->id, "NAME", NCREF_DIMENSION_ONLY);
    dataset->is_hidden |= dataset->is_only_dim;
    int recorded = -1;
    int64_t id = objects->next_dim_id;
    if (ncref_hdf5_read_hidden(dataset->id, "_Netcdf4Dimid", H5T_NATIVE_INT, 1, &recorded) &&
        recorded >= 0)
        id = recorded;
    NCREF_TRY(add_dim(objects, dataset, 0, dataset->name, id, err));
    uint64_t group = (uint64_t)dataset->group->id;
    NCREF_TRY(
        index_dim(objects, (struct key){group, BY_ID, (uint64_t)id, 0}, dataset->dims[0], err));
    return index_dim(objects, (struct key){group, BY_SCALE_ADDRESS, dataset->address, 0},
                     dataset->dims[0], err);
}

/* Gives an axis that has no dimension yet the one that is nearest in its group or above. */
static void match_axis(const struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                       int axis, enum key_kind kind, uint64_t value)
{
    struct ncref_hdf5_dim *dim = NULL;
    for (const struct ncref_group *group = dataset->group; group != NULL && dim == NULL;
         group = group->parent)
        dim = look_up(objects, (struct key){(uint64_t)group->id, kind, value, 0});
    /* A dimension of another length would show values in the wrong places, or none. */
    if (dataset->dims[axis] == NULL && dim != NULL &&
        (dim->is_unlimited || dim->length == dataset->extent[axis]))
        dataset->dims[axis] = dim;
}

/* With a null `dim`, whether some axis has none yet. */
static bool has_dim(const struct ncref_hdf5_dataset *dataset, const struct ncref_hdf5_dim *dim)
{
    for (int axis = 0; axis < dataset->rank; axis++)
        if (dataset->dims[axis] == dim)
            return true;
    return false;
}

/* By netCDF-4's list of ids, and then by HDF5's list of scales. */
static void match_by_attributes(const struct ncref_hdf5_objects *objects,
                                struct ncref_hdf5_dataset *dataset)
{
    size_t rank = (size_t)dataset->rank;
    int ids[H5S_MAX_RANK];
    if (has_dim(dataset, NULL) &&
        ncref_hdf5_read_hidden(dataset->id, "_Netcdf4Coordinates", H5T_NATIVE_INT, rank, ids))
        for (int axis = 0; axis < dataset->rank; axis++)
            match_axis(objects, dataset, axis, BY_ID, (uint64_t)ids[axis]);
    if (!has_dim(dataset, NULL))
        return;
    hvl_t lists[H5S_MAX_RANK];
    NCREF_SCOPED_ID type = H5Tvlen_create(H5T_STD_REF_OBJ);
    if (!ncref_hdf5_read_hidden(dataset->id, "DIMENSION_LIST", type, rank, lists))
        return;
    for (int axis = 0; axis < dataset->rank; axis++) {
        const hobj_ref_t *scales = lists[axis].p;
        /* Of several scales, netCDF-C takes the last. */
        for (size_t i = lists[axis].len; i > 0; i--)
            match_axis(objects, dataset, axis, BY_SCALE_ADDRESS, scales[i - 1]);
        (void)H5free_memory(lists[axis].p);
    }
}

/* Takes the first dimension of that length that no other axis has, or makes a phony one. */
static int match_by_length(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                           int axis, struct ncref_error *err)
{
    struct key key = length_key(dataset, axis);
    struct ncref_hdf5_dim *dim = NULL;
    while ((dim = look_up(objects, key)) != NULL && has_dim(dataset, dim))
        key.earlier++;
    dataset->dims[axis] = dim;
    return dim != NULL ? NC_NOERR
                       : add_dim(objects, dataset, axis, NULL, objects->next_dim_id, err);
}

static int match_dims(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                      struct ncref_error *err)
{
    if (dataset->is_only_dim)
        return NC_NOERR;
    match_by_attributes(objects, dataset);
    for (int axis = 0; axis < dataset->rank; axis++) {
        if (dataset->dims[axis] == NULL && !dataset->is_hidden)
            NCREF_TRY(match_by_length(objects, dataset, axis, err));
        struct ncref_hdf5_dim *dim = dataset->dims[axis];
        if (dim != NULL)
            dim->length = ncref_max(dim->length, dataset->extent[axis]);
    }
    return NC_NOERR;
}

/* Matches the data sets from *next on that lie in or below `group`. netCDF-C numbers its phony
 * dimensions from the deepest groups up. */
static int match_group(struct ncref_hdf5_objects *objects, const struct ncref_group *group,
                       size_t *next, struct ncref_error *err)
{
    size_t first = *next;
    while (*next < objects->dataset_count && objects->datasets[*next].group == group)
        ++*next;
    size_t end = *next;
    for (size_t i = 0; i < group->groups.count; i++)
        NCREF_TRY(match_group(objects, group->groups.entries[i].value, next, err));
    for (size_t i = first; i < end; i++)
        NCREF_TRY(match_dims(objects, &objects->datasets[i], err));
    return NC_NOERR;
}

/* Only scales can share an id. */
static int by_id(const void *a, const void *b)
{
    const struct ncref_hdf5_dim *left = *(struct ncref_hdf5_dim *const *)a;
    const struct ncref_hdf5_dim *right = *(struct ncref_hdf5_dim *const *)b;
    if (left->id != right->id)
        return left->id < right->id ? -1 : 1;
    return left == right ? 0 : strcmp(left->name, right->name);
}

int ncref_hdf5_make_dims(struct ncref_hdf5_objects *objects, struct ncref_error *err)
{
    size_t next = 0;
    NCREF_TRY(match_group(objects, objects->scan->dataset->groups[0], &next, err));
    if (objects->dim_count > 1)
        qsort(objects->dims, objects->dim_count, sizeof(struct ncref_hdf5_dim *), by_id);
    for (size_t i = 0; i < objects->dim_count; i++) {
        struct ncref_hdf5_dim *dim = objects->dims[i];
        struct ncref_name name = ncref_name_numbered("phony_dim", (uint64_t)dim->id);
        name = ncref_scan_name(objects->scan, dim->group, dim->name ? dim->name : name.text, true);
        NCREF_TRY(ncref_dataset_add_dim(objects->scan->dataset, dim->group, name.text, dim->length,
                                        dim->is_unlimited, &dim->made, err));
    }
    return NC_NOERR;
}
