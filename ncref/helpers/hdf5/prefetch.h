/* In a large remote file, each variable's header, attributes and chunk index lie beside its data,
 * and libhdf5 would ask for them one round trip at a time.
 *
 * So the reading of a group is first rehearsed: each member is followed up to the first bytes that
 * are not here yet, those are fetched for all members together, and so on. A rehearsal makes the
 * library's calls fail midway, so it runs in a child process, whose state is thrown away. */
#ifndef NCREF_HELPERS_HDF5_PREFETCH_H
#define NCREF_HELPERS_HDF5_PREFETCH_H

#include "helpers/hdf5/library.h"

int ncref_hdf5_prefetch_members(struct ncref_input *input, hid_t group, struct ncref_error *err);

#endif
