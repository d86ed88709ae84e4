/* The files that a document points to, and whether they are still as it says.
 *
 * A document records neither the size nor a checksum of its granule. So what it says of each
 * variable is an *expectation*, which is held against the granule's own metadata: for a program at
 * the variable's first read, and for a scan or a copy at once. docs/reference/dmrpp.md has the
 * rules. */
#ifndef NCREF_SOURCES_DMRPP_GRANULES_H
#define NCREF_SOURCES_DMRPP_GRANULES_H

#include "sources/scan/file_var.h"

#include <stdatomic.h>

struct ncref_granule {
    const char *target; /* as references write it */
    const struct ncref_granules *owner;
    struct ncref_input input; /* open only while the document is imported, and only on need */
    char *location;           /* the input's */
    struct ncref_contents *_Atomic contents;
};

struct ncref_expectation {
    struct ncref_var *var;
    struct ncref_granule *granule;
    char *path;                      /* of the variable in the granule */
    struct ncref_file_chunk *chunks; /* in order, and one for each linked block */
    size_t chunk_count;
    bool may_be_edited; /* the server has rewritten its attributes, to suit CF */
    struct ncref_checked_var *_Atomic checked; /* once it has passed */
};

/* The data set owns it. Both texts are from the `Dataset` element, and may be null. */
int ncref_granules_new(struct ncref_scan *scan, const char *href, const char *name,
                       struct ncref_granules **granules, struct ncref_error *err);
/* Finds or adds the granule that a chunk's `href` names, or the document's for null. */
int ncref_granules_find(struct ncref_granules *granules, const char *href,
                        struct ncref_granule **granule, struct ncref_error *err);
int ncref_granule_read(struct ncref_granule *granule, struct ncref_range range,
                       struct ncref_block *bytes, struct ncref_error *err);
/* Takes the path and the chunks over, which are null if memory ran out. */
int ncref_granules_add_expectation(struct ncref_granules *granules,
                                   struct ncref_expectation expectation, struct ncref_error *err);

/* One of these ends the import of a sealed data set. The first checks every expectation, and takes
 * the granules' fingerprints. The second leaves each expectation to its variable's `load`. */
int ncref_granules_check_now(struct ncref_granules *granules, struct ncref_error *err);
void ncref_granules_check_later(struct ncref_granules *granules);

#endif
