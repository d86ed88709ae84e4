/* The stores that a destination may be a member of. */
#ifndef NCREF_COPY_DESTINATION_PARENTS_H
#define NCREF_COPY_DESTINATION_PARENTS_H

#include "base/error.h"

/* Fails if a store above the destination describes it in its consolidated metadata, by which
 * readers would go on decoding the new chunks, or is a group that cannot hold a member of this
 * format. */
int ncref_parents_check(const char *destination, int zarr_format, struct ncref_error *err);

/* The same for the stores around a symbolic link, if the user named the destination by one. */
int ncref_parents_check_link(const char *typed, int zarr_format, struct ncref_error *err);

#endif
