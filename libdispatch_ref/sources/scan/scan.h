/* The scan of one file: what the scanners of all formats share.
 *
 * A scanner first describes the whole file in `dataset`, and then says for each variable where its
 * chunks are, or gives its values (file_var.h). */
#ifndef NCREF_SOURCES_SCAN_SCAN_H
#define NCREF_SOURCES_SCAN_SCAN_H

#include "io/slice.h"
#include "model/dataset.h"
#include "model/names.h"
#include "sources/scan/input.h"

/* A variable that no set can hold. The message says why, and ncref_scan_refuse adds the rest. */
#define NCREF_EUNFIT NC_EBADTYPID

struct ncref_scan_options {
    const char *drop;    /* names or paths of variables, with commas between them; may be null */
    bool with_checksums; /* reads every chunk, and puts its checksum into the fingerprint */
    /* Inlines nothing, takes no fingerprint, and passes over what cannot be referenced. */
    bool only_locate;
    /* Keeps a variable that no set can hold, as one whose reads fail. */
    bool keeps_unfit;
    /* Reads only what describes the file, and takes no fingerprint (lazy.h). The data set can be
     * read, but not joined or written. */
    bool is_lazy;
    /* Lets many scans share processes (sources/hdf5/helpers.h). Null starts one for each file. */
    struct ncref_hdf5_helpers *helpers;
    /* Shared by the scans of many remote files, or null. While it is set, they ask for a short
     * head. The first scan for which that proves too short clears it. */
    _Atomic bool *has_short_heads;
};

/* For a file that a program opens. */
extern const struct ncref_scan_options ncref_scan_for_reading;

struct ncref_scan {
    const struct ncref_scan_options *options;
    struct ncref_input *input;
    struct ncref_dataset *dataset;
    struct ncref_map coordinates; /* see ncref_coordinates_find */
};

typedef int ncref_scanner(struct ncref_scan *scan, struct ncref_error *err);

/* Runs a scanner in this process, and gives a sealed data set that has no fingerprint yet. */
int ncref_scan_run(ncref_scanner *scanner, struct ncref_input *input,
                   const struct ncref_scan_options *options, struct ncref_dataset **dataset,
                   struct ncref_error *err);

/* The empty data set of a file, which the caller frees also after a failure. */
int ncref_scan_new_dataset(const char *location, const struct ncref_settings *settings,
                           struct ncref_dataset **dataset, struct ncref_error *err);

/* A scanner calls this once `dataset` has all its groups, variables and attributes. */
int ncref_scan_described(struct ncref_scan *scan, struct ncref_error *err);

/* The name for a new dimension of `group`, or a variable or group in it. It is `wanted` unless that
 * is taken or a set cannot hold it, and then the data set's notes say so. */
struct ncref_name ncref_scan_name(struct ncref_scan *scan, const struct ncref_group *group,
                                  const char *wanted, bool is_dim);

/* As ncref_attrs_put, but leaves out an attribute whose name a set keeps for itself, and mends a
 * name that netCDF cannot show. */
int ncref_scan_put_attr(const struct ncref_scan *scan, struct ncref_attrs *attrs, const char *name,
                        nc_type type, size_t length, const void *values, struct ncref_error *err);

/* Whether to leave a variable or group out. The data set then lists it as dropped. */
bool ncref_scan_drops(struct ncref_scan *scan, const struct ncref_group *group, const char *name);

/* Whether the scan that made a data set left something out for this word of --drop, which is
 * a name, or a path with or without the first slash. */
bool ncref_scan_has_dropped(const struct ncref_dataset *dataset, struct ncref_slice word);

/* With `keeps_unfit`, makes the reads of a variable without segments fail as `status` and `err`
 * say, if that is a variable which no set can hold. Returns the status to go on with. */
int ncref_scan_keep_unfit(struct ncref_scan *scan, struct ncref_var *var, int status,
                          struct ncref_error *err);

/* Puts a variable's name into the message of a failure, and returns the status to go on with. */
int ncref_scan_refuse(struct ncref_scan *scan, struct ncref_group *group, const char *name,
                      int status, struct ncref_error *err);

/* Records the file's fingerprint: a digest of all that the scan read and of a sample of the data,
 * and the checksums if the options ask for them. */
int ncref_scan_fingerprint(struct ncref_dataset *dataset, struct ncref_input *input,
                           const struct ncref_scan_options *options, struct ncref_error *err);

/* Reads all chunks of the targets that have no checksums yet, and adds a CRC-32C of each to the
 * fingerprints. `input` is the one target of a file that was just scanned, or null for a set. */
int ncref_checksums_add(struct ncref_dataset *dataset, struct ncref_input *input,
                        struct ncref_error *err);

#endif
