#include "scan/scan.h"

#include "model/coordinates.h"
#include "sources/kerchunk/memory_store.h"
#include "write/zarr/documents.h"

#include <stdio.h>
#include <string.h>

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
    struct ncref_name name = ncref_name_shown(wanted, ncref_name_fits_key(wanted));
    name = ncref_name_unused(&name, is_dim ? &group->dims : &group->vars);
    if (!is_dim)
        name = ncref_name_unused(&name, &group->groups);
    if (strcmp(name.text, wanted) != 0)
        ncref_buf_printf(scan->notes, "%s is named %s in the set\n", path_of(group, wanted).text,
                         name.text);
    return name;
}

bool ncref_scan_drops(struct ncref_scan *scan, const struct ncref_group *group, const char *name)
{
    bool drops = ncref_names_list(scan->options->drop, group->path, name);
    if (drops)
        ncref_buf_printf(&scan->dropped, "%s\n", path_of(group, name).text);
    return drops;
}

int ncref_scan_refuse(const struct ncref_scan *scan, const struct ncref_group *group,
                      const char *name, int status, struct ncref_error *err)
{
    bool is_unfit = status == NCREF_EUNFIT || status == NCREF_EUNKNOWN;
    if (status == NC_NOERR || (is_unfit && scan->options->only_locate))
        return NC_NOERR;
    struct var_path path = path_of(group, name);
    if (is_unfit) {
        struct ncref_error cause = *err;
        ncref_error_set(err, status, "%s; leave it out with --drop %s", cause.text, path.text);
    }
    ncref_error_prefix(err, "variable %s", path.text);
    return status;
}

int ncref_scan_described(struct ncref_scan *scan, struct ncref_error *err)
{
    for (size_t i = 0; i < scan->dataset->group_count; i++) {
        struct ncref_documents documents = {0};
        int status = ncref_export_group(scan->dataset->groups[i], 2, &documents, err);
        if (status == NC_NOERR)
            status = ncref_documents_store(&documents, scan->store, NULL, err);
        ncref_documents_reset(&documents);
        NCREF_TRY(status);
    }
    if (scan->options->only_locate)
        return NC_NOERR;
    return ncref_coordinates_find(scan->dataset, &scan->coordinates, err);
}

static int fill_store(ncref_format_scanner *scanner, struct ncref_scan *scan,
                      struct ncref_error *err)
{
    NCREF_TRY(ncref_dataset_new(&scan->dataset, err));
    NCREF_TRY(ncref_memory_store_new(scan->input->location, &scan->store, err));
    NCREF_TRY(scanner(scan, err));
    ncref_memory_store_seal(scan->store);
    struct ncref_item *attributes = ncref_store_node_at(scan->store, 0)->attributes;
    if (scan->dropped.failed ||
        (scan->dropped.size > 0 &&
         ncref_json_put_string(attributes, NCREF_DROPPED, scan->dropped.data) == NULL))
        return NCREF_FAIL_MEMORY(err);
    return NC_NOERR;
}

int ncref_scan_file(ncref_format_scanner *scanner, struct ncref_input *input,
                    const struct ncref_scan_options *options, struct ncref_store **store,
                    struct ncref_buf *notes, struct ncref_error *err)
{
    struct ncref_scan scan = {.options = options, .input = input, .notes = notes};
    int status = fill_store(scanner, &scan, err);
    ncref_map_reset(&scan.coordinates, NULL);
    ncref_buf_reset(&scan.dropped);
    ncref_dataset_free(scan.dataset);
    if (status == NC_NOERR)
        *store = scan.store;
    else if (scan.store != NULL)
        ncref_store_release(scan.store);
    return status;
}
