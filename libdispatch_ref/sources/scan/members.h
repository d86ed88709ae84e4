/* A compound type is shown as a variable for each member, in a granule and in its DMR++ alike. */
#ifndef NCREF_SOURCES_SCAN_MEMBERS_H
#define NCREF_SOURCES_SCAN_MEMBERS_H

#include "sources/scan/scan.h"

/* Adds a dimension for each axis of a member that is an array, named after the member's variable.
 */
int ncref_member_add_dims(struct ncref_group *group, const char *var_name, int rank,
                          const uint64_t *shape, struct ncref_dim **dims, struct ncref_error *err);

/* Kerchunk's codec that keeps `size` bytes at `offset` of each record. Null without memory. */
struct ncref_item *ncref_member_codec(uint64_t offset, uint64_t size, uint64_t record_size);

#endif
