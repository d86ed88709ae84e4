#include "open/scan_cache.h"

#include "base/parallel.h"
#include "io/location.h"
#include "io/secrets.h"
#include "model/fingerprint.h"
#include "model/grib_ids.h"
#include "plugins/grib/library.h"
#include "sources/hdf5/kept.h"
#include "sources/scan/wire.h"

#include <stdlib.h>
#include <string.h>

/* A claim lapses much sooner if its process makes no progress. */
#define MOST_WAIT_US 600000000

static void add_text(struct ncref_disk_hash *hash, const char *text)
{
    ncref_disk_hash_add(hash, text ? text : "", text ? strlen(text) + 1 : 0);
}

/* All that decides what a join makes of its sources, apart from `drop`. */
static void add_options(struct ncref_disk_hash *hash, const struct ncref_join_options *join)
{
    _Static_assert(sizeof *join <= 104, "a new option for joining must be added to this hash");
    const uint64_t numbers[] = {join->overlap, join->allow_gaps, join->settings->strict};
    ncref_disk_hash_add(hash, numbers, sizeof numbers);
    ncref_disk_hash_add(hash, &join->tolerance, sizeof join->tolerance);
    add_text(hash, join->settings->remap);
    add_text(hash, join->along);
    for (size_t i = 0; i < join->attr_count; i++)
        add_text(hash, join->attrs[i]);
}

/* Null unless a listing has told the version. */
static const struct ncref_identity *listed_version(const struct ncref_locations *sources,
                                                   size_t index)
{
    const struct ncref_identity *listed = ncref_map_get(&sources->listed, sources->items[index]);
    return listed && listed->etag[0] ? listed : NULL;
}

/* A local file is opened too, since only that makes NFS ask its server. */
static bool ask_version(const struct ncref_settings *settings, const char *location,
                        struct ncref_identity *version)
{
    struct ncref_error unused;
    struct ncref_request probe = {
        .location = location, .span = NCREF_SPAN_START, .length = 1, .flags = NCREF_PROBE};
    bool is_known = ncref_io_run(settings, &probe, 1, &unused) == NC_NOERR;
    ncref_block_reset(&probe.body);
    *version = probe.identity;
    return is_known;
}

static int find_version(void *context, size_t index, struct ncref_error *err)
{
    (void)err;
    const struct ncref_scan_cache *cache = context;
    const char *location = cache->sources->items[index];
    const struct ncref_identity *listed = listed_version(cache->sources, index);
    struct ncref_cached_file *file = &cache->files[index];
    if (listed)
        file->identity = *listed;
    bool is_known = listed || ask_version(cache->settings, location, &file->identity);
    file->entry.is_usable = is_known && ncref_disk_hash_add_location(&file->entry.key, location) &&
                            ncref_disk_hash_add_version(&file->entry.version, &file->identity);
    return NC_NOERR; /* the open of that source will say what is wrong */
}

/* A set names its targets, and no password or signature may reach the disk. */
static bool is_without_secrets(const char *location)
{
    char *bare = ncref_location_without_secrets(location);
    bool is_same = bare && strcmp(bare, location) == 0;
    free(bare);
    struct ncref_error unused;
    return is_same && ncref_location_check_query(location, NULL, &unused) == NC_NOERR;
}

int ncref_scan_cache_open(struct ncref_scan_cache *cache, const struct ncref_locations *sources,
                          const struct ncref_join_options *join, struct ncref_cache_entry *joined,
                          struct ncref_error *err)
{
    *joined = (struct ncref_cache_entry){0};
    *cache = (struct ncref_scan_cache){join->settings, sources,
                                       .files = calloc(sources->count, sizeof *cache->files)};
    if (cache->files == NULL)
        return NCREF_FAIL_MEMORY(err);
    if (!ncref_disk_open(&cache->disk, cache->settings, NCREF_DISK_SCANS))
        return NC_NOERR;

    add_text(&joined->key, NCREF_VERSION);
    (void)ncref_hdf5_hash_build(&joined->key);
    add_text(&joined->key, join->drop);
    bool asks_server = false;
    for (size_t i = 0; i < sources->count; i++) {
        cache->files[i].entry.key = joined->key;
        asks_server |= !ncref_location_is_local(sources->items[i]) && !listed_version(sources, i);
    }
    NCREF_TRY(ncref_parallel_for(sources->count, ncref_io_threads(asks_server), find_version, cache,
                                 err));

    add_options(&joined->key, join);
    joined->is_usable = true;
    for (size_t i = 0; i < sources->count; i++) {
        const struct ncref_cache_entry *file = &cache->files[i].entry;
        joined->is_usable &= file->is_usable && is_without_secrets(sources->items[i]);
        ncref_disk_hash_add(&joined->key, &file->key, sizeof file->key);
        ncref_disk_hash_add(&joined->version, &file->version, sizeof file->version);
    }
    return NC_NOERR;
}

void ncref_scan_cache_close(struct ncref_scan_cache *cache)
{
    ncref_disk_close(&cache->disk);
    free(cache->files);
}

/* ecCodes gives GRIB's names and units, so it is part of the version of what was made of GRIB. That
 * has a key of its own, so that a look for any other form need not load ecCodes. */
static struct ncref_disk_hash grib_key(const struct ncref_cache_entry *entry)
{
    struct ncref_disk_hash key = entry->key;
    add_text(&key, "GRIB");
    return key;
}

static struct ncref_disk_hash grib_version(const struct ncref_cache_entry *entry)
{
    char library[PATH_MAX];
    ncref_grib_describe_library(library, sizeof library);
    struct ncref_disk_hash version = entry->version;
    add_text(&version, library);
    return version;
}

static bool get_form(const struct ncref_scan_cache *cache, const struct ncref_cache_entry *entry,
                     bool is_grib, struct ncref_block *value)
{
    struct ncref_disk_hash key = is_grib ? grib_key(entry) : entry->key;
    struct ncref_disk_hash then;
    if (!ncref_disk_get(&cache->disk, &key, &then, value))
        return false;
    struct ncref_disk_hash now = is_grib ? grib_version(entry) : entry->version;
    if (ncref_disk_hashes_equal(&then, &now))
        return true;
    ncref_block_reset(value);
    return false;
}

bool ncref_scan_cache_get(const struct ncref_scan_cache *cache,
                          const struct ncref_cache_entry *entry, struct ncref_block *value)
{
    return entry->is_usable &&
           (get_form(cache, entry, false, value) || get_form(cache, entry, true, value));
}

void ncref_scan_cache_put(const struct ncref_scan_cache *cache,
                          const struct ncref_cache_entry *entry,
                          const struct ncref_dataset *dataset, const struct ncref_buf *bytes)
{
    if (!entry->is_usable)
        return;
    bool is_grib = ncref_dataset_is_grib(dataset);
    struct ncref_disk_hash key = is_grib ? grib_key(entry) : entry->key;
    struct ncref_disk_hash version = is_grib ? grib_version(entry) : entry->version;
    ncref_disk_put(&cache->disk, &key, &version, bytes->data, bytes->size);
}

/* Whoever has waited does not keep the claim. If the entry could not be kept, all the others would
 * then make it one after another. */
bool ncref_scan_cache_claim(const struct ncref_scan_cache *cache,
                            const struct ncref_cache_entry *entry, bool waits)
{
    if (!entry->is_usable)
        return true;
    uint64_t name = ncref_disk_claim_name(cache->settings, &entry->key);
    if (ncref_claim_try(name))
        return true;
    if (waits && ncref_claim_wait(name, MOST_WAIT_US))
        ncref_claim_release(name);
    return waits;
}

void ncref_scan_cache_release(const struct ncref_scan_cache *cache,
                              const struct ncref_cache_entry *entry)
{
    if (entry->is_usable)
        ncref_claim_release(ncref_disk_claim_name(cache->settings, &entry->key));
}

struct ncref_dataset *ncref_scan_cache_get_file(const struct ncref_scan_cache *cache, size_t index)
{
    struct ncref_dataset *dataset = NULL;
    struct ncref_block bytes = {0};
    struct ncref_error unused;
    if (ncref_scan_cache_get(cache, &cache->files[index].entry, &bytes))
        (void)ncref_wire_unpack(bytes.data, bytes.size, cache->sources->items[index],
                                cache->settings, &dataset, &unused);
    ncref_block_reset(&bytes);
    return dataset;
}

static bool is_line_of(const char *line, const struct ncref_identity *version)
{
    struct ncref_fingerprint fingerprint = {0};
    struct ncref_error unused;
    bool is_same = line != NULL &&
                   ncref_fingerprint_parse(line, &fingerprint, &unused) == NC_NOERR &&
                   ncref_fingerprint_matches(&fingerprint, version);
    ncref_fingerprint_reset(&fingerprint);
    return is_same;
}

/* The file may have been replaced since its version was found, and an ETag can come back. */
static bool is_scan_of(const struct ncref_cached_file *file, const struct ncref_dataset *dataset)
{
    return file->entry.is_usable && dataset->is_scanned &&
           is_line_of(ncref_map_get(&dataset->fingerprints, dataset->location), &file->identity);
}

static bool is_document_of(const struct ncref_scan_cache *cache, size_t index,
                           const struct ncref_dataset *dataset)
{
    bool is_same = dataset->document_version != NULL &&
                   strcmp(dataset->location, cache->sources->items[index]) == 0 &&
                   ncref_fingerprint_matches(
                       &(struct ncref_fingerprint){.identity = *dataset->document_version},
                       &cache->files[index].identity);
    for (size_t i = 0; is_same && i < dataset->fingerprints.count; i++)
        is_same = is_without_secrets(dataset->fingerprints.entries[i].key);
    return is_same;
}

void ncref_scan_cache_put_file(const struct ncref_scan_cache *cache, size_t index,
                               const struct ncref_dataset *dataset)
{
    const struct ncref_cached_file *file = &cache->files[index];
    struct ncref_buf bytes = {0};
    struct ncref_error unused;
    if (is_scan_of(file, dataset) && ncref_wire_pack(dataset, &bytes, &unused) == NC_NOERR)
        ncref_scan_cache_put(cache, &file->entry, dataset, &bytes);
    ncref_buf_reset(&bytes);
}

bool ncref_scan_cache_covers(const struct ncref_scan_cache *cache,
                             struct ncref_dataset *const *datasets)
{
    for (size_t i = 0; i < cache->sources->count; i++)
        if (!is_scan_of(&cache->files[i], datasets[i]) && !is_document_of(cache, i, datasets[i]))
            return false;
    return true;
}

struct rechecking {
    const struct ncref_dataset *joined;
    struct ncref_map sources;
};

static int recheck_target(void *context, size_t index, struct ncref_error *err)
{
    const struct rechecking *rechecking = context;
    const struct ncref_dataset *joined = rechecking->joined;
    const struct ncref_map_entry *line = &joined->fingerprints.entries[index];
    if (ncref_map_find(&rechecking->sources, line->key, strlen(line->key)))
        return NC_NOERR;
    char *location = NULL;
    struct ncref_identity version;
    NCREF_TRY(ncref_target_location(
        joined, &(struct ncref_ref){.kind = NCREF_REF_OBJECT, .target = line->key}, &location,
        err));
    bool is_same =
        ask_version(joined->settings, location, &version) && is_line_of(line->value, &version);
    free(location);
    return is_same ? NC_NOERR : NCREF_FAIL(err, NCREF_EFETCH, "a target has changed");
}

bool ncref_scan_cache_is_current(const struct ncref_scan_cache *cache,
                                 const struct ncref_dataset *joined)
{
    struct rechecking rechecking = {.joined = joined};
    struct ncref_error unused;
    bool asks_server = false;
    for (size_t i = 0; i < cache->sources->count; i++) {
        const char *location = cache->sources->items[i];
        (void)ncref_map_add(&rechecking.sources, location, strlen(location));
    }
    for (size_t i = 0; i < joined->fingerprints.count; i++) {
        const char *target = joined->fingerprints.entries[i].key;
        asks_server |= !ncref_map_find(&rechecking.sources, target, strlen(target)) &&
                       !ncref_location_is_local(target);
    }
    int status = ncref_parallel_for(joined->fingerprints.count, ncref_io_threads(asks_server),
                                    recheck_target, &rechecking, &unused);
    ncref_map_reset(&rechecking.sources, NULL);
    return status == NC_NOERR;
}
