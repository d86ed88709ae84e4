/* How long work, such as a scan or a copy, tells its caller what is going on. The library never
 * prints: the command passes an observer that does, and a null observer means silence. */
#ifndef NCREF_BASE_OBSERVER_H
#define NCREF_BASE_OBSERVER_H

#include "base/error.h"

#include <stdint.h>

/* Any callback may be null. Several threads may call `note`, `advance` and `skip` at once. */
struct ncref_observer {
    /* Something that the user should know, as one line without its newline. */
    void (*note)(void *context, const char *line);
    /* A stage starts; stages do not nest. `unit` is a plural such as "files", or null for bytes. A
     * `total` of 0 is an unknown one. The strings last until the stage ends. */
    void (*begin)(void *context, const char *label, const char *unit, uint64_t total);
    void (*advance)(void *context, uint64_t amount);
    /* Part of the total turned out to need no work. */
    void (*skip)(void *context, uint64_t amount);
    void (*end)(void *context);
    void *context;
};

/* Each makes the call of that name, if there is an observer and it has one. */
void ncref_observer_note(const struct ncref_observer *observer, const char *format, ...)
    NCREF_PRINTF(2);
void ncref_observer_begin(const struct ncref_observer *observer, const char *label,
                          const char *unit, uint64_t total);
void ncref_observer_advance(const struct ncref_observer *observer, uint64_t amount);
void ncref_observer_skip(const struct ncref_observer *observer, uint64_t amount);
void ncref_observer_end(const struct ncref_observer *observer);

#endif
