/* What `ncref info` needs of Icechunk, besides its row in the table of sources. */
#ifndef NCREF_SOURCES_ICECHUNK_ICECHUNK_H
#define NCREF_SOURCES_ICECHUNK_ICECHUNK_H

#include "sources/source.h"

/* If the data set is a repository, adds its "snapshot" to a JSON object. Also adds its "branches"
 * and "tags", unless that takes a listing which the server does not give. May block. */
int ncref_icechunk_describe(const struct ncref_dataset *dataset, struct ncref_item *object,
                            struct ncref_error *err);

#endif
