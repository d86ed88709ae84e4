/* The helper's answers for nc_open, kept in the disk cache. They spare a later open the helper and
 * all round trips but the first. `place` is zeroed for a lazy scan, or is a deferred variable's. */
#ifndef NCREF_SOURCES_HDF5_KEPT_H
#define NCREF_SOURCES_HDF5_KEPT_H

#include "io/disk/key.h"
#include "sources/scan/lazy.h"

/* Adds the helper's build to a key, since the form of a scan changes with it. False without one. */
bool ncref_hdf5_hash_build(struct ncref_disk_hash *key);

/* Whether there is a lazy scan of any version of the file. */
bool ncref_hdf5_is_kept(const char *location, const struct ncref_settings *settings);

/* False unless there is an answer for the input's version of the file. */
bool ncref_hdf5_get_kept(const struct ncref_input *input, const struct ncref_place *place,
                         struct ncref_block *answer);
void ncref_hdf5_keep(const struct ncref_input *input, const struct ncref_place *place,
                     const struct ncref_block *answer);

#endif
