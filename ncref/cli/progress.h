/* A progress bar on stderr: done, rate and time left. It shows only on a terminal, and only once
 * the work has lasted long enough to need one. */
#ifndef NCREF_CLI_PROGRESS_H
#define NCREF_CLI_PROGRESS_H

#include "base/observer.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ncref_progress {
    const char *label;
    const char *unit;
    bool is_on_terminal;
    uint64_t started_us;
    _Atomic uint64_t total;
    _Atomic uint64_t done;
    _Atomic uint64_t next_drawing_us; /* whoever moves it draws */
    atomic_bool was_drawn;
};

/* `unit` is a plural such as "files", or null for bytes. A `total` of 0 is an unknown one. The
 * strings are borrowed. */
void ncref_progress_start(struct ncref_progress *progress, const char *label, const char *unit,
                          uint64_t total);
/* Any number of threads may call these two. */
void ncref_progress_add(struct ncref_progress *progress, uint64_t amount);
void ncref_progress_add_total(struct ncref_progress *progress, uint64_t amount);
/* Erases the bar, for good or so that a line can be printed. */
void ncref_progress_clear(struct ncref_progress *progress);

/* The command's observer: notes go to the log, and stages show as the bar. */
extern const struct ncref_observer ncref_terminal;

#endif
