/* A local file that gets its name only when it is complete. */
#ifndef NCREF_IO_LOCAL_DRAFT_H
#define NCREF_IO_LOCAL_DRAFT_H

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

/* A hidden name beside `path` that no other process, on any node, will choose. Null on failure. */
char *ncref_temporary_path(const char *path);
/* Those who could read what is at `path`, if it has this file type, can read its successor. */
void ncref_inherit_access(const char *path, const char *successor, mode_t type);

/* Starts zeroed. Messages name `path`. */
struct ncref_draft {
    const char *path; /* borrowed */
    char *temporary;  /* null unless that file exists */
    int fd;
    unsigned flags; /* enum ncref_write_flag */
};

int ncref_draft_open(struct ncref_draft *draft, const char *path, unsigned flags,
                     struct ncref_error *err);
int ncref_draft_append(struct ncref_draft *draft, const void *bytes, size_t size,
                       struct ncref_error *err);
int ncref_draft_commit(struct ncref_draft *draft, struct ncref_error *err);
/* Removes what was not committed. */
void ncref_draft_reset(struct ncref_draft *draft);

#endif
