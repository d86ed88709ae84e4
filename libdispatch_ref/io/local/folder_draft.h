/* A local folder that gets its name only when it is complete, and replaces any that had it. */
#ifndef NCREF_IO_LOCAL_FOLDER_DRAFT_H
#define NCREF_IO_LOCAL_FOLDER_DRAFT_H

#include "base/error.h"

/* Where a commit takes two steps, the old folder has the draft's name and this between them. */
#define NCREF_ASIDE_SUFFIX "-old"

/* Makes an empty folder beside `path`, with the access of the one that is there now. */
int ncref_folder_draft_open(const char *path, char **draft, struct ncref_error *err);
int ncref_folder_draft_commit(const char *draft, const char *path, struct ncref_error *err);
/* Removes what was not committed, or was replaced. `draft` may be null. */
void ncref_folder_draft_free(char *draft);

#endif
