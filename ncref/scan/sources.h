/* The sources that the command line of a scan names. */
#ifndef NCREF_SCAN_SOURCES_H
#define NCREF_SCAN_SOURCES_H

#include "base/observer.h"
#include "open/patterns.h"
#include "sources/source.h"

/* The rows of a verb's table of options that say what its sources are and how they are joined. */
// clang-format off
#define NCREF_SOURCE_OPTIONS \
    {"from", 0, "LISTFILE", "more sources, one a line; - for standard input", false}, \
    {"keep-query", 0, "NAME,...", "store these parameters of URLs, which look like secrets", false}, \
    {"drop", 0, "VAR,...", "leave these variables out", false}, \
    {"join", 0, "DIM[=LABELS]", \
     "join along DIM; a new one takes a,b,... or @ATTRIBUTE or %Y%m%d", true}, \
    {"attr", 0, "[VAR:]NAME=VALUE", \
     "set an attribute in every source; an empty VALUE removes it", true}, \
    {"allow-gaps", 0, NULL, \
     "accept gaps in the axis, and variables missing from a period", false}, \
    {"tolerance", 0, "X", "how far coordinates may differ, as a fraction of their step", false}, \
    {"overlap", 0, "first|last", "which source counts where times overlap", false}
// clang-format on

/* Starts zeroed. */
struct ncref_scan_sources {
    struct ncref_open_options how;
    struct ncref_locations locations;
    struct ncref_dataset **datasets; /* one for each location, once they are opened */
};

/* Adds each line of a file, or of stdin for "-", but for blank ones and those that start with '#'.
 */
int ncref_scan_sources_add_list(struct ncref_locations *locations, const char *path,
                                struct ncref_error *err);

/* Collective. Rank 0's locations count. Each rank opens a share of them, and rank 0 ends up with
 * all the data sets. */
int ncref_scan_sources_open(struct ncref_scan_sources *sources, struct ncref_error *err);
/* ncref_open_many, for the unchanged files that an append needs. The disk cache keeps their scans,
 * so that a set which is joined anew each night does not read all its files each night. `options`
 * must be the `how` of the command's sources, whose listing has told the files' versions. */
int ncref_scan_sources_open_again(char *const *locations, size_t count,
                                  const struct ncref_open_options *options,
                                  const struct ncref_observer *observer,
                                  struct ncref_dataset **datasets, struct ncref_error *err);
void ncref_scan_sources_reset(struct ncref_scan_sources *sources);

#endif
