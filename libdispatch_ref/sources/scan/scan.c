#include "sources/scan/scan.h"

#include "model/build.h"
#include "model/coordinates.h"
#include "model/names.h"
#include "sources/zarr/annotations.h"

#include <stdio.h>
#include <string.h>

const struct ncref_scan_options ncref_scan_for_reading = {.is_lazy = true, .keeps_unfit = true};

struct var_path {
    char text[400];
};

static struct var_path path_of(const struct ncref_group *group, const char *name)
{
    struct var_path path;
    (void)snprintf(path.text, sizeof path.text, "%s%s%s", group->path + 1,
                   group->parent != NULL ? "/" : "", name);
    return path;
}

struct ncref_name ncref_scan_name(struct ncref_scan *scan, const struct ncref_group *group,
                                  const char *wanted, bool is_dim)
{
    struct ncref_name name =
        ncref_name_shown(wanted, scan->options->is_lazy || ncref_name_fits_key(wanted));
    name = ncref_name_unused(&name, is_dim ? &group->dims : &group->vars);
    if (!is_dim)
        name = ncref_name_unused(&name, &group->groups);
    if (strcmp(name.text, wanted) != 0)
        ncref_buf_printf(&scan->dataset->notes, "%s is named %s in the set\n",
                         path_of(group, wanted).text, name.text);
    return name;
}

int ncref_scan_put_attr(const struct ncref_scan *scan, struct ncref_attrs *attrs, const char *name,
                        nc_type type, size_t length, const void *values, struct ncref_error *err)
{
    if (!scan->options->is_lazy && ncref_attr_name_is_annotation(name)) {
        if (strcmp(name, NCREF_DIMENSION_NAMES) != 0 && !ncref_attr_name_is_reserved(name))
            ncref_buf_printf(&scan->dataset->notes,
                             "the attribute %s is left out: a set reserves that name\n", name);
        return NC_NOERR;
    }
    struct ncref_name held = ncref_name_shown(name, true);
    bool is_renamed = strcmp(held.text, name) != 0;
    struct ncref_name stem = held;
    /* As in ncref_name_unused, the count of names keeps the search short. */
    for (uint64_t number = 2; is_renamed && ncref_attrs_find(attrs, held.text) != NULL; number++)
        held = ncref_name_numbered(stem.text, number < 10 ? number : number + attrs->count);
    return ncref_attrs_put(attrs, held.text, type, length, values, err);
}

bool ncref_scan_drops(struct ncref_scan *scan, const struct ncref_group *group, const char *name)
{
    bool drops = ncref_names_list(scan->options->drop, group->path, name);
    if (drops)
        ncref_buf_printf(&scan->dataset->dropped, "%s\n", path_of(group, name).text);
    return drops;
}

bool ncref_scan_has_dropped(const struct ncref_dataset *dataset, struct ncref_slice word)
{
    bool is_path = memchr(word.start, '/', word.size) != NULL;
    if (is_path && *word.start == '/')
        (void)ncref_slice_take(&word, '/');
    struct ncref_slice lines = {dataset->dropped.data, dataset->dropped.size};
    while (lines.size > 0) {
        struct ncref_slice path = ncref_slice_take(&lines, '\n');
        while (!is_path && memchr(path.start, '/', path.size))
            (void)ncref_slice_take(&path, '/');
        if (path.size == word.size && memcmp(path.start, word.start, word.size) == 0)
            return true;
    }
    return false;
}

static bool is_unfit(int status)
{
    return status == NCREF_EUNFIT || status == NCREF_EUNKNOWN;
}

static int put_unreadable(struct ncref_var *var, const struct ncref_error *cause,
                          struct ncref_error *err)
{
    struct ncref_layout_spec spec = {
        .rank = var->rank, .shape = var->shape, .dtype = ncref_dtype_of(NC_UBYTE, false)};
    struct ncref_layout *layout = NULL;
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(ncref_layout_new(&spec, &layout, err));
    NCREF_TRY(ncref_var_add_array(var->group->dataset, var, layout, NULL, &index, err));
    return ncref_layout_finish(layout, ncref_error_copy(err, cause), err);
}

int ncref_scan_keep_unfit(struct ncref_scan *scan, struct ncref_var *var, int status,
                          struct ncref_error *err)
{
    if (!is_unfit(status) || !scan->options->keeps_unfit)
        return status;
    struct ncref_error cause = *err;
    cause.code = NC_EBADTYPE;
    scan->dataset->differs_from_netcdf = true;
    return put_unreadable(var, &cause, err);
}

/* What has no netCDF type or shape is shown as a scalar byte. */
static int add_stand_in(struct ncref_scan *scan, struct ncref_group *group, const char *name,
                        int status, struct ncref_error *err)
{
    struct ncref_var *var = NULL;
    NCREF_TRY(ncref_dataset_add_var(scan->dataset, group,
                                    ncref_scan_name(scan, group, name, false).text, NC_BYTE, 0,
                                    NULL, &var, err));
    return ncref_scan_keep_unfit(scan, var, status, err);
}

int ncref_scan_refuse(struct ncref_scan *scan, struct ncref_group *group, const char *name,
                      int status, struct ncref_error *err)
{
    if (status == NC_NOERR || (is_unfit(status) && scan->options->only_locate))
        return NC_NOERR;
    if (is_unfit(status) && scan->options->keeps_unfit)
        return add_stand_in(scan, group, name, status, err);
    struct var_path path = path_of(group, name);
    if (is_unfit(status)) {
        struct ncref_error cause = *err;
        ncref_error_set(err, status, "%s; leave it out with --drop %s", cause.text, path.text);
    }
    ncref_error_prefix(err, "variable %s", path.text);
    return status;
}

int ncref_scan_described(struct ncref_scan *scan, struct ncref_error *err)
{
    if (scan->options->only_locate || scan->options->is_lazy)
        return NC_NOERR;
    return ncref_coordinates_find(scan->dataset, &scan->coordinates, err);
}

int ncref_scan_new_dataset(const char *location, const struct ncref_settings *settings,
                           struct ncref_dataset **dataset, struct ncref_error *err)
{
    NCREF_TRY(ncref_dataset_new(dataset, err));
    (*dataset)->is_scanned = true;
    return ncref_dataset_set_source(*dataset, location, "netCDF or HDF5 file", settings, err);
}

int ncref_scan_run(ncref_scanner *scanner, struct ncref_input *input,
                   const struct ncref_scan_options *options, struct ncref_dataset **dataset,
                   struct ncref_error *err)
{
    struct ncref_scan scan = {.options = options, .input = input};
    int status = ncref_scan_new_dataset(input->location, input->settings, &scan.dataset, err);
    if (status == NC_NOERR)
        status = scanner(&scan, err);
    if (status == NC_NOERR && (scan.dataset->dropped.failed || scan.dataset->notes.failed))
        status = NCREF_FAIL_MEMORY(err);
    ncref_map_reset(&scan.coordinates, NULL);
    if (status != NC_NOERR) {
        ncref_dataset_free(scan.dataset);
        return status;
    }
    ncref_dataset_seal(scan.dataset);
    *dataset = scan.dataset;
    return NC_NOERR;
}
