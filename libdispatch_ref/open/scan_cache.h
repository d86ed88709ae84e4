/* What the disk cache keeps of a list of sources: the scan of each plain file, and the set that
 * joins them. An entry counts only for the version of each file that is there now. */
#ifndef NCREF_OPEN_SCAN_CACHE_H
#define NCREF_OPEN_SCAN_CACHE_H

#include "io/disk/disk.h"
#include "join/inputs/options.h"
#include "open/patterns.h"

struct ncref_cache_entry {
    bool is_usable; /* false without a cache, or if a change might not show in the version */
    struct ncref_disk_hash key;
    struct ncref_disk_hash version;
};

struct ncref_cached_file {
    struct ncref_identity identity; /* from before the scan */
    struct ncref_cache_entry entry;
};

/* Threads may share it. */
struct ncref_scan_cache {
    const struct ncref_settings *settings;
    const struct ncref_locations *sources;
    struct ncref_disk disk;
    struct ncref_cached_file *files; /* one for each source */
};

/* Finds the version of each source, which takes a round trip if no listing has told it. Gives the
 * entry for their join. Close the cache also after a failure. */
int ncref_scan_cache_open(struct ncref_scan_cache *cache, const struct ncref_locations *sources,
                          const struct ncref_join_options *join, struct ncref_cache_entry *joined,
                          struct ncref_error *err);
void ncref_scan_cache_close(struct ncref_scan_cache *cache);

bool ncref_scan_cache_get(const struct ncref_scan_cache *cache,
                          const struct ncref_cache_entry *entry, struct ncref_block *value);
/* The bytes are a form of the data set. */
void ncref_scan_cache_put(const struct ncref_scan_cache *cache,
                          const struct ncref_cache_entry *entry,
                          const struct ncref_dataset *dataset, const struct ncref_buf *bytes);

/* Asks for the turn to make an entry. If another process has it, this returns false, or with
 * `waits` lets that one finish. After true, look for the entry, make it if need be, and release it.
 */
bool ncref_scan_cache_claim(const struct ncref_scan_cache *cache,
                            const struct ncref_cache_entry *entry, bool waits);
void ncref_scan_cache_release(const struct ncref_scan_cache *cache,
                              const struct ncref_cache_entry *entry);

/* The scan of the source with that index, or null. */
struct ncref_dataset *ncref_scan_cache_get_file(const struct ncref_scan_cache *cache, size_t index);
/* Keeps the data set if it is a scan of the version that was found. */
void ncref_scan_cache_put_file(const struct ncref_scan_cache *cache, size_t index,
                               const struct ncref_dataset *dataset);
/* Whether each source's data set is such a scan or a document of that version, so that their join
 * may be kept. */
bool ncref_scan_cache_covers(const struct ncref_scan_cache *cache,
                             struct ncref_dataset *const *datasets);
/* Whether a kept join's targets that are no sources, such as granules, are still the same. That
 * takes a request for each. */
bool ncref_scan_cache_is_current(const struct ncref_scan_cache *cache,
                                 const struct ncref_dataset *joined);

#endif
