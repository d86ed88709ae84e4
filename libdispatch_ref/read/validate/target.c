#include "read/validate/target.h"

#include "io/location.h"
#include "model/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* About 5 MB. A store can have far more objects than a reader could remember. */
#define MOST_REMEMBERED_OBJECTS 16384

/* A folder whose targets are checked through the fingerprints of a few of them. */
struct sampled_folder {
    const char *names[NCREF_MOST_SAMPLES];
    size_t count;
    bool has_samples;
    struct ncref_samples samples; /* those, and then the ones of the folders above */
};

static void free_target(void *value)
{
    struct ncref_target *target = value;
    ncref_guard_free(target->guard);
    free(target->condition);
    free(target->location);
    free(target);
}

static int new_target(const struct ncref_validator *validator, const struct ncref_ref *ref,
                      struct ncref_target **target, struct ncref_error *err)
{
    char *location;
    NCREF_TRY(ncref_target_location(validator->dataset, ref, &location, err));
    *target = calloc(1, sizeof **target);
    if (!*target) {
        free(location);
        return NCREF_FAIL_MEMORY(err);
    }
    (*target)->location = location;
    if (!ref->is_key)
        (*target)->fingerprint = ncref_map_get(&validator->dataset->fingerprints, ref->target);
    (*target)->number = validator->targets[0].count + validator->targets[1].count;
    (*target)->is_local = ncref_location_is_local(location);
    const struct ncref_dataset *dataset = validator->dataset;
    const struct ncref_identity *version =
        dataset->loaded_version ? dataset->loaded_version(dataset, ref->target) : dataset->version;
    if (version)
        (*target)->pin = (struct ncref_pin){true, *version};
    else if (!(*target)->fingerprint)
        (*target)->least_size = ref->least_size;
    return NC_NOERR;
}

/* The size of the start of a name that is its folder's, which is 0 for a name without one. */
static size_t folder_size(const char *name, size_t size)
{
    const char *slash = memrchr(name, '/', size);
    return slash ? (size_t)(slash - name) : 0;
}

static int list_sampled_folders(struct ncref_validator *validator, struct ncref_error *err)
{
    const struct ncref_map *lines = &validator->dataset->fingerprints;
    ncref_map_reset(&validator->sampled_folders, free);
    for (size_t i = 0; i < lines->count; i++) {
        const char *name = lines->entries[i].key;
        size_t size = lines->entries[i].key_size;
        unsigned depth = ncref_fingerprint_folder_depth(lines->entries[i].value);
        if (depth == 0)
            continue;
        for (; depth > 0 && size > 0; depth--)
            size = folder_size(name, size);
        struct sampled_folder *folder =
            ncref_map_obtain(&validator->sampled_folders, name, size, sizeof *folder);
        if (!folder)
            return NCREF_FAIL_MEMORY(err);
        if (folder->count < NCREF_MOST_SAMPLES)
            folder->names[folder->count++] = name;
    }
    validator->has_sampled_folders = true;
    return NC_NOERR;
}

static int find_or_add(struct ncref_validator *validator, const char *name,
                       const struct ncref_ref *ref, bool must_be_pinned,
                       struct ncref_target **target, struct ncref_error *err)
{
    struct ncref_map *known = &validator->targets[ref->is_key];
    *target = ncref_map_get(known, name);
    if (*target)
        return NC_NOERR;
    NCREF_TRY(new_target(validator, ref, target, err));
    (*target)->is_transient =
        ref->is_key && !must_be_pinned && known->count >= MOST_REMEMBERED_OBJECTS;
    if ((*target)->is_transient)
        return NC_NOERR;
    const char *line = (*target)->fingerprint;
    int status = ncref_condition_add(&(*target)->condition, ref, err);
    if (status == NC_NOERR && line)
        status = ncref_guard_new(validator, line, (*target)->location, &(*target)->pin,
                                 &(*target)->guard, err);
    struct ncref_map_entry *entry =
        status == NC_NOERR ? ncref_map_add(known, name, strlen(name)) : NULL;
    if (!entry) {
        free_target(*target);
        return status != NC_NOERR ? status : NCREF_FAIL_MEMORY(err);
    }
    entry->value = *target;
    return NC_NOERR;
}

/* Goes up from the start of `name` that has *size bytes to the next such folder, or gives null. */
static struct sampled_folder *next_folder(const struct ncref_validator *validator, const char *name,
                                          size_t *size)
{
    while (*size > 0) {
        *size = folder_size(name, *size);
        const struct ncref_map_entry *entry =
            ncref_map_find(&validator->sampled_folders, name, *size);
        if (entry)
            return entry->value;
    }
    return NULL;
}

static int find_samples(struct ncref_validator *validator, const char *name,
                        struct ncref_target *target, struct ncref_error *err)
{
    size_t size = strlen(name);
    struct sampled_folder *nearest = next_folder(validator, name, &size);
    if (!nearest)
        return NC_NOERR;
    struct ncref_samples found = {0};
    for (const struct sampled_folder *folder = nearest->has_samples ? NULL : nearest; folder;
         folder = next_folder(validator, name, &size)) {
        for (size_t i = 0; i < folder->count && found.count < NCREF_MOST_SAMPLES; i++) {
            struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = folder->names[i]};
            NCREF_TRY(
                find_or_add(validator, ref.target, &ref, true, &found.items[found.count++], err));
        }
    }
    if (!nearest->has_samples)
        nearest->samples = found;
    nearest->has_samples = true;
    target->samples = &nearest->samples;
    return NC_NOERR;
}

/* Some chunks of a file may hold and others not, so each condition makes a target of its own. */
static int find_with_condition(struct ncref_validator *validator, const struct ncref_ref *ref,
                               struct ncref_target **target, struct ncref_error *err)
{
    const char *etag = ref->etag ? ref->etag : "";
    char *name =
        ncref_format("\n%" PRIu32 " %zu %s%s", ref->latest_time, strlen(etag), etag, ref->target);
    int status =
        name ? find_or_add(validator, name, ref, true, target, err) : NCREF_FAIL_MEMORY(err);
    free(name);
    return status;
}

int ncref_target_find(struct ncref_validator *validator, const struct ncref_ref *ref,
                      bool must_be_pinned, struct ncref_target **target, struct ncref_error *err)
{
    if (!ref->is_key && !validator->has_sampled_folders)
        NCREF_TRY(list_sampled_folders(validator, err));
    NCREF_TRY(ncref_ref_has_condition(ref)
                  ? find_with_condition(validator, ref, target, err)
                  : find_or_add(validator, ref->target, ref, must_be_pinned, target, err));
    return ref->is_key || validator->sampled_folders.count == 0 || (*target)->samples
               ? NC_NOERR
               : find_samples(validator, ref->target, *target, err);
}

void ncref_target_release(struct ncref_target *target)
{
    if (target->is_transient)
        free_target(target);
}

void ncref_validator_reset(struct ncref_validator *validator)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(validator->targets); i++)
        ncref_map_reset(&validator->targets[i], free_target);
    ncref_map_reset(&validator->sampled_folders, free);
    ncref_map_reset(&validator->watches, free);
}
