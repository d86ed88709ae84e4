/* Reads the settings, for the dispatch table and the command. A value comes from ncref_set, else
 * NCREF_X in the environment, else NCREF.X in .ncrc, else its default.
 *
 * Most settings go into a struct that is passed down. CACHE_TOTAL, CONNECTIONS, THREADS and LOG
 * belong to the process, so both calls below hand them straight to their owners. */
#ifndef NCREF_SETTINGS_CAPTURE_H
#define NCREF_SETTINGS_CAPTURE_H

#include "base/settings.h"

#include <stddef.h>

/* Each open and each command starts with this. It sets `settings` also on failure, when a setting
 * with a bad value keeps its earlier one. */
int ncref_settings_capture(const struct ncref_settings **settings, struct ncref_error *err);

/* Serves ncref_set. A null value removes the override. */
int ncref_settings_override(const char *name, const char *value, struct ncref_error *err);

struct ncref_setting_help {
    const char *name;
    const char *default_text;
    const char *meaning;
};

/* Null after the last. */
const struct ncref_setting_help *ncref_setting_help(size_t index);

#endif
