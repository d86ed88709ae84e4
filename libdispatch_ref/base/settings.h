/* The settings: one table of names, types, defaults and help. A value comes from ncref_set, else
 * NCREF_X in the environment, else NCREF.X in .ncrc, else its default. */
#ifndef NCREF_BASE_SETTINGS_H
#define NCREF_BASE_SETTINGS_H

#include "base/error.h"

#include <stdint.h>

enum ncref_setting {
    NCREF_SETTING_CACHE_DEFAULT,
    NCREF_SETTING_CACHE_CAP,
    NCREF_SETTING_CACHE_TOTAL,
    NCREF_SETTING_CONNECTIONS,
    NCREF_SETTING_READAHEAD, /* an enum ncref_readahead */
    NCREF_SETTING_THREADS,
    NCREF_SETTING_RETRY_SECONDS,
    NCREF_SETTING_REMAP,           /* text */
    NCREF_SETTING_EARTHDATA_HOSTS, /* text */
    NCREF_SETTING_RECORD_DIM,      /* text */
    NCREF_SETTING_STRICT,          /* an enum ncref_strict */
    NCREF_SETTING_LOG,             /* an enum ncref_log_level */
    NCREF_SETTING_COUNT
};

enum ncref_readahead { NCREF_READAHEAD_OFF, NCREF_READAHEAD_FILE, NCREF_READAHEAD_ALL };
enum ncref_strict { NCREF_STRICT_OFF, NCREF_STRICT_ON, NCREF_STRICT_AUTO };

struct ncref_setting_help {
    const char *name;
    const char *default_text;
    const char *meaning;
};

/* Reads the environment and .ncrc again. Each open and each command starts with this. */
int ncref_settings_refresh(struct ncref_error *err);

/* Serves ncref_set. A null value removes the override. */
int ncref_settings_override(const char *name, const char *value, struct ncref_error *err);

/* The value as of the last refresh, from any thread, at the cost of a load. */
uint64_t ncref_setting(enum ncref_setting setting);
/* The same for text, "" if unset. The string lives as long as the process. */
const char *ncref_setting_text(enum ncref_setting setting);

const struct ncref_setting_help *ncref_setting_help(enum ncref_setting setting);

#endif
