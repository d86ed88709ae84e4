/* Names that cross the dispatch table. */
#ifndef NCREF_DISPATCH_NAMES_H
#define NCREF_DISPATCH_NAMES_H

#include "dispatch/file.h"
#include "model/names.h"

/* Copies a name into a caller's buffer of NC_MAX_NAME + 1 bytes, which may be null. */
void ncref_name_answer(char *output, const char *name);

/* Checks a new name by the host's rules, and gives it in Unicode's composed form. */
int ncref_name_admit(const struct ncref_file *file, const char *wanted, struct ncref_name *name);

/* Returns the thing of that name in `place`, or null. */
typedef const void *ncref_name_finder(const void *place, const char *name);

/* Finds a name as it is or, as the host would, in Unicode's composed form. Returns `if_absent` for
 * a sound name that is not there. */
int ncref_name_find(const struct ncref_file *file, ncref_name_finder *find, const void *place,
                    const char *name, int if_absent, const void **found);

/* A finder whose `place` is a struct ncref_map. */
const void *ncref_name_in_map(const void *map, const char *name);

#endif
