/* One look at a location, as a file or as a folder: a round trip, and then the table of sources. */
#ifndef NCREF_OPEN_PROBE_H
#define NCREF_OPEN_PROBE_H

#include "sources/source.h"

enum ncref_probe_outcome {
    NCREF_PROBE_OPENED,
    NCREF_PROBE_FAILED,  /* a source could not open it, or its server is in trouble */
    NCREF_PROBE_REFUSED, /* it is missing or denied; of a guess, only a bucket is believed */
    NCREF_PROBE_FOREIGN, /* no source recognises it, or a guess got no useful answer */
};

struct ncref_probe_result {
    enum ncref_probe_outcome outcome;
    struct ncref_dataset *dataset; /* if it was opened */
    struct ncref_error error;      /* otherwise; it names the location */
    bool is_sniffed; /* the outcome is that of a source's `open`, so this is no plain file */
};

static inline bool ncref_probe_is_final(const struct ncref_probe_result *result)
{
    return result->outcome == NCREF_PROBE_OPENED || result->outcome == NCREF_PROBE_FAILED;
}

/* Puts the location in front of a message that lacks it. */
void ncref_prefix_location(const char *location, struct ncref_error *err);

/* Whether a location ends like the name of a netCDF or HDF5 file. */
bool ncref_is_named_as_plain(const char *location);

struct ncref_probe_result ncref_probe_file(const char *location, bool is_guess,
                                           const struct ncref_open_options *options);
/* `location` may also name a document at the folder's root, such as its zarr.json. */
struct ncref_probe_result ncref_probe_folder(const char *location, bool is_guess,
                                             const struct ncref_open_options *options);
/* Two guesses, of which the second is made only if the first is not final. The file's head comes in
 * the same round trip as what tells an Icechunk repository. */
void ncref_probe_folder_then_file(const char *location, const struct ncref_open_options *options,
                                  struct ncref_probe_result *folder,
                                  struct ncref_probe_result *file);

/* Shows a file to the sources that scan, for a caller that goes on to use `input`. Leaves *dataset
 * null if it is none of theirs. */
int ncref_probe_scan(struct ncref_input *input, const struct ncref_scan_options *options,
                     struct ncref_dataset **dataset, struct ncref_error *err);

#endif
