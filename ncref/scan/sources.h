/* The sources of a scan, from their names to a store for each. */
#ifndef NCREF_SCAN_SOURCES_H
#define NCREF_SCAN_SOURCES_H

#include "scan/scanner.h"

struct ncref_source {
    char *location;
    struct ncref_store *store; /* null until it is loaded */
    bool is_set;               /* and not a file that was scanned */
    struct ncref_buf notes;
};

/* Starts zeroed. */
struct ncref_sources {
    struct ncref_source *items;
    size_t count;
    size_t capacity;
};

/* Adds a path or URL as the user typed it. */
int ncref_sources_add(struct ncref_sources *sources, const char *name, struct ncref_error *err);
/* The same, but a name with wildcards stands for the files that match it, in order. */
int ncref_sources_add_pattern(struct ncref_sources *sources, const char *name,
                              struct ncref_error *err);
/* Adds each line of a file, or of stdin for "-", but for blank ones and those that start with '#'.
 */
int ncref_sources_add_list(struct ncref_sources *sources, const char *path,
                           struct ncref_error *err);
/* Drops each source that is not wanted. */
void ncref_sources_keep(struct ncref_sources *sources, const bool *is_wanted);
void ncref_sources_reset(struct ncref_sources *sources);

/* Scans or opens any run of sources, and prints each distinct note once. Sources do not depend on
 * one another, and ncref_json_set_print carries a store to another process. */
int ncref_sources_load(struct ncref_source *sources, size_t count, struct ncref_scanner *scanner,
                       bool with_checksums, struct ncref_error *err);

/* Prints a line for each name in a --drop list that none of the loaded sources has. */
int ncref_sources_check_drop(const struct ncref_sources *sources, const char *list,
                             struct ncref_error *err);

#endif
