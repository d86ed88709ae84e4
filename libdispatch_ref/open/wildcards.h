/* Finds what a location with wildcards matches, on disk or in a bucket, as the shell would. */
#ifndef NCREF_OPEN_WILDCARDS_H
#define NCREF_OPEN_WILDCARDS_H

#include "base/map.h"
#include "base/settings.h"

#define NCREF_WILDCARDS "*?["

/* Fills an empty map with the matches, each with a malloc struct ncref_identity from its listing,
 * or null. There are none if the location can only mean itself. A star that matches nothing is
 * NCREF_EMISSING. */
int ncref_wildcards_expand(const char *location, const struct ncref_settings *settings,
                           struct ncref_map *matches, struct ncref_error *err);

/* Adds a location to such a map unless it is there, and then takes the identity over. */
int ncref_match_add(struct ncref_map *matches, const char *location, void **identity,
                    struct ncref_error *err);

#endif
