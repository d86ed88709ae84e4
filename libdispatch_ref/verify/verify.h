/* Checks a set or store: that every target is there and unchanged and, if asked, that its values
 * are those that netCDF-C reads from the targets. docs/reference/commands.md lists the checks. */
#ifndef NCREF_VERIFY_VERIFY_H
#define NCREF_VERIFY_VERIFY_H

#include "base/observer.h"
#include "base/settings.h"

#include <stdbool.h>
#include <stddef.h>

struct ncref_verify_options {
    const struct ncref_settings *settings;
    const struct ncref_observer *observer; /* for progress */
    /* Gets each problem, and each note, as one line. Called on the caller's thread. */
    void (*report)(void *context, const char *line);
    void *context;

    /* The fraction of the chunks to read and compare. They are evenly spaced, and `sample_start`,
     * from 0 to below 1, shifts them. With 0, no values are read. */
    double sample;
    double sample_start;

    const char *download_folder; /* for remote targets, while netCDF-C reads them */

    /* Several callers can divide the targets. Share 0 also reports on the set itself. */
    size_t share;
    size_t share_count; /* at least 1 */
};

/* Of the caller's share. */
struct ncref_verify_counts {
    uint64_t problems;
    uint64_t targets;
    uint64_t fingerprinted_targets;
    uint64_t decoded_chunks;
    uint64_t compared_chunks;
    uint64_t compared_inlined_values;
};

/* Adds to `counts`. Finding problems is no failure: this fails only if the check cannot go on. */
int ncref_verify(const char *name, const struct ncref_verify_options *options,
                 struct ncref_verify_counts *counts, struct ncref_error *err);

#endif
