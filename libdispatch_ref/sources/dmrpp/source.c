/* DMR++ documents as a source. One is OPeNDAP's description of an HDF5 or HDF4 granule, with the
 * offset of every chunk. */
#include "sources/source.h"

#include "io/location.h"
#include "model/build.h"
#include "sources/dmrpp/import.h"

#include <stdlib.h>

static bool has_text(struct ncref_slice start, const char *text)
{
    return start.size > 0 && memmem(start.start, start.size, text, strlen(text));
}

/* A line may come before the XML, and a long comment before its first element. */
static bool is_dmrpp(const struct ncref_probe *probe)
{
    struct ncref_slice start = probe->start;
    if (has_text(start, "\n<?xml") && !ncref_probe_starts_with(probe, "{"))
        start = (struct ncref_slice){memchr(start.start, '<', start.size), 1};
    bool is_xml = ncref_slice_starts_with(start, "<") ||
                  ncref_probe_starts_with(probe, "\xEF\xBB\xBF<"); /* after a byte order mark */
    return is_xml && (has_text(probe->start, "dmrpp") || ncref_is_named_as_dmrpp(probe->location));
}

static int import_tree(struct ncref_dmrpp_import *import, const struct ncref_probe *probe,
                       struct ncref_error *err)
{
    struct ncref_scan *scan = &import->scan;
    NCREF_TRY(ncref_dataset_new(&scan->dataset, err));
    struct ncref_dataset *dataset = scan->dataset;
    NCREF_TRY(ncref_dataset_set_source(dataset, probe->location, "DMR++ document",
                                       probe->options->settings, err));
    struct ncref_identity *version = malloc(sizeof *version);
    if (!version)
        return NCREF_FAIL_MEMORY(err);
    *version = probe->head->identity;
    NCREF_TRY(ncref_dataset_keep(dataset, version, free, err));
    dataset->document_version = version;
    NCREF_TRY(ncref_granules_new(scan, ncref_dmrpp_get(import->root, "href"),
                                 ncref_dmrpp_get(import->root, "name"), &import->granules, err));
    NCREF_TRY(ncref_dmrpp_import(import, err));
    if (dataset->notes.failed || dataset->dropped.failed)
        return NCREF_FAIL_MEMORY(err);
    ncref_dataset_seal(dataset);
    if (scan->options->is_lazy)
        dataset->format = NC_FORMAT_NETCDF4;
    if (probe->options->scan)
        return ncref_granules_check_now(import->granules, err);
    ncref_granules_check_later(import->granules);
    return NC_NOERR;
}

static int open_document(struct ncref_probe *probe, struct ncref_dataset **dataset,
                         struct ncref_error *err)
{
    const struct ncref_open_options *options = probe->options;
    if (ncref_has_constraint(probe->location))
        return NC_NOERR;
    struct ncref_input input = {0};
    struct ncref_dmrpp_node *root = NULL;
    int status = ncref_input_start(&input, probe->head, options->settings, err);
    if (status == NC_NOERR)
        status = ncref_dmrpp_parse(&input, &root, err);
    probe->head->body = input.head;
    input.head = (struct ncref_block){0};
    ncref_input_reset(&input);

    struct ncref_dmrpp_import import = {.root = root, .scan.options = &ncref_scan_for_reading};
    if (options->scan || options->plain)
        import.scan.options = options->scan ? options->scan : options->plain;
    if (status == NC_NOERR && root)
        status = import_tree(&import, probe, err);
    ncref_dmrpp_free(root);
    if (status == NC_NOERR)
        *dataset = import.scan.dataset;
    else
        ncref_dataset_free(import.scan.dataset);
    return err->code = status;
}

/* The suffix promises nothing, since an OPeNDAP server has data sets of such names too. */
const struct ncref_source ncref_source_dmrpp = {.sniff = is_dmrpp, .open = open_document};
