/* The settings of one open data set or one command. The top of the library captures them
 * (settings/capture.h), and every layer below gets them as an argument. */
#ifndef NCREF_BASE_SETTINGS_H
#define NCREF_BASE_SETTINGS_H

#include "base/error.h"

#include <stdint.h>

enum ncref_readahead { NCREF_READAHEAD_OFF, NCREF_READAHEAD_FILE, NCREF_READAHEAD_ALL };
enum ncref_strict { NCREF_STRICT_OFF, NCREF_STRICT_ON, NCREF_STRICT_AUTO };

/* It never changes and lives as long as the process, so it may be kept without a copy. Equal values
 * give the same pointer. A text that is not set is "". */
struct ncref_settings {
    uint64_t cache_default_bytes;
    uint64_t cache_cap_bytes;
    uint64_t cache_disk_bytes;
    uint64_t retry_seconds;
    enum ncref_readahead readahead;
    enum ncref_strict strict;
    uint64_t skips_conditions; /* as wide as the rest, since padding would spoil comparisons */
    const char *cache_dir;     /* an absolute path, or null for no disk cache */
    const char *remap;
    const char *working_folder; /* for the relative paths in `remap`; null without that */
    const char *earthdata_hosts;
    const char *instance_buckets;
    const char *record_dim;
    const char *write_codec; /* these two may also be null */
    const char *write_shards;
    /* No setting, but as much a part of every request: the link at a URL that chose what is being
     * read, as messages show it, or null. */
    const char *remote_link;
};

/* Gives the lasting settings with these values, which are usually a changed copy of others. It
 * copies the texts, and notes the working folder if `remap` comes without one. */
int ncref_settings_keep(struct ncref_settings values, const struct ncref_settings **settings,
                        struct ncref_error *err);

#endif
