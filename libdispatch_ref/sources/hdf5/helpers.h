/* The helper processes that scan HDF5 files. Each takes one file after another, and any number of
 * threads may share them. */
#ifndef NCREF_SOURCES_HDF5_HELPERS_H
#define NCREF_SOURCES_HDF5_HELPERS_H

#include "base/helper.h"

struct ncref_hdf5_helpers;

/* None is started yet. */
int ncref_hdf5_helpers_new(struct ncref_hdf5_helpers **helpers, struct ncref_error *err);
/* Ends them all. Accepts null. */
void ncref_hdf5_helpers_free(struct ncref_hdf5_helpers *helpers);

/* Starts a helper unless each core has got one, so that it loads libhdf5 while a file's first bytes
 * are on their way. */
void ncref_hdf5_helper_start_early(struct ncref_hdf5_helpers *helpers);

/* Waits for a free core, and gives an idle helper or else a new one. Release it also if this fails.
 */
int ncref_hdf5_helper_acquire(struct ncref_hdf5_helpers *helpers, struct ncref_helper *helper,
                              struct ncref_error *err);
/* Takes the status of the helper's job, and returns the one to go on with. */
int ncref_hdf5_helper_release(struct ncref_hdf5_helpers *helpers, struct ncref_helper *helper,
                              int status, struct ncref_error *err);

/* A helper gives its core up while it waits for the network. So there are as many helpers as cores,
 * and more only while round trips leave cores idle. */
void ncref_hdf5_helper_pause(struct ncref_hdf5_helpers *helpers);
void ncref_hdf5_helper_resume(struct ncref_hdf5_helpers *helpers);

#endif
