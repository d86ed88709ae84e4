#include "join/append/state.h"

#include "io/location.h"
#include "join/attrs/edits.h"
#include "join/nest/nest.h"
#include "join/provenance/overlaps.h"
#include "model/fingerprint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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
            return NCREF_FAIL(err, NC_EIO, "%s cannot be locked: %s", append->how.path,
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

/* Sees to it that no other append's work is lost: by a lock, or by a condition for the write. */
static int claim(struct ncref_append *append, bool *exists, struct ncref_error *err)
{
    const char *path = append->how.path;
    if (ncref_location_is_local(path)) {
        append->lock_path = ncref_format("%s.lock", path);
        NCREF_TRY(append->lock_path ? take_lock(append, err) : NCREF_FAIL_MEMORY(err));
        *exists = access(path, F_OK) == 0 || errno != ENOENT;
        return NC_NOERR;
    }
    NCREF_TRY(ncref_bucket_read_version(append->how.join->settings, path, &append->version, err));
    append->how.set->replaced = &append->version;
    *exists = *append->version.text != '\0';
    return NC_NOERR;
}

int ncref_append_begin(const struct ncref_append_options *how, struct ncref_append **append,
                       struct ncref_error *err)
{
    struct ncref_append *made = *append = malloc(sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    *made = (struct ncref_append){.how = *how, .lock = -1};
    bool exists = false;
    NCREF_TRY(claim(made, &exists, err));
    if (!exists)
        return NC_NOERR;
    NCREF_TRY(how->open_set(
        how->path, &(struct ncref_open_options){.settings = how->join->settings}, &made->set, err));
    return ncref_dataset_fingerprints_by_location(made->set, &made->lines, err);
}

const struct ncref_dataset *ncref_append_set(const struct ncref_append *append)
{
    return append->set;
}

void ncref_append_end(struct ncref_append *append)
{
    if (!append)
        return;
    if (append->lock >= 0) {
        unlink(append->lock_path);
        close(append->lock);
    }
    for (size_t i = 0; i < append->file_count; i++) {
        ncref_named_file_drop_source(&append->files[i]);
        free(append->files[i].location);
    }
    free(append->files);
    ncref_map_reset(&append->lines, NULL);
    ncref_map_reset(&append->gone, NULL);
    ncref_map_reset(&append->named, NULL);
    ncref_dataset_free(append->set);
    free(append->lock_path);
    free(append);
}

/* Gives the named files their sources. */
static int take_sources(struct ncref_append *append, const struct ncref_join_source *sources,
                        struct ncref_error *err)
{
    for (size_t i = 0; i < append->file_count; i++) {
        struct ncref_named_file *file = &append->files[i];
        if (file->state >= NCREF_FILE_SAME)
            continue;
        const struct ncref_join_source *source = sources++;
        file->source = *source;
        if (!file->line && source->dataset->is_scanned)
            NCREF_TRY(ncref_append_check_remap(append, file->location, err));
        if (!file->line)
            NCREF_TRY(ncref_append_has_source(append, source->dataset, &file->is_in_set, err));
    }
    return NC_NOERR;
}

/* Opens the join anew until it has all the files that it needs. */
static int open_join(struct ncref_append *append, struct ncref_changes *changes,
                     struct ncref_join *join, struct ncref_error *err)
{
    for (;;) {
        bool has_scanned = false;
        NCREF_TRY(ncref_scalars_separate(changes->sources, changes->count, join->options, err));
        NCREF_TRY(ncref_check_one_dimension(changes->sources, changes->count, join->options, err));
        NCREF_TRY(ncref_join_open(join, changes->sources, changes->count, err));
        NCREF_TRY(ncref_changes_trace(changes, &join->inputs, err));
        NCREF_TRY(ncref_append_rescan(append, changes, &join->inputs, &has_scanned, err));
        if (!has_scanned)
            return NC_NOERR;
        ncref_join_reset(join);
        *join = (struct ncref_join){.options = join->options};
        ncref_changes_reset(changes);
        NCREF_TRY(ncref_append_list_changes(append, changes, err));
    }
}

static int run_join(struct ncref_append *append, struct ncref_changes *changes,
                    struct ncref_join *join, struct ncref_dataset **joined, struct ncref_error *err)
{
    NCREF_TRY(open_join(append, changes, join, err));
    NCREF_TRY(ncref_changes_set_rules(changes, join, err));
    NCREF_TRY(ncref_join_read_keys(join, err));
    NCREF_TRY(ncref_changes_settle_steps(changes, join, err));
    NCREF_TRY(ncref_join_build(join, ncref_set_join_location(append->how.path), err));
    NCREF_TRY(ncref_changes_check(changes, join, err));
    NCREF_TRY(ncref_join_finish(join, joined, err));
    for (size_t i = 0; i < changes->due.count && (*joined)->join.overlaps; i++)
        NCREF_TRY(ncref_overlaps_set_due(*joined, changes->due.entries[i].key, err));
    return NC_NOERR;
}

/* The set knows only one of the files that had a small fixed variable, so a clash may be with what
 * no file says any more. A fresh join settles that, if the set can tell whose each step is. */
static bool may_be_outdated(const struct ncref_changes *changes, const struct ncref_join *join)
{
    if (join->obstacles.messages.count == 0 || !join->axis.key_name)
        return false;
    for (uint64_t step = 0; step < join->inputs.items->step_count; step++)
        if (!changes->origins[step].is_current && !changes->origins[step].is_outdated)
            return false;
    return join->obstacles.has_fixed_clash || !ncref_changes_keep_files(changes);
}

static int run_append(struct ncref_append *append, size_t count, struct ncref_changes *changes,
                      struct ncref_dataset **joined, struct ncref_error *err)
{
    struct ncref_join_options options = *append->how.join;
    bool is_edited = false;
    if (count > 0 || options.attr_count > 0)
        NCREF_TRY(ncref_append_list_targets(append, err));
    NCREF_TRY(ncref_append_list_changes(append, changes, err));
    NCREF_TRY(ncref_attr_options_apply(&options, changes->sources, changes->count, changes->sources,
                                       &is_edited, err));
    if (count == 0 && !is_edited && !changes->has_pruned)
        return NC_NOERR;
    if (changes->count == 1 && options.attr_count == 0 && !changes->has_pruned) {
        *joined = append->set; /* only its targets' names may change */
        append->set = NULL;
        return NC_NOERR;
    }
    if (changes->count == 1 && changes->has_pruned && append->gone.count == append->lines.count)
        return ncref_append_fail_all_gone(append, err);
    /* A set alone would not show along which dimension it was joined. */
    const struct ncref_item *steps = ncref_json_at(append->set->join.steps, 0);
    if (changes->count == 1 && changes->has_pruned && !options.along && steps)
        options.along = steps->name;
    struct ncref_buf notes = {0};
    struct ncref_observer holder = ncref_notes_hold(&notes);
    options.observer = &holder;
    struct ncref_join join = {.options = &options};
    int status = run_join(append, changes, &join, joined, err);
    bool needs_all = status == NCREF_ECLASH && may_be_outdated(changes, &join);
    ncref_join_reset(&join);
    if (needs_all && !ncref_append_find_unnamed(append, changes)) {
        status = ncref_append_join_again(append, changes, joined, err);
    } else {
        ncref_notes_pass_on(&notes, append->how.join->observer);
        if (needs_all)
            ncref_error_prefix(err, "name all the files, so that they can be joined again");
    }
    ncref_buf_reset(&notes);
    return status;
}

int ncref_append_join(struct ncref_append *append, const struct ncref_join_source *sources,
                      size_t count, struct ncref_dataset **joined, struct ncref_error *err)
{
    if (!append->set)
        return ncref_join(sources, count, append->how.join,
                          ncref_set_join_location(append->how.path), joined, err);
    *joined = NULL;
    NCREF_TRY(take_sources(append, sources, err));
    struct ncref_changes changes = {0};
    int status = ncref_append_is_nested(append)
                     ? ncref_append_join_nested(append, &changes, joined, err)
                     : run_append(append, count, &changes, joined, err);
    for (size_t i = 0; i < append->gone.count && status == NC_NOERR; i++)
        ncref_observer_note(append->how.join->observer, "pruned %s, which is gone",
                            ncref_location_shown(append->gone.entries[i].key).text);
    ncref_changes_reset(&changes);
    return status;
}
