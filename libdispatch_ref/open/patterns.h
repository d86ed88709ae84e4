/* From the names that a user gives, which may have wildcards, to a list of locations. */
#ifndef NCREF_OPEN_PATTERNS_H
#define NCREF_OPEN_PATTERNS_H

#include "open/wildcards.h"

#include <stddef.h>

/* Starts zeroed. */
struct ncref_locations {
    char **items;
    size_t count;
    size_t capacity;
    struct ncref_map listed; /* a struct ncref_identity for each match; its ETag may be empty */
};

/* Adds a path or URL as the user typed it. */
int ncref_locations_add(struct ncref_locations *locations, const char *name,
                        struct ncref_error *err);
/* The same, but a name with wildcards stands for the files that match it, in order. The shell
 * cannot expand them in a bucket. A link that stands only for other matches is left out, and so is
 * the index of a match. */
int ncref_locations_add_pattern(struct ncref_locations *locations, const char *name,
                                const struct ncref_settings *settings, struct ncref_error *err);
/* Adds what is a location already, and takes it over. Null stands for a lack of memory. */
int ncref_locations_take(struct ncref_locations *locations, char *location,
                         struct ncref_error *err);
/* The same for a location that may have wildcards, and is not null. */
int ncref_locations_take_pattern(struct ncref_locations *locations, char *location,
                                 const struct ncref_settings *settings, struct ncref_error *err);
void ncref_locations_reset(struct ncref_locations *locations);

#endif
