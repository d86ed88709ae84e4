/* The scan of one file: what the scanners of all formats share.
 *
 * A scanner first describes the whole file in `dataset`, and then says for each variable where its
 * chunks are, or gives its values. */
#ifndef NCREF_SCAN_SCAN_H
#define NCREF_SCAN_SCAN_H

#include "model/dataset.h"
#include "model/names.h"
#include "scan/input.h"

/* A variable that no set can hold. The message says why, and ncref_scan_refuse adds the rest. */
#define NCREF_EUNFIT NC_EBADTYPID

/* The root attribute in which a scan's store brings back the paths of what was left out, with a
 * line feed after each. ncref_sources_check_drop removes it. */
#define NCREF_DROPPED "_ncref_dropped"

struct ncref_scan_options {
    const char *drop; /* names or paths of variables, with commas between them; may be null */
    bool only_locate; /* inlines nothing, and passes over what cannot be referenced */
};

struct ncref_scan {
    const struct ncref_scan_options *options;
    struct ncref_input *input;
    struct ncref_dataset *dataset;
    struct ncref_store *store;
    struct ncref_map coordinates; /* see ncref_coordinates_find */
    struct ncref_buf *notes;      /* lines for the user */
    struct ncref_buf dropped;     /* see NCREF_DROPPED */
};

typedef int ncref_format_scanner(struct ncref_scan *scan, struct ncref_error *err);
ncref_format_scanner ncref_scan_classic;
ncref_format_scanner ncref_scan_hdf5;

/* Makes a sealed store that holds the file's references and fingerprint. */
int ncref_scan_file(ncref_format_scanner *scanner, struct ncref_input *input,
                    const struct ncref_scan_options *options, struct ncref_store **store,
                    struct ncref_buf *notes, struct ncref_error *err);

/* A scanner calls this once `dataset` is complete. */
int ncref_scan_described(struct ncref_scan *scan, struct ncref_error *err);

/* The name for a new dimension of `group`, or a variable or group in it. It is `wanted` unless that
 * is taken or a set cannot hold it, and then the notes say so. */
struct ncref_name ncref_scan_name(struct ncref_scan *scan, const struct ncref_group *group,
                                  const char *wanted, bool is_dim);

/* Whether to leave a variable or group out. */
bool ncref_scan_drops(struct ncref_scan *scan, const struct ncref_group *group, const char *name);

/* Whether the scan that made a store left something out for this word of --drop. */
bool ncref_scan_has_dropped(const struct ncref_store *store, const char *word);

/* Puts a variable's name into the message of a failure, and returns the status to go on with. */
int ncref_scan_refuse(const struct ncref_scan *scan, const struct ncref_group *group,
                      const char *name, int status, struct ncref_error *err);

#endif
