#include "join/append.h"

#include "io/location.h"
#include "io/url.h"
#include "join/attr_option.h"
#include "model/fingerprint.h"
#include "sources/zarr/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The line of a target that the set refers to without a fingerprint. No file matches it. */
static char no_fingerprint[] = "";

struct ncref_append {
    const char *path;
    const struct ncref_join_options *options;
    struct ncref_set_options *set_options;
    char *lock_path;
    int lock;                 /* or -1 */
    struct ncref_store *base; /* null if there is no set yet */
    struct ncref_map lines;   /* the locations of its targets to their fingerprints */
};

/* The set itself is replaced while the lock is held, so the lock is a file beside it. Its holder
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

static int list_line(struct ncref_map *lines, const char *location, void *line,
                     struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_add(lines, location, strlen(location));
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    entry->value = line;
    return NC_NOERR;
}

struct target_walk {
    struct ncref_append *append;
    struct ncref_map seen; /* as written */
};

/* A set with such a target is served or moved with its files, which absolute paths would end. */
static bool is_relative(const char *target, const char *location)
{
    return ncref_location_is_local(location) && target[0] != '/' &&
           ncref_url_split(target).scheme == NCREF_SCHEME_NONE;
}

static int list_target(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)chunk;
    struct target_walk *walk = context;
    if (ref->kind == NCREF_REF_INLINE || ncref_map_get(&walk->seen, ref->target))
        return NC_NOERR;
    NCREF_TRY(list_line(&walk->seen, ref->target, no_fingerprint, err));
    struct ncref_map *lines = &walk->append->lines;
    char *location = NULL;
    NCREF_TRY(ncref_ref_location(walk->append->base, ref, &location, err));
    walk->append->set_options->relative |= is_relative(ref->target, location);
    int status =
        ncref_map_get(lines, location) ? NC_NOERR : list_line(lines, location, no_fingerprint, err);
    free(location);
    return status;
}

/* Another tool's set has files that only its references name. They count as changed. */
static int list_other_targets(struct ncref_append *append, struct ncref_error *err)
{
    const struct ncref_store *base = append->base;
    struct target_walk walk = {.append = append};
    int status = NC_NOERR;
    for (size_t i = 0; i < base->nodes.count && status == NC_NOERR; i++) {
        const struct ncref_node *node = ncref_store_node_at(base, i);
        if (node->array)
            status = ncref_index_each_ref(&node->index, list_target, &walk, err);
    }
    ncref_map_reset(&walk.seen, NULL);
    return status;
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
    int status = made->lock_path ? take_lock(made, err) : NCREF_FAIL_MEMORY(err);
    struct ncref_open_options how = {.settings = ncref_settings_current()};
    struct ncref_dataset *base = NULL;
    if (status == NC_NOERR && (access(path, F_OK) == 0 || errno != ENOENT))
        status = open_set(path, &how, &base, err);
    made->base = base ? ncref_store_retain(base->store) : NULL;
    ncref_dataset_free(base);
    if (status == NC_NOERR && made->base)
        status = ncref_fingerprints_by_location(made->base, &made->lines, err);
    if (status != NC_NOERR) {
        ncref_append_end(made);
        *append = NULL;
    }
    return status;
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
    if (append->base)
        ncref_store_release(append->base);
    free(append->lock_path);
    free(append);
}

/* The set may have been told to call what was scanned at `location` something else. */
static int name_as_set_does(const struct ncref_append *append, const char *location, char **named,
                            struct ncref_error *err)
{
    char *target = ncref_set_target(append->path, append->set_options, location);
    int status = target ? ncref_location_from_target(ncref_settings_current(), append->path, target,
                                                     named, err)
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

struct inquiry {
    size_t position; /* among the locations */
    const char *line;
};

static int ask_known(const struct ncref_append *append, const char *const *locations, size_t count,
                     struct ncref_request *requests, struct inquiry *inquiries, bool *is_wanted,
                     struct ncref_error *err)
{
    size_t asked = 0;
    for (size_t i = 0; i < count; i++) {
        const struct ncref_map_entry *known;
        NCREF_TRY(find_known(append, locations[i], &known, err));
        is_wanted[i] = true;
        if (!known)
            continue;
        inquiries[asked] = (struct inquiry){i, known->value};
        requests[asked++] =
            (struct ncref_request){.location = locations[i], .span = NCREF_SPAN_START, .length = 1};
    }
    NCREF_TRY(ncref_io_run(ncref_settings_current(), requests, asked, err));
    for (size_t i = 0; i < asked; i++)
        NCREF_TRY(
            has_changed(inquiries[i].line, &requests[i], &is_wanted[inquiries[i].position], err));
    return NC_NOERR;
}

int ncref_append_select(struct ncref_append *append, const char *const *locations, size_t count,
                        bool *is_wanted, struct ncref_error *err)
{
    if (append->base && append->options->along && strchr(append->options->along, '='))
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "--append cannot add members: append to each member's own set, and join "
                          "those again");
    struct ncref_request *requests = calloc(count + 1, sizeof *requests);
    struct inquiry *inquiries = calloc(count + 1, sizeof *inquiries);
    int status = requests && inquiries
                     ? ask_known(append, locations, count, requests, inquiries, is_wanted, err)
                     : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; requests && i < count; i++)
        ncref_block_reset(&requests[i].body);
    free(requests);
    free(inquiries);
    return status;
}

int ncref_append_has_edits(const struct ncref_append *append, bool *has_edits,
                           struct ncref_error *err)
{
    *has_edits = false;
    if (!append->base || append->options->attr_count == 0)
        return NC_NOERR;
    struct ncref_input_set base = {.name = append->path, .is_base = true};
    NCREF_TRY(ncref_dataset_import(append->base, &base.dataset, err));
    int status = ncref_attr_options_apply(append->options, &base, 1, has_edits, err);
    ncref_dataset_free(base.dataset);
    return status;
}

static int list_stale(struct ncref_map *stale, const struct ncref_map_entry *known,
                      size_t successor, struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_add(stale, known->key, known->key_size);
    if (entry && !entry->value)
        entry->value = malloc(sizeof(struct ncref_stale_file));
    if (!entry || !entry->value)
        return NCREF_FAIL_MEMORY(err);
    *(struct ncref_stale_file *)entry->value = (struct ncref_stale_file){known->value, successor};
    return NC_NOERR;
}

/* A source, which may itself be a set, is held already if the set has all its fingerprints. If not,
 * it replaces all that the set has from any of its targets. */
static int compare_source(const struct ncref_append *append, const struct ncref_store *store,
                          size_t position, struct ncref_map *stale, bool *is_held, bool *is_changed,
                          struct ncref_error *err)
{
    struct ncref_map lines = {0};
    int status = ncref_fingerprints_by_location(store, &lines, err);
    *is_held = lines.count > 0;
    *is_changed = false;
    for (int marks = 0; marks < 2 && !(marks && *is_held); marks++) {
        for (size_t i = 0; i < lines.count && status == NC_NOERR; i++) {
            const struct ncref_map_entry *known;
            status = find_known(append, lines.entries[i].key, &known, err);
            *is_held &= known && strcmp(ncref_fingerprint_of_scan(known->value),
                                        ncref_fingerprint_of_scan(lines.entries[i].value)) == 0;
            *is_changed |= known != NULL;
            if (marks && known)
                status = list_stale(stale, known, position, err);
        }
    }
    ncref_map_reset(&lines, NULL);
    return status;
}

/* Lists the folder of a Zarr store, with its last slash, as the set names it. */
static int list_folder(const struct ncref_append *append, const struct ncref_join_source *source,
                       struct ncref_map *folders, struct ncref_error *err)
{
    char *inside = NULL;
    char *named = NULL;
    NCREF_TRY(ncref_location_join(source->store->location, ".zarray", &inside, err));
    int status = name_as_set_does(append, inside, &named, err);
    if (status == NC_NOERR) {
        named[strcspn(named, ncref_location_is_local(named) ? "" : "?")] = '\0';
        char *slash = strrchr(named, '/');
        *(slash ? slash + 1 : named) = '\0';
        status = list_line(folders, named, (void *)source, err);
    }
    free(named);
    free(inside);
    return status;
}

static const struct ncref_join_source *store_around(const struct ncref_map *folders,
                                                    const struct ncref_map_entry *target)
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

/* Nothing short of a scan tells whether a Zarr store has changed, so each replaces all that the set
 * has from its folder. */
static int replace_stores(const struct ncref_append *append, const struct ncref_join_source *all,
                          size_t count, bool *is_changed, struct ncref_map *stale,
                          struct ncref_error *err)
{
    struct ncref_map folders = {0};
    int status = NC_NOERR;
    for (size_t i = 1; i < count && status == NC_NOERR; i++)
        if (ncref_store_is_zarr(all[i].store))
            status = list_folder(append, &all[i], &folders, err);
    for (size_t i = 0; folders.count > 0 && i < append->lines.count && status == NC_NOERR; i++) {
        const struct ncref_join_source *store = store_around(&folders, &append->lines.entries[i]);
        if (!store)
            continue;
        is_changed[store - all] = true;
        status = list_stale(stale, &append->lines.entries[i], (size_t)(store - all), err);
    }
    ncref_map_reset(&folders, NULL);
    return status;
}

static int join_news(const struct ncref_append *append, const struct ncref_join_source *sources,
                     size_t count, struct ncref_join_source *all, bool *is_changed,
                     struct ncref_map *stale, struct ncref_store **joined, struct ncref_error *err)
{
    size_t used = 0;
    all[used++] = (struct ncref_join_source){append->path, append->base};
    for (size_t i = 0; i < count; i++) {
        bool is_held = false;
        is_changed[used] = false;
        if (!ncref_store_is_zarr(sources[i].store))
            NCREF_TRY(compare_source(append, sources[i].store, used, stale, &is_held,
                                     &is_changed[used], err));
        if (!is_held)
            all[used++] = sources[i];
    }
    NCREF_TRY(replace_stores(append, all, used, is_changed, stale, err));
    if (used == 1 && append->options->attr_count == 0) {
        *joined = ncref_store_retain(append->base);
        return NC_NOERR;
    }
    return ncref_join_onto(all, is_changed, used, append->options, stale, append->path, joined,
                           err);
}

int ncref_append_join(struct ncref_append *append, const struct ncref_join_source *sources,
                      size_t count, struct ncref_store **joined, struct ncref_error *err)
{
    if (!append->base)
        return ncref_join(sources, count, append->options, append->path, joined, err);
    *joined = NULL;
    NCREF_TRY(list_other_targets(append, err));
    struct ncref_join_source *all = calloc(count + 1, sizeof *all);
    bool *is_changed = calloc(count + 2, sizeof *is_changed);
    struct ncref_map stale = {0};
    int status = all && is_changed
                     ? join_news(append, sources, count, all, is_changed, &stale, joined, err)
                     : NCREF_FAIL_MEMORY(err);
    ncref_map_reset(&stale, free);
    free(is_changed);
    free(all);
    return status;
}
