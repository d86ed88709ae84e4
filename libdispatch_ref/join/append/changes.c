/* Which of the set's files and stores the scanned sources replace. */
#include "join/append/state.h"

#include "io/location.h"
#include "io/url.h"
#include "join/provenance/overlaps.h"
#include "model/fingerprint.h"

#include <stdlib.h>
#include <string.h>

/* `source` has the known file's new version. */
static int note_change(struct ncref_changes *changes, const struct ncref_map_entry *known,
                       const struct ncref_join_source *source, struct ncref_error *err)
{
    changes->is_changed[source - changes->sources] = true;
    NCREF_TRY(ncref_map_put(&changes->locations, known->key, source, err));
    return ncref_map_put(&changes->ids, ncref_file_id_of(known->value).text, source, err);
}

/* A source replaces all that the set has from any of its targets. */
static int find_changed_files(const struct ncref_append *append,
                              const struct ncref_join_source *source, struct ncref_changes *changes,
                              struct ncref_error *err)
{
    struct ncref_map lines = {0};
    int status = ncref_dataset_fingerprints_by_location(source->dataset, &lines, err);
    for (size_t i = 0; i < lines.count && status == NC_NOERR; i++) {
        const struct ncref_map_entry *known;
        status = ncref_append_find_known(append, lines.entries[i].key, &known, err);
        if (known)
            status = note_change(changes, known, source, err);
    }
    ncref_map_reset(&lines, NULL);
    return status;
}

/* Of a map by the ids of stores, the entry for the innermost that a target lies in, or null. */
static const struct ncref_map_entry *find_store(const struct ncref_map *stores, const char *target)
{
    struct ncref_slice path = ncref_url_split(target).path;
    const struct ncref_map_entry *store = NULL;
    while (!store && stores->count > 0 && path.size > 0) {
        struct ncref_file_id id = ncref_folder_id(target, &path);
        store = ncref_map_find(stores, id.text, strlen(id.text));
    }
    return store;
}

static int add_store(struct ncref_map *stores, const char *id,
                     const struct ncref_join_source *source, struct ncref_error *err)
{
    return ncref_id_is_store(id) ? ncref_map_put(stores, id, source, err) : NC_NOERR;
}

/* Maps the ids of the stores that a source is, or was made from, to it. */
static int list_stores(const struct ncref_join_source *source, struct ncref_map *stores,
                       struct ncref_error *err)
{
    const struct ncref_dataset *dataset = source->dataset;
    if (dataset->is_store)
        return add_store(stores, ncref_source_id(dataset).text, source, err);
    const struct ncref_item *list;
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, dataset->join.origins)
        NCREF_TRY(add_store(stores, item->text, source, err));
    NCREF_JSON_EACH (list, dataset->join.steps)
        NCREF_JSON_EACH (item, list)
            NCREF_TRY(add_store(stores, ncref_json_text(item->first), source, err));
    return NC_NOERR;
}

/* Adds the id that a store would have where --remap has put its targets. */
static int list_remapped(const struct ncref_append *append, const struct ncref_join_source *store,
                         struct ncref_map *stores, struct ncref_error *err)
{
    char *inside = NULL;
    char *named = NULL;
    NCREF_TRY(ncref_location_join(store->dataset->location, "member", &inside, err));
    int status = ncref_append_name_in_set(append, inside, &named, err);
    if (status == NC_NOERR) {
        struct ncref_slice path = ncref_url_split(named).path;
        status = add_store(stores, ncref_folder_id(named, &path).text, store, err);
    }
    free(named);
    free(inside);
    return status;
}

/* A store replaces all that the set has recorded for it, and all that it has from its folder. */
static int find_changes(const struct ncref_append *append, struct ncref_changes *changes,
                        struct ncref_map *stores, struct ncref_error *err)
{
    const struct ncref_join_source *all = changes->sources;
    for (size_t i = 1; i < changes->count; i++) {
        NCREF_TRY(list_stores(&all[i], stores, err));
        NCREF_TRY(all[i].dataset->is_store ? list_remapped(append, &all[i], stores, err)
                                           : find_changed_files(append, &all[i], changes, err));
    }
    for (size_t i = 0; i < append->lines.count; i++) {
        const struct ncref_map_entry *store = find_store(stores, append->lines.entries[i].key);
        if (store)
            NCREF_TRY(note_change(changes, &append->lines.entries[i], store->value, err));
    }
    for (size_t i = 1; i < changes->count; i++) {
        struct ncref_file_id id = ncref_source_id(all[i].dataset);
        changes->unrecorded_count += changes->is_changed[i] && ncref_id_is_store(id.text) &&
                                     !ncref_map_get(&changes->stores, id.text);
    }
    for (size_t i = 0; i < stores->count; i++) {
        const struct ncref_map_entry *store = &stores->entries[i];
        const struct ncref_join_source *source = store->value;
        NCREF_TRY(ncref_map_put(&changes->ids, store->key, source, err));
        changes->is_changed[source - all] |= ncref_map_get(&changes->stores, store->key) != NULL;
    }
    return NC_NOERR;
}

bool ncref_changes_keep_stores(const struct ncref_changes *changes)
{
    size_t count = 0;
    for (size_t i = 0; i < changes->stores.count; i++)
        count += !ncref_map_get(&changes->ids, changes->stores.entries[i].key);
    return count > changes->unrecorded_count;
}

bool ncref_changes_keep_files(const struct ncref_changes *changes)
{
    const struct ncref_map *lines = &changes->sources->dataset->fingerprints;
    for (size_t i = 0; i < lines->count && !changes->has_only_stores; i++)
        if (!ncref_map_get(&changes->ids, ncref_file_id_of(lines->entries[i].value).text))
            return true;
    return ncref_changes_keep_stores(changes);
}

/* A store is gone if all its targets are. */
static int note_pruned_stores(const struct ncref_append *append, struct ncref_changes *changes,
                              struct ncref_error *err)
{
    struct ncref_map gone = {0}; /* the ids of stores, to null if a target is left */
    int status = NC_NOERR;
    for (size_t i = 0; i < append->lines.count && status == NC_NOERR; i++) {
        const char *target = append->lines.entries[i].key;
        const struct ncref_map_entry *store = find_store(&changes->stores, target);
        if (store && !ncref_map_get(&append->gone, target))
            status = ncref_map_put(&gone, store->key, NULL, err);
        else if (store && !ncref_map_find(&gone, store->key, store->key_size))
            status = ncref_map_put(&gone, store->key, changes->sources, err);
    }
    for (size_t i = 0; i < gone.count && status == NC_NOERR; i++)
        if (gone.entries[i].value)
            status = ncref_map_put(&changes->ids, gone.entries[i].key, changes->sources, err);
    ncref_map_reset(&gone, NULL);
    return status;
}

/* A file that is gone has the set itself in place of a new version. The set cannot ask for a hidden
 * file, so it forgets those that are not named. */
static int note_pruned(const struct ncref_append *append, struct ncref_changes *changes,
                       struct ncref_error *err)
{
    struct ncref_map named = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < append->file_count && status == NC_NOERR; i++)
        if (append->files[i].line)
            status = ncref_map_put(&named, append->files[i].line, append, err);
    const struct ncref_item *hidden;
    NCREF_JSON_EACH (hidden, ncref_overlaps_hidden(append->set))
        if (status == NC_NOERR && hidden->text && !ncref_map_get(&named, hidden->text))
            status = ncref_map_put(&changes->ids, ncref_file_id_of(hidden->text).text,
                                   changes->sources, err);
    ncref_map_reset(&named, NULL);
    for (size_t i = 0; i < append->gone.count && status == NC_NOERR; i++)
        status = note_change(changes, &append->gone.entries[i], changes->sources, err);
    changes->has_pruned = append->gone.count > 0;
    if (status == NC_NOERR && changes->has_pruned)
        status = note_pruned_stores(append, changes, err);
    return status;
}

int ncref_append_list_changes(struct ncref_append *append, struct ncref_changes *changes,
                              struct ncref_error *err)
{
    changes->sources = calloc(append->file_count + 1, sizeof *changes->sources);
    changes->is_changed = calloc(append->file_count + 1, sizeof(bool));
    changes->is_rescanned = calloc(append->file_count + 1, sizeof(bool));
    if (!changes->sources || !changes->is_changed || !changes->is_rescanned)
        return NCREF_FAIL_MEMORY(err);
    changes->sources[changes->count++] = (struct ncref_join_source){append->how.path, append->set};
    bool has_moved = append->gone.count > 0;
    for (size_t i = 0; i < append->file_count; i++) {
        const struct ncref_named_file *file = &append->files[i];
        if (!file->source.dataset || file->is_in_set)
            continue;
        has_moved |= file->state < NCREF_FILE_TOUCHED;
        changes->is_rescanned[changes->count] = file->state == NCREF_FILE_SAME;
        changes->sources[changes->count++] = file->source;
    }
    changes->settles_afresh = has_moved && append->how.join->overlap != NCREF_OVERLAP_REFUSE;
    changes->keeps_spelling = ncref_append_keeps_spelling(append);
    NCREF_TRY(list_stores(changes->sources, &changes->stores, err));
    if (append->how.prunes)
        NCREF_TRY(note_pruned(append, changes, err));
    struct ncref_map stores = {0}; /* of the other sources */
    int status = find_changes(append, changes, &stores, err);
    ncref_map_reset(&stores, NULL);
    return status;
}

bool ncref_changes_disturb(const struct ncref_changes *changes, struct ncref_key_span span)
{
    for (size_t i = 0; i < changes->disturbed_count; i++)
        if (span.low <= changes->disturbed[i].high && changes->disturbed[i].low <= span.high)
            return true;
    return false;
}

void ncref_changes_reset(struct ncref_changes *changes)
{
    for (size_t i = 0; i < changes->var_count; i++)
        free(changes->states[i]);
    free(changes->states);
    free(changes->origins);
    free(changes->is_changed);
    free(changes->sources);
    ncref_map_reset(&changes->locations, NULL);
    ncref_map_reset(&changes->ids, NULL);
    ncref_map_reset(&changes->stores, NULL);
    ncref_map_reset(&changes->due, NULL);
    free(changes->is_rescanned);
    free(changes->disturbed);
    *changes = (struct ncref_changes){0};
}
