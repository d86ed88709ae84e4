/* What a caller gives to a join. docs/reference/joining.md has the rules. */
#ifndef NCREF_JOIN_INPUTS_OPTIONS_H
#define NCREF_JOIN_INPUTS_OPTIONS_H

#include "base/observer.h"
#include "model/dataset.h"

#define NCREF_ECLASH NC_EINVAL   /* the sources do not fit together */
#define NCREF_MOST_TOLERANCE 0.5 /* from there on, a value is as near to the next */

/* A scanned file, or anyone's set or store. Both members are borrowed. */
struct ncref_join_source {
    const char *name;              /* for messages, so without secrets */
    struct ncref_dataset *dataset; /* a join may edit it in place */
};

enum ncref_overlap { NCREF_OVERLAP_REFUSE, NCREF_OVERLAP_FIRST, NCREF_OVERLAP_LAST };

/* With only `settings`, it joins along the record dimension. Everything is borrowed. */
struct ncref_join_options {
    const struct ncref_settings *settings;
    const struct ncref_observer *observer;
    const struct ncref_observer *obstacle_observer; /* set if `observer` holds notes back */
    const char *along; /* the values of --join with newlines between them, or null */
    const char *drop;  /* VAR,... to leave out, as names or paths, or null */
    enum ncref_overlap overlap;
    bool allow_gaps;
    double tolerance;   /* how far coordinates may differ, as a fraction of their step */
    const char **attrs; /* the values of --attr, which have passed ncref_attr_option_check */
    size_t attr_count;
    struct ncref_buf joins; /* holds `along` for ncref_join_options_add */
};

/* Takes one of the options for joining, by its name on the command line and with "" as the value of
 * a switch. It borrows `value`. A bad value is NCREF_EUSAGE, and any other name NCREF_EUNKNOWN. */
int ncref_join_options_add(struct ncref_join_options *options, const char *name, const char *value,
                           struct ncref_error *err);
/* Frees what that has allocated. */
void ncref_join_options_reset(struct ncref_join_options *options);

#endif
