/* A local file or folder that gets its name only once it is complete, replacing any other. */
#ifndef NCREF_IO_LOCAL_DRAFT_H
#define NCREF_IO_LOCAL_DRAFT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A hidden name beside `path` that no other process, on any node, will choose. An owned one also
 * tells the process. Null on failure. */
char *ncref_temporary_path(const char *path, bool is_owned);
/* Removes the owned drafts beside `path` whose process is known to be dead, or that are a day old.
 */
void ncref_drafts_sweep(const char *path);
/* Those who could read what is at `path`, if it has this file type, can read its successor. */
void ncref_inherit_access(const char *path, const char *successor, mode_t type);

/* Starts zeroed. Messages name `path`. */
struct ncref_draft {
    const char *path; /* borrowed */
    char *temporary;  /* null unless that file exists */
    int fd;
    uint64_t size;
    unsigned flags; /* enum ncref_write_flag */
};

int ncref_draft_open(struct ncref_draft *draft, const char *path, unsigned flags,
                     struct ncref_error *err);
int ncref_draft_append(struct ncref_draft *draft, const void *bytes, size_t size,
                       struct ncref_error *err);
int ncref_draft_commit(struct ncref_draft *draft, struct ncref_error *err);
/* Removes what was not committed. */
void ncref_draft_reset(struct ncref_draft *draft);

/* Where a commit takes two steps, the old folder has the draft's name and this between them. */
#define NCREF_ASIDE_SUFFIX "-old"

/* Makes an empty folder beside `path`, with the access of the one that is there now. */
int ncref_folder_draft_open(const char *path, char **draft, struct ncref_error *err);
int ncref_folder_draft_commit(const char *draft, const char *path, struct ncref_error *err);
/* Removes what was not committed, or was replaced. `draft` may be null. */
void ncref_folder_draft_free(char *draft);

#endif
