/* Where the names in a link lead, and how far they are trusted. */
#ifndef NCREF_OPEN_LINK_NAMES_H
#define NCREF_OPEN_LINK_NAMES_H

#include "base/json_tree.h"
#include "base/settings.h"

/* The name in an item of "sources", or null if that is malformed. An item {"file": NAME} is no
 * pattern, whatever characters it has. */
const char *ncref_link_source_name(const struct ncref_item *source);
bool ncref_link_source_is_pattern(const struct ncref_item *source);

/* The location of a source's `name` in the link at `link`. It may have wildcards. */
int ncref_link_locate(const char *link, const char *name, char **location, struct ncref_error *err);

/* The settings with which its sources are listed and read. */
int ncref_link_settings(const char *link, const struct ncref_settings *outer,
                        const struct ncref_settings **inner, struct ncref_error *err);

#endif
