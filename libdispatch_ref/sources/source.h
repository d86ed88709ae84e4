/* What a form of data offers, so that ncref can open it. Each form is a folder in sources/ that
 * defines one `struct ncref_source`, and a row in open/table.c that names it. */
#ifndef NCREF_SOURCES_SOURCE_H
#define NCREF_SOURCES_SOURCE_H

#include "io/io.h"
#include "model/dataset.h"

struct ncref_open_options {
    const struct ncref_settings *settings;
    /* With this, plain netCDF and HDF5 files are scanned. Without it they are not recognised. */
    const struct ncref_scan_options *scan;
    /* Reads each array's own metadata, where a store's consolidated copy may be out of date. */
    bool skips_consolidated;
};

/* What the first round trip has shown of a location. All sources share it, so that a new form
 * costs the others no request. */
struct ncref_probe {
    const char *location;
    const struct ncref_open_options *options;
    bool is_guess; /* the name does not say what it is, so further requests get one attempt */

    /* Of a file: the finished request for its first bytes. `open` may take the body. */
    struct ncref_request *head;
    /* Of a folder: the documents that Zarr puts at a store's root, of which there may be none. */
    struct ncref_root *root;
};

struct ncref_source {
    const char *name;        /* for people */
    bool is_folder;          /* which kind of probe it is shown */
    bool needs_scan;         /* it is tried only where the options have `scan` */
    const char *suffixes[3]; /* endings of names that promise this form; may be empty */

    /* Whether the location looks like this form. A file is judged by `head->body` alone, which may
     * have only its first 512 bytes yet, and on a thread that must not block. */
    bool (*sniff)(const struct ncref_probe *probe);
    /* A closer look may show that it is of another form after all. Then this succeeds and leaves
     * *dataset null, and the next row is tried. The caller puts the location before the message. */
    int (*open)(struct ncref_probe *probe, struct ncref_dataset **dataset, struct ncref_error *err);
};

#endif
