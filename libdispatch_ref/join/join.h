/* Joining stores into one set: along a dimension, as an ensemble, or by merging their variables.
 * docs/joining.md has the rules. What a user should know is printed on stderr, a line each. */
#ifndef NCREF_JOIN_JOIN_H
#define NCREF_JOIN_JOIN_H

#include "sources/zarr/store.h"

/* A scanned file, or anyone's set. Both are borrowed. */
struct ncref_join_source {
    const char *name; /* for messages, so without secrets */
    struct ncref_store *store;
};

enum ncref_overlap { NCREF_OVERLAP_REFUSE, NCREF_OVERLAP_FIRST, NCREF_OVERLAP_LAST };

/* Zeroed, it joins along the record dimension. The strings are borrowed. */
struct ncref_join_options {
    const char *along; /* the value of --join, DIM or DIM=LABEL,..., or null */
    const char *drop;  /* VAR,... to leave out, as names or paths, or null */
    enum ncref_overlap overlap;
    bool allow_gaps;
    const char **attrs; /* the values of --attr, which have passed ncref_attr_option_check */
    size_t attr_count;
};

/* NCREF_EUSAGE unless it has the form [VAR:]NAME=VALUE. */
int ncref_attr_option_check(const char *typed, struct ncref_error *err);

/* Makes a sealed memory store at `location`, with absolute targets and the sources' fingerprints.
 * A single source is rewritten with annotations and with its small coordinates inlined, which a
 * scanned file does not need. Labels that do not suit the sources are NCREF_EUSAGE. */
int ncref_join(const struct ncref_join_source *sources, size_t count,
               const struct ncref_join_options *options, const char *location,
               struct ncref_store **joined, struct ncref_error *err);

/* Says in one line which variables Python cannot read from a set, if any, and why. For every store
 * that is about to be written, joined or not. */
void ncref_join_warn_about_python(const struct ncref_store *store);

#endif
