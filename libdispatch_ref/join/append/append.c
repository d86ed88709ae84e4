#include "join/append/append.h"

#include "io/location.h"
#include "io/url.h"
#include "join/append/changes.h"
#include "join/attrs/edits.h"
#include "join/nest/nest.h"
#include "join/provenance/steps.h"
#include "model/fingerprint.h"
#include "model/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct ncref_append {
    const char *path;
    const struct ncref_join_options *options;
    struct ncref_set_options *set_options;
    char *lock_path;
    int lock;                  /* or -1 */
    struct ncref_dataset *set; /* null if there is no set yet */
    struct ncref_map lines;    /* the locations of its targets to their fingerprints */
};

/* The set itself is replaced while the lock is held, so the lock is a file beside it. The append
 * removes it at the end, and whoever locked a removed one tries again. */
static int take_lock(struct ncref_append *append, struct ncref_error *err)
{
    for (;;) {
        int file = open(append->lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (file < 0)
            return NCREF_FAIL(err, NC_EIO, "%s: %s", append->lock_path, strerror(errno));
        if (flock(file, LOCK_EX | LOCK_NB) != 0) {
            int cause = errno;
            close(file);
            return NCREF_FAIL(err, NC_EIO, "%s cannot be locked: %s", append->path,
                              cause == EWOULDBLOCK ? "another append is at work on it"
                                                   : strerror(cause));
        }
        struct stat held;
        struct stat named;
        if (fstat(file, &held) == 0 && stat(append->lock_path, &named) == 0 &&
            held.st_ino == named.st_ino) {
            append->lock = file;
            return NC_NOERR;
        }
        close(file);
    }
}

int ncref_append_begin(const char *path, ncref_opener *open_set,
                       const struct ncref_join_options *options,
                       struct ncref_set_options *set_options, struct ncref_append **append,
                       struct ncref_error *err)
{
    struct ncref_append *made = *append = malloc(sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    *made = (struct ncref_append){.path = path,
                                  .options = options,
                                  .set_options = set_options,
                                  .lock_path = ncref_format("%s.lock", path),
                                  .lock = -1};
    NCREF_TRY(made->lock_path ? take_lock(made, err) : NCREF_FAIL_MEMORY(err));
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return NC_NOERR;
    NCREF_TRY(open_set(path, &(struct ncref_open_options){.settings = options->settings},
                       &made->set, err));
    return ncref_dataset_fingerprints_by_location(made->set, &made->lines, err);
}

void ncref_append_end(struct ncref_append *append)
{
    if (!append)
        return;
    if (append->lock >= 0) {
        unlink(append->lock_path);
        close(append->lock);
    }
    ncref_map_reset(&append->lines, NULL);
    ncref_dataset_free(append->set);
    free(append->lock_path);
    free(append);
}

/* The set may have been told to call what was scanned at `location` something else. */
static int name_as_set_does(const struct ncref_append *append, const char *location, char **named,
                            struct ncref_error *err)
{
    char *target = ncref_set_target(append->path, append->set_options, location);
    int status = target ? ncref_location_from_target(append->options->settings, append->path,
                                                     target, named, err)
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

/* A local file can be rewritten and keep its time, so it gets the check that a read would make. */
static int has_changed(const char *line, const struct ncref_request *reply, bool *changed,
                       struct ncref_error *err)
{
    struct ncref_fingerprint fingerprint = {0};
    struct ncref_error difference;
    int status = ncref_fingerprint_parse(line, &fingerprint, err);
    *changed = status != NC_NOERR || !ncref_fingerprint_matches(&fingerprint, &reply->identity) ||
               (ncref_location_is_local(reply->location) &&
                ncref_fingerprint_check(&fingerprint, NCREF_CHECK_REQUESTS, false, reply,
                                        &difference) != NC_NOERR);
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

/* Asks for one byte of each file that the set knows. `lines` gets their fingerprints, and stays
 * null for the other locations. */
static int ask_known(const struct ncref_append *append, const char *const *locations, size_t count,
                     struct ncref_request *requests, const char **lines, struct ncref_error *err)
{
    size_t asked = 0;
    for (size_t i = 0; i < count; i++) {
        const struct ncref_map_entry *known;
        NCREF_TRY(find_known(append, locations[i], &known, err));
        lines[i] = known ? known->value : NULL;
        if (known)
            requests[asked++] = (struct ncref_request){
                .location = locations[i], .span = NCREF_SPAN_START, .length = 1};
    }
    return ncref_io_run(append->options->settings, requests, asked, err);
}

int ncref_append_select(struct ncref_append *append, const char *const *locations, size_t count,
                        bool *is_wanted, struct ncref_error *err)
{
    const char *along = append->set && append->options->along ? append->options->along : "";
    if (strchr(along, '='))
        return NCREF_FAIL(
            err, NCREF_EUSAGE,
            "--append cannot add members or dates: scan all the files again without it");
    if (strpbrk(along, ",\n") || (append->set && ncref_json_count(append->set->join.steps) > 1))
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "--append cannot join along several dimensions: scan all the files again "
                          "without it");
    struct ncref_request *requests = calloc(count + 1, sizeof *requests);
    const char **lines = calloc(count + 1, sizeof *lines);
    int status = requests && lines ? ask_known(append, locations, count, requests, lines, err)
                                   : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0, asked = 0; i < count && status == NC_NOERR; i++) {
        is_wanted[i] = true;
        if (lines[i])
            status = has_changed(lines[i], &requests[asked++], &is_wanted[i], err);
    }
    for (size_t i = 0; requests && i < count; i++)
        ncref_block_reset(&requests[i].body);
    free(requests);
    free(lines);
    return status;
}

/* Whether the set has all the fingerprints of a source, which may itself be a set. Nothing short of
 * a scan tells whether a Zarr store has changed. */
static int is_in_set(const struct ncref_append *append, const struct ncref_dataset *source,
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
static bool is_relative(const char *target, const char *location)
{
    return ncref_location_is_local(location) && target[0] != '/' &&
           ncref_url_split(target).scheme == NCREF_SCHEME_NONE;
}

/* Another tool's set has files that only its references name. They get an empty line, which no file
 * matches. */
static int list_other_targets(struct ncref_append *append, struct ncref_error *err)
{
    struct ncref_target_list targets = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < append->set->index_count && status == NC_NOERR; i++)
        status = ncref_target_list_gather(&targets, append->set->indexes[i], NULL, NULL, err);
    for (size_t i = 0; i < targets.by_name.count && status == NC_NOERR; i++) {
        const struct ncref_target_chunks *target = targets.by_name.entries[i].value;
        char *location = NULL;
        status = ncref_target_location(append->set, &target->ref, &location, err);
        if (status != NC_NOERR)
            break;
        append->set_options->relative |= is_relative(target->ref.target, location);
        if (!ncref_map_get(&append->lines, location))
            status = ncref_map_put(&append->lines, location, "", err);
        free(location);
    }
    ncref_target_list_reset(&targets);
    return status;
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
static int find_changes(struct ncref_append *append, size_t count, struct ncref_changes *changes,
                        struct ncref_error *err)
{
    const struct ncref_join_source *all = changes->sources;
    struct ncref_map folders = {0};
    int status = list_other_targets(append, err);
    for (size_t i = 1; i < count && status == NC_NOERR; i++)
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

static int run_append(struct ncref_append *append, const struct ncref_join_source *sources,
                      size_t count, struct ncref_changes *changes, struct ncref_join *join,
                      struct ncref_dataset **joined, struct ncref_error *err)
{
    struct ncref_join_source *all = changes->sources;
    size_t used = 0;
    all[used++] = (struct ncref_join_source){append->path, append->set};
    for (size_t i = 0; i < count; i++) {
        bool is_there = false;
        NCREF_TRY(is_in_set(append, sources[i].dataset, &is_there, err));
        if (!is_there)
            all[used++] = sources[i];
    }
    bool is_edited = false;
    NCREF_TRY(ncref_attr_options_apply(append->options, all, used, all, &is_edited, err));
    if (count == 0 && !is_edited)
        return NC_NOERR;
    NCREF_TRY(find_changes(append, used, changes, err));
    if (used == 1 && append->options->attr_count == 0) { /* only its targets' names may change */
        *joined = append->set;
        append->set = NULL;
        return NC_NOERR;
    }
    NCREF_TRY(ncref_scalars_separate(all, used, append->options, err));
    NCREF_TRY(ncref_check_one_dimension(all, used, append->options, err));
    NCREF_TRY(ncref_join_open(join, all, used, err));
    NCREF_TRY(ncref_changes_trace(changes, &join->inputs, err));
    NCREF_TRY(ncref_changes_set_rules(changes, join, err));
    NCREF_TRY(ncref_join_read_keys(join, err));
    NCREF_TRY(ncref_changes_settle_steps(changes, join, err));
    NCREF_TRY(ncref_join_build(join, append->path, err));
    NCREF_TRY(ncref_changes_check(changes, join, err));
    return ncref_join_finish(join, joined, err);
}

int ncref_append_join(struct ncref_append *append, const struct ncref_join_source *sources,
                      size_t count, struct ncref_dataset **joined, struct ncref_error *err)
{
    if (!append->set)
        return ncref_join(sources, count, append->options, append->path, joined, err);
    *joined = NULL;
    struct ncref_changes changes = {.sources = calloc(count + 1, sizeof *sources),
                                    .is_changed = calloc(count + 1, sizeof(bool))};
    struct ncref_join join = {.options = append->options};
    int status = changes.sources && changes.is_changed
                     ? run_append(append, sources, count, &changes, &join, joined, err)
                     : NCREF_FAIL_MEMORY(err);
    ncref_join_reset(&join);
    ncref_changes_reset(&changes);
    return status;
}
