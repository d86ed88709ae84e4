/* The stores that a destination may be a member of. */
#ifndef NCREF_WRITE_DESTINATION_PARENTS_H
#define NCREF_WRITE_DESTINATION_PARENTS_H

#include "base/settings.h"

/* Fails if a store above the destination describes it in its consolidated metadata, by which
 * readers would go on decoding the new chunks, or is a group that cannot hold a member of this
 * format. If the name that the user `typed` is a symbolic link, the stores above that count too. */
int ncref_parents_check(const struct ncref_settings *settings, const char *destination,
                        const char *typed, int zarr_format, struct ncref_error *err);

#endif
