/* The settings: one table of names, types, defaults and help. A value comes from ncref_set, else
 * NCREF_X in the environment, else NCREF.X in .ncrc, else its default.
 *
 * CACHE_TOTAL, CONNECTIONS, THREADS and LOG belong to the process, and follow the latest refresh.
 * All others belong to an open data set, and stay as they were when its open began. */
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
    NCREF_SETTING_REMAP,            /* text */
    NCREF_SETTING_EARTHDATA_HOSTS,  /* text */
    NCREF_SETTING_INSTANCE_BUCKETS, /* text */
    NCREF_SETTING_RECORD_DIM,       /* text */
    NCREF_SETTING_STRICT,           /* an enum ncref_strict */
    NCREF_SETTING_LOG,              /* an enum ncref_log_level */
    NCREF_SETTING_COUNT
};

enum ncref_readahead { NCREF_READAHEAD_OFF, NCREF_READAHEAD_FILE, NCREF_READAHEAD_ALL };
enum ncref_strict { NCREF_STRICT_OFF, NCREF_STRICT_ON, NCREF_STRICT_AUTO };

struct ncref_setting_help {
    const char *name;
    const char *default_text;
    const char *meaning;
};

/* All settings as of one moment. It never changes and lives as long as the process. Equal values
 * give the same pointer. */
struct ncref_settings {
    uint64_t numbers[NCREF_SETTING_COUNT];
    const char *texts[NCREF_SETTING_COUNT]; /* of those that are text; "" if unset */
    const char *working_folder;             /* for REMAP's relative paths; null without REMAP */
};

/* Reads the environment again. Each open and each command starts with this. */
int ncref_settings_refresh(struct ncref_error *err);

/* Serves ncref_set. A null value removes the override. */
int ncref_settings_override(const char *name, const char *value, struct ncref_error *err);

/* The settings as of this thread's last refresh or override, so that an open is not disturbed by
 * other threads. A thread that has made neither gets the latest. Whatever is needed after an open
 * comes from the pointer that its store keeps. */
const struct ncref_settings *ncref_settings_current(void);

/* The latest value of one of the process's settings, or any other from ncref_settings_current. */
uint64_t ncref_setting(enum ncref_setting setting);

const struct ncref_setting_help *ncref_setting_help(enum ncref_setting setting);

#endif
