/* What a form of data offers, so that ncref can open it. Each form is a folder in sources/ that
 * defines one `struct ncref_source`, and a row in open/table.c that names it. */
#ifndef NCREF_SOURCES_SOURCE_H
#define NCREF_SOURCES_SOURCE_H

#include "io/io.h"
#include "io/slice.h"
#include "model/dataset.h"

#include <string.h>

struct ncref_open_options {
    const struct ncref_settings *settings;
    /* With this, a name is expected to be a plain netCDF or HDF5 file, which is scanned. */
    const struct ncref_scan_options *scan;
    /* Reads each array's own metadata, where a store's consolidated copy may be out of date. */
    bool skips_consolidated;
    const struct ncref_link_trail *trail; /* the links that led to this name, or null */
    /* Without `scan`: how to scan a name that proves to be a plain file. With neither, such a file
     * is not recognised. */
    const struct ncref_scan_options *plain;
    bool takes_non_netcdf; /* with neither, a form that netCDF-C lacks is scanned all the same */
};

/* ncref_open (open/open.h), for a lower layer that is handed it. */
typedef int ncref_opener(const char *name, const struct ncref_open_options *options,
                         struct ncref_dataset **dataset, struct ncref_error *err);

/* What the first round trip has shown of a location. All sources share it, so that a new form
 * costs the others no request. */
struct ncref_probe {
    const char *location;
    const struct ncref_open_options *options;
    bool is_guess; /* the name does not say what it is, so further requests get one attempt */

    /* Of a file: its first NCREF_SNIFFED_BYTES or fewer, and the finished request that brought them
     * and more. `open` may take that request's body. */
    struct ncref_slice start;
    struct ncref_request *head;
    /* Of a folder: the documents that Zarr puts at a store's root, of which there may be none. */
    struct ncref_root *root;
};

static inline bool ncref_probe_starts_with(const struct ncref_probe *probe, const char *magic)
{
    return probe->start.size >= strlen(magic) &&
           memcmp(probe->start.start, magic, strlen(magic)) == 0;
}

/* A version of a repository, as a user names it. */
struct ncref_revision {
    const char *kind; /* "branch", "tag" or "snapshot" */
    const char *name;
};

struct ncref_input; /* see sources/scan/input.h */

/* A form has `sniff` and `open`, or else `has_signature` and `scan`. If a closer look shows that a
 * location is of another form, they succeed and leave *dataset null, and the next row is tried. A
 * message that lacks the location gets it later. */
struct ncref_source {
    bool is_folder;          /* which kind of probe it is shown */
    const char *suffixes[3]; /* up to two endings of names that promise this form */

    /* Whether the location may be of this form. It must not block, and of a file it sees only
     * `start`, since the rest is fetched only if some source wants it. */
    bool (*sniff)(const struct ncref_probe *probe);
    int (*open)(struct ncref_probe *probe, struct ncref_dataset **dataset, struct ncref_error *err);
    /* Optional. A name with a revision gets no probe, and this fails if it is no repository. */
    int (*open_revision)(const char *location, struct ncref_revision revision,
                         const struct ncref_settings *settings, struct ncref_dataset **dataset,
                         struct ncref_error *err);

    /* For a plain file, whose chunks have to be searched for. It is tried only where the options
     * ask. What it reads becomes the file's fingerprint. */
    bool (*has_signature)(const uint8_t *start, size_t size);
    int (*scan)(struct ncref_input *input, const struct ncref_scan_options *options,
                struct ncref_dataset **dataset, struct ncref_error *err);
    bool is_unknown_to_netcdf; /* netCDF-C cannot read the form */
    /* Optional: how much to fetch first of a file that is named like this form, and 0 of others. */
    size_t (*head_bytes)(const char *location);
};

#endif
