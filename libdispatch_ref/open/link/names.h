/* Where the names in a link lead, and how far they are trusted. */
#ifndef NCREF_OPEN_LINK_NAMES_H
#define NCREF_OPEN_LINK_NAMES_H

#include "base/settings.h"

/* The location of a source's `name` in the link at `link`. It may have wildcards. */
int ncref_link_locate(const char *link, const char *name, char **location, struct ncref_error *err);

/* The settings with which its sources are listed and read. */
int ncref_link_settings(const char *link, const struct ncref_settings *outer,
                        const struct ncref_settings **inner, struct ncref_error *err);

#endif
