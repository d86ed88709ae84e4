/* The scanner for netCDF-4 and plain HDF5. */
#include "helpers/hdf5/attributes.h"
#include "helpers/hdf5/layout.h"
#include "model/names.h"
#include "sources/scan/members.h"

#include <stdio.h>

static int add_variable(struct ncref_scan *scan, const struct ncref_hdf5_dataset *dataset,
                        const struct ncref_hdf5_field *field, struct ncref_error *err)
{
    int rank = dataset->rank + field->rank;
    char wanted[2 * NC_MAX_NAME];
    (void)snprintf(wanted, sizeof wanted, "%s%s", dataset->name, field->suffix);
    struct ncref_name name = ncref_scan_name(scan, dataset->group, wanted, false);

    struct ncref_dim *dims[NCREF_MAX_RANK];
    for (int axis = 0; axis < dataset->rank; axis++)
        dims[axis] = dataset->dims[axis]->made;
    NCREF_TRY(ncref_member_add_dims(dataset->group, name.text, field->rank, field->shape,
                                    dims + dataset->rank, err));
    struct ncref_var *var = NULL;
    NCREF_TRY(ncref_dataset_add_var(scan->dataset, dataset->group, name.text, field->type, rank,
                                    dims, &var, err));
    NCREF_TRY(ncref_hdf5_read_attributes(scan, dataset->id, field, var->name, &var->attrs, err));
    return ncref_hdf5_describe_enum(field, &var->attrs, err);
}

static int find_fields(struct ncref_scan *scan, struct ncref_hdf5_dataset *dataset,
                       struct ncref_error *err)
{
    NCREF_SCOPED_ID type = H5Dget_type(dataset->id);
    NCREF_HDF5_TRY(type);
    dataset->stored_size = H5Tget_size(type);
    dataset->first_var = scan->dataset->var_count;
    scan->dataset->differs_from_netcdf |= !ncref_hdf5_is_atomic(type);
    NCREF_TRY(ncref_hdf5_fields_of(type, &dataset->fields, err));
    for (size_t i = 0; i < dataset->fields.count; i++)
        if (dataset->rank + dataset->fields.items[i].rank > NCREF_MAX_RANK)
            return NCREF_FAIL(err, NCREF_EUNFIT, "it has more than %d dimensions", NCREF_MAX_RANK);
    return NC_NOERR;
}

static int add_variables(struct ncref_scan *scan, struct ncref_hdf5_dataset *dataset,
                         struct ncref_error *err)
{
    NCREF_TRY(find_fields(scan, dataset, err));
    for (size_t i = 0; i < dataset->fields.count; i++)
        NCREF_TRY(add_variable(scan, dataset, &dataset->fields.items[i], err));
    return NC_NOERR;
}

static int scan_objects(struct ncref_hdf5_objects *objects, hid_t file, struct ncref_error *err)
{
    struct ncref_scan *scan = objects->scan;
    if (scan->options->is_lazy)
        scan->dataset->format =
            H5Aexists(file, "_nc3_strict") > 0 ? NC_FORMAT_NETCDF4_CLASSIC : NC_FORMAT_NETCDF4;
    NCREF_TRY(ncref_hdf5_walk(objects, file, err));
    NCREF_TRY(ncref_hdf5_make_dims(objects, err));
    for (size_t i = 0; i < objects->dataset_count; i++) {
        struct ncref_hdf5_dataset *dataset = &objects->datasets[i];
        int status = dataset->is_hidden ? NC_NOERR : add_variables(scan, dataset, err);
        dataset->is_hidden |= status != NC_NOERR;
        NCREF_TRY(ncref_scan_refuse(scan, dataset->group, dataset->name, status, err));
    }
    NCREF_TRY(ncref_scan_described(scan, err));
    for (size_t i = 0; i < objects->dataset_count; i++) {
        const struct ncref_hdf5_dataset *dataset = &objects->datasets[i];
        int status = NC_NOERR;
        for (size_t j = 0; !dataset->is_hidden && !status && j < dataset->fields.count; j++)
            status = ncref_hdf5_put_field(scan, dataset, j,
                                          scan->dataset->vars[dataset->first_var + j], err);
        NCREF_TRY(ncref_scan_refuse(scan, dataset->group, dataset->name, status, err));
    }
    return ncref_hdf5_check_reads(err);
}

int ncref_hdf5_scan(struct ncref_scan *scan, struct ncref_error *err)
{
    NCREF_SCOPED_ID file = H5I_INVALID_HID;
    NCREF_TRY(ncref_hdf5_open(scan->input, &file, err));
    struct ncref_hdf5_objects objects = {.scan = scan};
    int status = scan_objects(&objects, file, err);
    ncref_hdf5_objects_reset(&objects);
    return status;
}

/* Only the variable's shape and storage matter, so its dimensions have made-up names. */
static int scan_field(struct ncref_scan *scan, struct ncref_hdf5_dataset *dataset, size_t field,
                      const uint64_t *shape, struct ncref_error *err)
{
    NCREF_HDF5_TRY(dataset->id);
    NCREF_TRY(ncref_hdf5_measure(dataset, err));
    NCREF_TRY(find_fields(scan, dataset, err));
    if (field >= dataset->fields.count)
        return NCREF_FAIL(err, NC_EHDFERR, "its type has changed");
    static struct ncref_hdf5_dim dims[H5S_MAX_RANK];
    for (int axis = 0; axis < dataset->rank; axis++) {
        dataset->dims[axis] = &dims[axis];
        NCREF_TRY(ncref_dataset_add_dim(scan->dataset, dataset->group,
                                        ncref_name_numbered("axis", (uint64_t)axis).text,
                                        shape[axis], false, &dims[axis].made, err));
    }
    NCREF_TRY(add_variable(scan, dataset, &dataset->fields.items[field], err));
    NCREF_TRY(ncref_hdf5_put_field(scan, dataset, field, scan->dataset->vars[0], err));
    return ncref_hdf5_check_reads(err);
}

int ncref_hdf5_scan_deferred(struct ncref_scan *scan, const struct ncref_place *place,
                             const uint64_t *shape, struct ncref_error *err)
{
    NCREF_SCOPED_ID file = H5I_INVALID_HID;
    NCREF_TRY(ncref_hdf5_open(scan->input, &file, err));
    hobj_ref_t address = place->offset;
    struct ncref_hdf5_dataset dataset = {
        .name = (char *)"deferred",
        .is_deferred = true,
        .group = scan->dataset->groups[0],
        .id = H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &address)};
    int status = scan_field(scan, &dataset, place->field, shape, err);
    ncref_hdf5_fields_reset(&dataset.fields);
    ncref_hdf5_close(&dataset.space);
    return status;
}
