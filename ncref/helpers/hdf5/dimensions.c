/* netCDF's dimensions from HDF5's scales, and phony ones where a file has none. */
#include "helpers/hdf5/attributes.h"
#include "helpers/hdf5/objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ONLY_A_DIMENSION "This is a netCDF dimension but not a netCDF variable."

struct length_key {
    uint64_t group;
    uint64_t length;
    uint64_t is_unlimited;
    uint64_t earlier; /* how many of the group's dimensions before it are alike */
};

/* A scale that has several links makes a dimension at each, so its id or address is not enough. */
struct scale_key {
    uint64_t group;
    uint64_t scale;
};

static int index_dim(struct ncref_map *map, const void *key, size_t size,
                     struct ncref_hdf5_dim *dim, struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_add(map, key, size);
    if (entry == NULL)
        return NCREF_FAIL_MEMORY(err);
    entry->value = dim;
    return NC_NOERR;
}

static struct ncref_hdf5_dim *look_up(const struct ncref_map *map, const void *key, size_t size)
{
    const struct ncref_map_entry *entry = ncref_map_find(map, key, size);
    return entry != NULL ? entry->value : NULL;
}

/* The scale's dimension in the data set's group, or in the nearest above it. */
static struct ncref_hdf5_dim *find_visible(const struct ncref_map *map,
                                           const struct ncref_hdf5_dataset *dataset, uint64_t scale)
{
    struct ncref_hdf5_dim *dim = NULL;
    for (const struct ncref_group *group = dataset->group; group != NULL && dim == NULL;
         group = group->parent) {
        struct scale_key key = {(uint64_t)group->id, scale};
        dim = look_up(map, &key, sizeof key);
    }
    return dim;
}

static struct length_key key_of(const struct ncref_hdf5_dataset *dataset, int axis)
{
    /* As in nc_def_dim, a length of 0 is unlimited. */
    return (struct length_key){(uint64_t)dataset->group->id, dataset->extent[axis],
                               dataset->limit[axis] == H5S_UNLIMITED || dataset->extent[axis] == 0,
                               0};
}

/* Makes a dimension for one axis of a data set. Takes `name` over. */
static int add_dim(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset, int axis,
                   char *name, int64_t id, struct ncref_error *err)
{
    struct ncref_hdf5_dim *dim = malloc(sizeof *dim);
    if (dim == NULL || name == NULL ||
        !NCREF_RESERVE(objects->dims, objects->dim_capacity, objects->dim_count + 1)) {
        free(dim);
        free(name);
        return NCREF_FAIL_MEMORY(err);
    }
    struct length_key key = key_of(dataset, axis);
    *dim = (struct ncref_hdf5_dim){.name = name,
                                   .group = dataset->group,
                                   .id = id,
                                   .length = key.is_unlimited ? 0 : key.length,
                                   .is_unlimited = key.is_unlimited};
    objects->dims[objects->dim_count++] = dataset->dims[axis] = dim;
    if (id >= objects->next_dim_id)
        objects->next_dim_id = id + 1;
    while (look_up(&objects->dims_by_length, &key, sizeof key) != NULL)
        key.earlier++;
    return index_dim(&objects->dims_by_length, &key, sizeof key, dim, err);
}

int ncref_hdf5_note_scale(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                          struct ncref_error *err)
{
    if (dataset->rank == 0 || !ncref_hdf5_text_starts(dataset->id, "CLASS", "DIMENSION_SCALE"))
        return NC_NOERR;
    dataset->is_only_dim = ncref_hdf5_text_starts(dataset->id, "NAME", ONLY_A_DIMENSION);
    dataset->is_hidden |= dataset->is_only_dim;
    int recorded = -1;
    int64_t id = objects->next_dim_id;
    if (ncref_hdf5_read_hidden(dataset->id, "_Netcdf4Dimid", H5T_NATIVE_INT, 1, &recorded) &&
        recorded >= 0)
        id = recorded;
    hobj_ref_t scale = 0;
    NCREF_HDF5_TRY(H5Rcreate(&scale, dataset->id, ".", H5R_OBJECT, -1));
    NCREF_TRY(add_dim(objects, dataset, 0, strdup(dataset->name), id, err));
    /* Of several links in one group, netCDF-C finds the last by its id and the first by address. */
    struct scale_key key = {(uint64_t)dataset->group->id, (uint64_t)id};
    NCREF_TRY(index_dim(&objects->dims_by_id, &key, sizeof key, dataset->dims[0], err));
    key.scale = scale;
    if (look_up(&objects->dims_by_scale, &key, sizeof key) != NULL)
        return NC_NOERR;
    return index_dim(&objects->dims_by_scale, &key, sizeof key, dataset->dims[0], err);
}

/* A dimension of another length would show values in the wrong places, or none. */
static void offer(struct ncref_hdf5_dataset *dataset, int axis, struct ncref_hdf5_dim *dim)
{
    if (dataset->dims[axis] == NULL && dim != NULL &&
        (dim->is_unlimited || dim->length == dataset->extent[axis]))
        dataset->dims[axis] = dim;
}

static bool lacks_dims(const struct ncref_hdf5_dataset *dataset)
{
    for (int axis = 0; axis < dataset->rank; axis++)
        if (dataset->dims[axis] == NULL)
            return true;
    return false;
}

static void match_by_id(const struct ncref_hdf5_objects *objects,
                        struct ncref_hdf5_dataset *dataset)
{
    int ids[H5S_MAX_RANK];
    if (!ncref_hdf5_read_hidden(dataset->id, "_Netcdf4Coordinates", H5T_NATIVE_INT,
                                (size_t)dataset->rank, ids))
        return;
    for (int axis = 0; axis < dataset->rank; axis++)
        offer(dataset, axis, find_visible(&objects->dims_by_id, dataset, (uint64_t)ids[axis]));
}

static void match_by_scale(const struct ncref_hdf5_objects *objects,
                           struct ncref_hdf5_dataset *dataset)
{
    hvl_t lists[H5S_MAX_RANK];
    NCREF_SCOPED_ID type = H5Tvlen_create(H5T_STD_REF_OBJ);
    if (!ncref_hdf5_read_hidden(dataset->id, "DIMENSION_LIST", type, (size_t)dataset->rank, lists))
        return;
    for (int axis = 0; axis < dataset->rank; axis++) {
        const hobj_ref_t *scales = lists[axis].p;
        /* Of several scales, netCDF-C takes the last. */
        for (size_t i = lists[axis].len; i > 0; i--)
            offer(dataset, axis, find_visible(&objects->dims_by_scale, dataset, scales[i - 1]));
        (void)H5free_memory(lists[axis].p);
    }
}

static bool uses(const struct ncref_hdf5_dataset *dataset, const struct ncref_hdf5_dim *dim)
{
    for (int axis = 0; axis < dataset->rank; axis++)
        if (dataset->dims[axis] == dim)
            return true;
    return false;
}

static int match_by_length(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                           int axis, struct ncref_error *err)
{
    for (struct length_key key = key_of(dataset, axis);; key.earlier++) {
        struct ncref_hdf5_dim *dim = look_up(&objects->dims_by_length, &key, sizeof key);
        if (dim == NULL)
            break;
        if (!uses(dataset, dim)) {
            dataset->dims[axis] = dim;
            return NC_NOERR;
        }
    }
    int64_t id = objects->next_dim_id;
    return add_dim(objects, dataset, axis, ncref_format("phony_dim_%" PRId64, id), id, err);
}

int ncref_hdf5_match_dims(struct ncref_hdf5_objects *objects, struct ncref_hdf5_dataset *dataset,
                          struct ncref_error *err)
{
    if (dataset->is_only_dim)
        return NC_NOERR;
    if (lacks_dims(dataset))
        match_by_id(objects, dataset);
    if (lacks_dims(dataset))
        match_by_scale(objects, dataset);
    for (int axis = 0; axis < dataset->rank; axis++) {
        if (dataset->dims[axis] == NULL && dataset->is_hidden)
            continue;
        if (dataset->dims[axis] == NULL)
            NCREF_TRY(match_by_length(objects, dataset, axis, err));
        struct ncref_hdf5_dim *dim = dataset->dims[axis];
        dim->length = ncref_max(dim->length, dataset->extent[axis]);
    }
    return NC_NOERR;
}

static int by_id(const void *a, const void *b)
{
    const struct ncref_hdf5_dim *left = *(struct ncref_hdf5_dim *const *)a;
    const struct ncref_hdf5_dim *right = *(struct ncref_hdf5_dim *const *)b;
    if (left->id != right->id)
        return left->id < right->id ? -1 : 1;
    return strcmp(left->name, right->name);
}

int ncref_hdf5_make_dims(struct ncref_hdf5_objects *objects, struct ncref_error *err)
{
    if (objects->dim_count > 1)
        qsort(objects->dims, objects->dim_count, sizeof(struct ncref_hdf5_dim *), by_id);
    for (size_t i = 0; i < objects->dim_count; i++) {
        struct ncref_hdf5_dim *dim = objects->dims[i];
        struct ncref_name name = ncref_scan_name(objects->scan, dim->group, dim->name, true);
        NCREF_TRY(ncref_dataset_add_dim(objects->scan->dataset, dim->group, name.text, dim->length,
                                        dim->is_unlimited, &dim->made, err));
    }
    return NC_NOERR;
}
