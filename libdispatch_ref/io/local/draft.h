/* A local file that gets its name only when it is complete. */
#ifndef NCREF_IO_LOCAL_DRAFT_H
#define NCREF_IO_LOCAL_DRAFT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. Messages name `path`. */
struct ncref_draft {
    const char *path; /* borrowed */
    char *temporary;  /* null unless that file exists */
    int fd;
};

int ncref_draft_open(struct ncref_draft *draft, const char *path, struct ncref_error *err);
int ncref_draft_append(struct ncref_draft *draft, const void *bytes, size_t size,
                       struct ncref_error *err);
int ncref_draft_commit(struct ncref_draft *draft, bool is_durable, struct ncref_error *err);
/* Removes what was not committed. */
void ncref_draft_reset(struct ncref_draft *draft);

#endif
