/* A scan's sources, divided among the ranks. */
#ifndef NCREF_SCAN_TOGETHER_H
#define NCREF_SCAN_TOGETHER_H

#include "scan/sources.h"

/* Collective. Rank 0's list counts, and that rank ends up with every source loaded. */
int ncref_sources_load_together(struct ncref_sources *sources, struct ncref_scanner *scanner,
                                bool with_checksums, struct ncref_error *err);

#endif
