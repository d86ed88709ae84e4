/* The hidden folder in which the replacement of a local store is built, and how it gets in place.
 *
 * It lies beside the destination, and the two are swapped at once. Where the destination must stay
 * the folder that it is, such as a mount point, it lies inside, and its entries move up once the
 * old ones are deleted. The names are fixed, so that the next copy finds what a killed one left. */
#ifndef NCREF_WRITE_DESTINATION_STAGING_H
#define NCREF_WRITE_DESTINATION_STAGING_H

#include "base/settings.h"

#include <stdbool.h>

struct ncref_staging {
    const struct ncref_settings *settings;
    const char *destination; /* borrowed */
    char *beside;
    char *inside;
    char *aside;  /* the old store, halfway through a swap that takes two steps */
    char *moving; /* the new store, while its entries move up */
};

/* Only makes the names. The caller resets `staging`, also after a failure. */
int ncref_staging_init(const struct ncref_settings *settings, struct ncref_staging *staging,
                       const char *destination, struct ncref_error *err);
void ncref_staging_reset(struct ncref_staging *staging);

/* Whether one of those folders exists. One outside the destination must belong to this user. */
bool ncref_staging_has(const struct ncref_staging *staging, const char *folder);

/* Puts the old store back if a swap stopped halfway. */
void ncref_staging_restore(const struct ncref_staging *staging);

/* Finds the staging folder or makes it. *folder is `beside` or `inside`. */
int ncref_staging_open(const struct ncref_staging *staging, const char **folder,
                       struct ncref_error *err);

/* Moves the entries of `folder` into the destination, which has been cleared. With a null `folder`
 * it finishes a move that was stopped. */
int ncref_staging_move_in(const struct ncref_staging *staging, const char *folder,
                          struct ncref_error *err);

#endif
