/* What a granule itself says of its variables. For HDF5 that is a scan, and for HDF4 the list
 * of its data elements. Any number of threads may check expectations against it. */
#ifndef NCREF_SOURCES_DMRPP_CONTENTS_H
#define NCREF_SOURCES_DMRPP_CONTENTS_H

#include "sources/dmrpp/granules.h"

/* With `is_lazy`, each check fetches what it needs of the chunk indexes. `helpers` may be null. */
int ncref_contents_read(struct ncref_input *input, bool is_lazy, struct ncref_hdf5_helpers *helpers,
                        struct ncref_contents **contents, struct ncref_error *err);
void ncref_contents_free(struct ncref_contents *contents);
/* Null for null. */
const struct ncref_identity *ncref_contents_version(const struct ncref_contents *contents);

/* Fails, saying that the document is stale, if the granule contradicts the expectation. Where the
 * granule tells what the variable's absent chunks read as, it points `absent` to that. */
int ncref_contents_check(struct ncref_contents *contents,
                         const struct ncref_expectation *expectation,
                         const union ncref_value **absent, struct ncref_error *err);

#endif
