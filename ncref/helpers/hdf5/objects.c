/* Walks a file in netCDF-C's order: a group's data sets as they were made (or by name where the
 * file does not tell), and then its groups. */
#include "helpers/hdf5/objects.h"

#include "helpers/hdf5/attributes.h"
#include "model/names.h"

#include <stdlib.h>
#include <string.h>

#define MOST_DEPTH 256

/* The visit of one group. */
struct visit {
    struct ncref_hdf5_objects *objects;
    const struct visit *parent;
    struct ncref_group *group;
    hobj_ref_t address;
    struct ncref_map children; /* the names of its groups */
    int status;
    struct ncref_error *err;
};

static const char *netcdf_name(const char *name)
{
    size_t size = strlen(NCREF_NON_COORDINATE);
    return strncmp(name, NCREF_NON_COORDINATE, size) == 0 && name[size] != '\0' ? name + size
                                                                                : name;
}

int ncref_hdf5_measure(struct ncref_hdf5_dataset *dataset, struct ncref_error *err)
{
    NCREF_HDF5_TRY(H5Rcreate(&dataset->address, dataset->id, ".", H5R_OBJECT, -1));
    NCREF_HDF5_TRY(dataset->space = H5Dget_space(dataset->id));
    NCREF_HDF5_TRY(dataset->rank =
                       H5Sget_simple_extent_dims(dataset->space, dataset->extent, dataset->limit));
    /* An empty data space has no counterpart but an axis without elements. */
    if (H5Sget_simple_extent_type(dataset->space) == H5S_NULL)
        dataset->rank = 1;
    return NC_NOERR;
}

/* Takes `id` over. */
static int add_dataset(const struct visit *visit, hid_t id, const char *name, bool is_dropped,
                       struct ncref_error *err)
{
    struct ncref_hdf5_objects *objects = visit->objects;
    if (!NCREF_RESERVE(objects->datasets, objects->dataset_capacity, objects->dataset_count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_hdf5_dataset *dataset = &objects->datasets[objects->dataset_count++];
    *dataset = (struct ncref_hdf5_dataset){
        .name = strdup(name), .group = visit->group, .id = id, .is_hidden = is_dropped};
    if (dataset->name == NULL)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_hdf5_measure(dataset, err));
    return ncref_hdf5_note_scale(objects, dataset, err);
}

static int visit_object(struct visit *visit, hid_t group, const char *link, H5L_type_t link_type,
                        struct ncref_error *err)
{
    const char *name = netcdf_name(link);
    bool is_dropped = ncref_scan_drops(visit->objects->scan, visit->group, name);
    bool is_inside = link_type == H5L_TYPE_HARD || link_type == H5L_TYPE_SOFT;
    NCREF_SCOPED_ID object = is_inside ? H5Oopen(group, link, H5P_DEFAULT) : H5I_INVALID_HID;
    if (object < 0 && is_dropped)
        return ncref_hdf5_check_reads(err);
    if (object < 0 && link_type != H5L_TYPE_HARD) {
        NCREF_TRY(ncref_hdf5_check_reads(err));
        return NCREF_FAIL(err, NCREF_EUNFIT, "it is a link to something outside the file");
    }
    NCREF_HDF5_TRY(object);
    H5I_type_t type = H5Iget_type(object);
    if (type == H5I_GROUP && !is_dropped &&
        ncref_map_add(&visit->children, link, strlen(link)) == NULL)
        return NCREF_FAIL_MEMORY(err);
    visit->objects->scan->dataset->differs_from_netcdf |= type == H5I_DATATYPE;
    if (type != H5I_DATASET)
        return NC_NOERR;
    NCREF_HDF5_TRY(H5Iinc_ref(object));
    return add_dataset(visit, object, name, is_dropped, err);
}

static herr_t visit_link(hid_t group, const char *link, const H5L_info_t *info, void *context)
{
    struct visit *visit = context;
    int status = visit_object(visit, group, link, info->type, visit->err);
    visit->status = ncref_scan_refuse(visit->objects->scan, visit->group, netcdf_name(link), status,
                                      visit->err);
    return visit->status == NC_NOERR ? H5_ITER_CONT : H5_ITER_STOP;
}

static int visit_links(struct visit *visit, hid_t group, struct ncref_error *err)
{
    NCREF_SCOPED_ID properties = H5Gget_create_plist(group);
    unsigned order = 0;
    NCREF_HDF5_TRY(H5Pget_link_creation_order(properties, &order));
    H5_index_t index = (order & H5P_CRT_ORDER_TRACKED) != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
    NCREF_TRY(ncref_hdf5_prefetch_members(visit->objects->scan, group, err));
    NCREF_HDF5_TRY(H5Literate(group, index, H5_ITER_INC, NULL, visit_link, visit));
    return visit->status;
}

/* Walks the group `name` in `location`. The root has no `parent`. */
static int walk_group(struct ncref_hdf5_objects *objects, const struct visit *parent,
                      hid_t location, const char *name, struct ncref_error *err)
{
    struct ncref_scan *scan = objects->scan;
    struct visit visit = {
        .objects = objects, .parent = parent, .group = scan->dataset->groups[0], .err = err};
    NCREF_SCOPED_ID group = H5Gopen2(location, name, H5P_DEFAULT);
    NCREF_HDF5_TRY(group);
    NCREF_HDF5_TRY(H5Rcreate(&visit.address, group, ".", H5R_OBJECT, -1));
    int depth = 0;
    for (const struct visit *above = parent; above != NULL; above = above->parent) {
        if (above->address == visit.address || ++depth > MOST_DEPTH) {
            int status = NCREF_FAIL(err, NCREF_EUNFIT, "it is a group inside itself, or too deep");
            return ncref_scan_refuse(scan, parent->group, name, status, err);
        }
    }
    if (parent != NULL) {
        struct ncref_name shown = ncref_scan_name(scan, parent->group, name, false);
        NCREF_TRY(
            ncref_dataset_add_group(scan->dataset, parent->group, shown.text, &visit.group, err));
    }
    NCREF_TRY(
        ncref_hdf5_read_attributes(scan, group, NULL, visit.group->path, &visit.group->attrs, err));
    int status = visit_links(&visit, group, err);
    for (size_t i = 0; status == NC_NOERR && i < visit.children.count; i++)
        status = walk_group(objects, &visit, group, visit.children.entries[i].key, err);
    ncref_map_reset(&visit.children, NULL);
    return status;
}

int ncref_hdf5_walk(struct ncref_hdf5_objects *objects, hid_t file, struct ncref_error *err)
{
    return walk_group(objects, NULL, file, "/", err);
}

void ncref_hdf5_objects_reset(struct ncref_hdf5_objects *objects)
{
    for (size_t i = 0; i < objects->dataset_count; i++) {
        struct ncref_hdf5_dataset *dataset = &objects->datasets[i];
        ncref_hdf5_fields_reset(&dataset->fields);
        ncref_hdf5_close(&dataset->space);
        ncref_hdf5_close(&dataset->id);
        free(dataset->name);
    }
    for (size_t i = 0; i < objects->dim_count; i++)
        free(objects->dims[i]);
    free(objects->datasets);
    free(objects->dims);
    ncref_map_reset(&objects->dim_index, NULL);
}
