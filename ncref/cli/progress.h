/* A progress bar on stderr: done, rate and time left. It shows only on a terminal, and only once
 * the work has lasted long enough to need one. */
#ifndef NCREF_CLI_PROGRESS_H
#define NCREF_CLI_PROGRESS_H

#include "base/observer.h"

#include <stdatomic.h>
#include <stdbool.h>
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

/* The command's observer: notes go to the log, and stages show as the bar. Its context is a struct
 * ncref_progress. An `end` may also just make room for a line: the next advance draws the bar
 * again. */
extern const struct ncref_observer ncref_terminal;

#endif
