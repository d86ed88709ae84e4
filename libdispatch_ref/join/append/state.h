/* The set that is appended to, and the files that the user named. */
#ifndef NCREF_JOIN_APPEND_STATE_H
#define NCREF_JOIN_APPEND_STATE_H

#include "join/append/append.h"
#include "join/append/changes.h"

enum ncref_file_state {
    NCREF_FILE_NEW,
    NCREF_FILE_CHANGED,
    NCREF_FILE_TOUCHED, /* only its time or ETag has changed */
    NCREF_FILE_SAME,
    NCREF_FILE_GONE,
};

struct ncref_named_file {
    char *location;
    enum ncref_file_state state;
    bool is_in_set;                  /* it is a set, all of whose targets this one has */
    const char *line;                /* the set's fingerprint of it, or null */
    struct ncref_join_source source; /* null unless it takes part */
    bool owns_source;                /* the append has scanned it, and not the caller */
};

struct ncref_append {
    struct ncref_append_options how;
    char *lock_path;
    int lock;                            /* or -1 */
    struct ncref_object_version version; /* of a set in a bucket, which has no lock */
    struct ncref_dataset *set;           /* null if there is no set yet */
    struct ncref_map lines;              /* the locations of its targets to their fingerprints */
    struct ncref_map gone;               /* the same, of those that --prune drops */
    struct ncref_named_file *files;
    size_t file_count;
    struct ncref_map named; /* the location that the set has for each of those, to it */
};

static inline int ncref_append_fail_all_gone(const struct ncref_append *append,
                                             struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EMISSING,
                      "all the files of %s are gone, so --prune leaves it as it is",
                      append->how.path);
}

/* changes.c: fills `changes`, but for what history.c finds. Its sources are the set and the files
 * that take part. */
int ncref_append_list_changes(struct ncref_append *append, struct ncref_changes *changes,
                              struct ncref_error *err);

/* targets.c: the location that the set has for what was scanned at `location`, once --remap and
 * --relative have renamed it. The caller frees it. */
int ncref_append_name_in_set(const struct ncref_append *append, const char *location, char **named,
                             struct ncref_error *err);
/* The entry in `lines` for a file that was scanned at `location`, or null. */
int ncref_append_find_known(const struct ncref_append *append, const char *location,
                            const struct ncref_map_entry **known, struct ncref_error *err);
/* Whether the new set will write each target that has a fingerprint as the old one does. */
bool ncref_append_keeps_spelling(const struct ncref_append *append);
/* Whether the set has all the fingerprints of a source, which may itself be a set. */
int ncref_append_has_source(const struct ncref_append *append, const struct ncref_dataset *source,
                            bool *is_there, struct ncref_error *err);
/* Fails if a new file would bring a local path into a set that --remap has given only URLs. */
int ncref_append_check_remap(const struct ncref_append *append, const char *location,
                             struct ncref_error *err);
/* Completes `lines` from the set's references, and tells whether any target is relative. */
int ncref_append_list_targets(struct ncref_append *append, struct ncref_error *err);

/* rescan.c: scans named files that have not changed, where the changes depend on them. The join
 * must then be opened again. */
int ncref_append_rescan(struct ncref_append *append, struct ncref_changes *changes,
                        const struct ncref_join_inputs *inputs, bool *has_scanned,
                        struct ncref_error *err);

void ncref_named_file_drop_source(struct ncref_named_file *file);
/* Scans all the named files that have not been, or those too. */
int ncref_append_rescan_all(struct ncref_append *append, bool repeats, struct ncref_error *err);

/* afresh.c: whether the set is joined by labels or along several dimensions, and the append to such
 * a set. That leaves *joined null if nothing has changed. */
bool ncref_append_is_nested(const struct ncref_append *append);
int ncref_append_join_nested(struct ncref_append *append, struct ncref_changes *changes,
                             struct ncref_dataset **joined, struct ncref_error *err);
/* What a fresh join would lose only because it was not named, or null. */
const char *ncref_append_find_unnamed(const struct ncref_append *append,
                                      const struct ncref_changes *changes);
/* Joins them all afresh, after a join with the set has failed and left its sources edited. */
int ncref_append_join_again(struct ncref_append *append, struct ncref_changes *changes,
                            struct ncref_dataset **joined, struct ncref_error *err);

#endif
