/* What a granule itself says of its variables. For HDF5 that is a lazy scan, and for HDF4 the list
 * of its data elements. Any number of threads may check expectations against it. */
#ifndef NCREF_SOURCES_DMRPP_CONTENTS_H
#define NCREF_SOURCES_DMRPP_CONTENTS_H

#include "sources/dmrpp/granules.h"

/* `helpers` may be null. */
int ncref_contents_read(struct ncref_input *input, struct ncref_hdf5_helpers *helpers,
                        struct ncref_contents **contents, struct ncref_error *err);
void ncref_contents_free(struct ncref_contents *contents);

/* Fails, saying that the document is stale, if the granule contradicts the expectation.
 * `checks_places` also looks up the expectation's samples, which may take requests. */
int ncref_contents_check(struct ncref_contents *contents,
                         const struct ncref_expectation *expectation, bool checks_places,
                         struct ncref_error *err);

#endif
