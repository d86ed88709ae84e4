/* Which of the named files are new, which have changed, and which of the set's are gone. */
#include "join/append/state.h"

#include "io/disk/disk.h"
#include "io/location.h"
#include "io/url.h"
#include "join/provenance/overlaps.h"
#include "model/fingerprint.h"

#include <stdlib.h>
#include <string.h>

/* The set may have been told to call what was scanned at `location` something else. */
static int name_as_set_does(const struct ncref_append *append, const char *location, char **named,
                            struct ncref_error *err)
{
    if (ncref_map_get(&append->lines, location)) /* a rule that is new has yet to rename it */
        return (*named = strdup(location)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    char *target = ncref_set_target(append->how.path, append->how.set, location);
    const char *from = target && ncref_location_is_local(target)
                           ? ncref_set_join_location(append->how.path)
                           : append->how.path;
    int status =
        target ? ncref_location_from_target(append->how.join->settings, from, target, named, err)
               : NCREF_FAIL_MEMORY(err);
    free(target);
    return status;
}

/* The set's entry for a file that was scanned at `location`, or null. */
static int find_known(const struct ncref_append *append, const char *location,
                      const struct ncref_map_entry **known, struct ncref_error *err)
{
    char *named = NULL;
    int status = name_as_set_does(append, location, &named, err);
    *known = status == NC_NOERR ? ncref_map_find(&append->lines, named, strlen(named)) : NULL;
    free(named);
    return status;
}

int ncref_append_check_remap(const struct ncref_append *append, const char *location,
                             struct ncref_error *err)
{
    bool has_urls = false;
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, append->set->join.options)
        has_urls |= ncref_set_remembered_rule(pair) && !append->how.set->relative;
    for (size_t i = 0; has_urls && i < append->lines.count; i++)
        has_urls = !ncref_location_is_local(append->lines.entries[i].key);
    if (!has_urls)
        return NC_NOERR;
    char *named = NULL;
    NCREF_TRY(name_as_set_does(append, location, &named, err));
    bool is_local = ncref_location_is_local(named);
    free(named);
    if (!is_local)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "the --remap that %s remembers does not cover %s: add a rule for its folder",
                      append->how.path, location);
}

/* Gives the file its line, and lists it in `named` under the location that the set has for it. */
static int look_up(struct ncref_append *append, struct ncref_named_file *file,
                   struct ncref_map *named, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(name_as_set_does(append, file->location, &location, err));
    file->line = ncref_map_get(&append->lines, location);
    int status = ncref_map_put(named, location, file, err);
    if (status == NC_NOERR && !file->line &&
        ((file->line = ncref_overlaps_hidden_line(append->set, file->location)) ||
         (file->line = ncref_overlaps_hidden_line(append->set, location))))
        status = ncref_map_put(&append->lines, location, file->line, err);
    free(location);
    return status;
}

/* One byte of each named file that the set knows, and with --prune of its other targets too. */
struct asking {
    const struct ncref_append *append;
    struct ncref_map named; /* the set's location of each named file, to the file */
    struct ncref_request *requests;
    size_t *numbers; /* for each of them, its place among the append's `lines` */
    size_t count;
    struct ncref_disk disk;
};

/* A local file can be rewritten and keep its size and time, so it gets the check that a read would
 * make. No program can set back the time of its last change of status, though. The disk cache notes
 * that of a file which has passed, and so spares the next append the reading. */
static bool passes_check(const struct ncref_disk *disk, const char *line,
                         const struct ncref_fingerprint *fingerprint,
                         const struct ncref_request *reply)
{
    struct ncref_disk_hash key = {0};
    struct ncref_disk_hash version = {0};
    struct ncref_block nothing = {0};
    ncref_disk_hash_add(&key, line, strlen(line));
    bool is_settled = ncref_disk_hash_add_location(&key, reply->location) &&
                      ncref_disk_hash_add_version(&key, &reply->identity);
    bool has_passed = is_settled && ncref_disk_get(disk, &key, &version, &nothing);
    ncref_block_reset(&nothing);
    if (has_passed)
        return true;
    struct ncref_error difference;
    if (ncref_fingerprint_check(fingerprint, NCREF_CHECK_REQUESTS, false, reply, &difference) !=
        NC_NOERR)
        return false;
    if (is_settled)
        ncref_disk_put(disk, &key, &version, "", 1);
    return true;
}

static int find_state(void *context, size_t number, struct ncref_error *err)
{
    const struct asking *asking = context;
    const struct ncref_append *append = asking->append;
    const struct ncref_request *reply = &asking->requests[number];
    struct ncref_named_file *file =
        ncref_map_get(&asking->named, append->lines.entries[asking->numbers[number]].key);
    if (!file)
        return NC_NOERR;
    file->state = reply->outcome == NCREF_GOT_ABSENT ? NCREF_FILE_GONE : NCREF_FILE_CHANGED;
    if (file->state == NCREF_FILE_GONE || !*file->line ||
        ncref_overlaps_is_due(append->set, ncref_file_id_of(file->line).text))
        return NC_NOERR;
    struct ncref_fingerprint fingerprint = {0};
    struct ncref_error difference;
    int status = ncref_fingerprint_parse(file->line, &fingerprint, err);
    if (status == NC_NOERR && ncref_fingerprint_matches(&fingerprint, &reply->identity)) {
        if (!ncref_location_is_local(reply->location) ||
            passes_check(&asking->disk, file->line, &fingerprint, reply))
            file->state = NCREF_FILE_SAME;
    } else if (status == NC_NOERR && append->how.join->overlap != NCREF_OVERLAP_REFUSE) {
        /* Only --overlap treats a touched file otherwise than a changed one. */
        if (ncref_fingerprint_check(&fingerprint, NCREF_CHECK_REQUESTS, true, reply, &difference) ==
            NC_NOERR)
            file->state = NCREF_FILE_TOUCHED;
    }
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

/* Only a definite "no such file" counts as gone. */
static int ask_known(struct ncref_append *append, struct asking *asking, struct ncref_error *err)
{
    for (size_t i = 0; i < append->file_count; i++)
        NCREF_TRY(look_up(append, &append->files[i], &asking->named, err));
    const struct ncref_map *lines = &append->lines;
    asking->requests = calloc(lines->count + 1, sizeof *asking->requests);
    asking->numbers = calloc(lines->count + 1, sizeof *asking->numbers);
    if (!asking->requests || !asking->numbers)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < lines->count; i++) {
        const struct ncref_named_file *file = ncref_map_get(&asking->named, lines->entries[i].key);
        if (!file && !append->how.prunes)
            continue;
        asking->numbers[asking->count] = i;
        asking->requests[asking->count++] =
            (struct ncref_request){.location = file ? file->location : lines->entries[i].key,
                                   .span = NCREF_SPAN_START,
                                   .length = 1,
                                   .flags = (append->how.prunes ? NCREF_MAY_BE_ABSENT : 0) |
                                            (file ? 0 : NCREF_ANY_CODING)};
    }
    NCREF_TRY(ncref_io_run(append->how.join->settings, asking->requests, asking->count, err));
    bool are_remote = false;
    const struct ncref_request *reply = asking->requests;
    for (size_t i = 0; i < asking->count; i++, reply++) {
        const struct ncref_map_entry *known = &lines->entries[asking->numbers[i]];
        bool is_gone = reply->outcome == NCREF_GOT_ABSENT;
        are_remote |= !ncref_location_is_local(reply->location);
        append->covered_count += is_gone || ncref_map_get(&asking->named, known->key);
        if (is_gone)
            NCREF_TRY(ncref_map_put(&append->gone, known->key, known->value, err));
    }
    return ncref_parallel_for(asking->count, ncref_io_threads(are_remote), find_state, asking, err);
}

static int find_states(struct ncref_append *append, struct ncref_error *err)
{
    struct asking asking = {.append = append};
    (void)ncref_disk_open(&asking.disk, append->how.join->settings, NCREF_DISK_SCANS);
    int status = ask_known(append, &asking, err);
    ncref_disk_close(&asking.disk);
    for (size_t i = 0; i < asking.count; i++)
        ncref_block_reset(&asking.requests[i].body);
    free(asking.requests);
    free(asking.numbers);
    ncref_map_reset(&asking.named, NULL);
    return status;
}

int ncref_append_select(struct ncref_append *append, const char *const *locations, size_t count,
                        bool *is_wanted, struct ncref_error *err)
{
    append->files = calloc(count + 1, sizeof *append->files);
    if (!append->files)
        return NCREF_FAIL_MEMORY(err);
    for (; append->file_count < count; append->file_count++)
        if (!(append->files[append->file_count].location = strdup(locations[append->file_count])))
            return NCREF_FAIL_MEMORY(err);
    if (append->set && append->how.prunes)
        NCREF_TRY(ncref_append_list_targets(append, err));
    if (append->set)
        NCREF_TRY(find_states(append, err));
    for (size_t i = 0; i < count; i++)
        is_wanted[i] = append->files[i].state < NCREF_FILE_SAME;
    return NC_NOERR;
}

/* Nothing short of a scan tells whether a Zarr store has changed. */
int ncref_append_has_source(const struct ncref_append *append, const struct ncref_dataset *source,
                            bool *is_there, struct ncref_error *err)
{
    struct ncref_map lines = {0};
    int status = ncref_dataset_fingerprints_by_location(source, &lines, err);
    *is_there = lines.count > 0 && !source->holds_chunks;
    for (size_t i = 0; i < lines.count && *is_there && status == NC_NOERR; i++) {
        const struct ncref_map_entry *known;
        status = find_known(append, lines.entries[i].key, &known, err);
        *is_there = known && strcmp(ncref_fingerprint_of_scan(known->value),
                                    ncref_fingerprint_of_scan(lines.entries[i].value)) == 0;
    }
    ncref_map_reset(&lines, NULL);
    return status;
}

/* A set with such a target is served or moved with its files, which absolute paths would end. */
static bool is_relative(const struct ncref_append *append, const char *target, const char *location)
{
    return ncref_location_is_local(location) == ncref_location_is_local(append->how.path) &&
           target[0] != '/' && ncref_url_split(target).scheme == NCREF_SCHEME_NONE;
}

struct listing {
    struct ncref_append *append;
    struct ncref_map seen; /* targets as the set writes them */
};

/* Another tool's set has files that only its references name. They get an empty line, which no file
 * matches. */
static int list_target(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)chunk;
    struct listing *listing = context;
    struct ncref_append *append = listing->append;
    if (ref->kind == NCREF_REF_INLINE || ncref_map_get(&listing->seen, ref->target))
        return NC_NOERR;
    char *location = NULL;
    NCREF_TRY(ncref_map_put(&listing->seen, ref->target, listing, err));
    NCREF_TRY(ncref_target_location(append->set, ref, &location, err));
    append->how.set->relative |= is_relative(append, ref->target, location);
    int status = ncref_map_get(&append->lines, location)
                     ? NC_NOERR
                     : ncref_map_put(&append->lines, location, "", err);
    free(location);
    return status;
}

/* The fingerprints stand in for the pages that are counted. */
int ncref_append_list_targets(struct ncref_append *append, struct ncref_error *err)
{
    const struct ncref_dataset *set = append->set;
    struct listing listing = {.append = append};
    size_t skipped = 0;
    int status = NC_NOERR;
    for (size_t i = 0; i < set->index_count && status == NC_NOERR; i++) {
        size_t counted = set->fingerprints.count > 0 ? set->indexes[i]->counted_count : 0;
        status = ncref_index_each_ref_after(set->indexes[i], counted, list_target, &listing, err);
        skipped += counted;
    }
    for (size_t i = 0; skipped > 0 && i < set->fingerprints.count && status == NC_NOERR; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT,
                                .target = set->fingerprints.entries[i].key};
        status = list_target(&listing, 0, &ref, err);
    }
    ncref_map_reset(&listing.seen, NULL);
    return status;
}

/* Whether the new set will write each target that has a fingerprint as the old one does. */
static bool keeps_spelling(const struct ncref_append *append)
{
    const struct ncref_map *own = &append->set->fingerprints;
    bool is_same = own->count > 0;
    for (size_t i = 0; i < own->count && is_same; i++) {
        struct ncref_error ignored;
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = own->entries[i].key};
        char *location = NULL;
        char *target = ncref_target_location(append->set, &ref, &location, &ignored) == NC_NOERR
                           ? ncref_set_target(append->how.path, append->how.set, location)
                           : NULL;
        is_same = target && strcmp(target, ref.target) == 0;
        free(target);
        free(location);
    }
    return is_same;
}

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
        status = find_known(append, lines.entries[i].key, &known, err);
        if (known)
            status = note_change(changes, known, source, err);
    }
    ncref_map_reset(&lines, NULL);
    return status;
}

/* Lists the folder of a Zarr store, with its last slash, as the set names it. */
static int list_folder(const struct ncref_append *append, const struct ncref_join_source *store,
                       struct ncref_map *folders, struct ncref_error *err)
{
    char *inside = NULL;
    char *named = NULL;
    NCREF_TRY(ncref_location_join(store->dataset->location, "member", &inside, err));
    int status = name_as_set_does(append, inside, &named, err);
    if (status == NC_NOERR) {
        named[strcspn(named, ncref_location_is_local(named) ? "" : "?")] = '\0';
        char *slash = strrchr(named, '/');
        *(slash ? slash + 1 : named) = '\0';
        status = ncref_map_put(folders, named, store, err);
    }
    free(named);
    free(inside);
    return status;
}

/* The value of the innermost folder that holds a target, or null. */
static void *find_folder(const struct ncref_map *folders, const struct ncref_map_entry *target)
{
    const char *key = target->key;
    for (const char *slash = key + target->key_size;
         (slash = memrchr(key, '/', (size_t)(slash - key)));) {
        const struct ncref_map_entry *folder =
            ncref_map_find(folders, key, (size_t)(slash - key) + 1);
        if (folder)
            return folder->value;
    }
    return NULL;
}

/* A Zarr store replaces all that the set has from its folder. */
static int find_changes(const struct ncref_append *append, struct ncref_changes *changes,
                        struct ncref_error *err)
{
    const struct ncref_join_source *all = changes->sources;
    struct ncref_map folders = {0};
    int status = NC_NOERR;
    for (size_t i = 1; i < changes->count && status == NC_NOERR; i++)
        status = all[i].dataset->holds_chunks ? list_folder(append, &all[i], &folders, err)
                                              : find_changed_files(append, &all[i], changes, err);
    for (size_t i = 0; folders.count > 0 && i < append->lines.count && status == NC_NOERR; i++) {
        const struct ncref_join_source *store = find_folder(&folders, &append->lines.entries[i]);
        if (store)
            status = note_change(changes, &append->lines.entries[i], store, err);
    }
    ncref_map_reset(&folders, NULL);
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
    changes->keeps_spelling = keeps_spelling(append);
    if (append->how.prunes)
        NCREF_TRY(note_pruned(append, changes, err));
    return find_changes(append, changes, err);
}
