/* Locations, and which of them a set may name.
 *
 * A location is an absolute path or a URL with a supported scheme and no fragment. Strings that
 * these functions return are the caller's to free. */
#ifndef NCREF_IO_LOCATION_H
#define NCREF_IO_LOCATION_H

#include "base/settings.h"

#include <stdbool.h>

/* The location for a path or URL that the user typed. A local path has its symbolic links resolved
 * if it exists. A URL's origin is remembered as one that may get credentials that name no host. */
int ncref_location_from_user(const char *text, char **location, struct ncref_error *err);

/* The location for a target as a set writes it: applies REMAP, resolves a relative target against
 * the folder that holds `set_location`, and refuses what such a set may not name. */
int ncref_location_from_target(const struct ncref_settings *settings, const char *set_location,
                               const char *target, char **location, struct ncref_error *err);

/* Fails if REMAP is not a list of rules, which the settings themselves cannot tell. */
int ncref_location_check_remap(const struct ncref_settings *settings, struct ncref_error *err);

/* The location of `key`, which is plain text with '/' between its parts, inside the store at
 * `folder`. A query in `folder` is kept. */
int ncref_location_join(const char *folder, const char *key, char **location,
                        struct ncref_error *err);

/* An absolute path without symbolic links, as far as it exists. Null without memory. */
char *ncref_path_resolved(const char *path);

bool ncref_location_is_local(const char *location);
/* The size of all that comes before a URL's query. */
size_t ncref_location_size_before_query(const char *location);

/* A query such as "?tas[0:9]" or "?dap4.ce=/tas" selects a part through OPeNDAP. A server may
 * ignore it when it is asked for the file, and the whole must not pass for that part. */
bool ncref_has_constraint(const char *location);
bool ncref_is_named_as_dmrpp(const char *location);

/* A location without password, query or fragment, shortened if need be, for messages:
 * printf("%s", ncref_location_shown(location).text). */
struct ncref_shown {
    char text[400];
};
struct ncref_shown ncref_location_shown(const char *location);

/* The location without passwords and signatures, to be written into a set. Null without memory. */
char *ncref_location_without_secrets(const char *location);

#endif
