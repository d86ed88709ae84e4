/* Whether writing the destination would touch what the source reads. Both fail if it would. */
#ifndef NCREF_WRITE_SOURCE_OVERLAP_H
#define NCREF_WRITE_SOURCE_OVERLAP_H

#include "model/dataset.h"

/* The source itself, and the destination, must not lie one inside the other. */
int ncref_overlap_check_source(const struct ncref_dataset *source, const char *destination,
                               struct ncref_error *err);

/* No array of the source, copied or not, may have data inside the destination. The source may reach
 * it by another address, such as a web server's or a second mount, so each folder that it reads
 * from is asked for `token`: a file in the destination whose text is its name, which no other file
 * has. */
int ncref_overlap_check_data(const struct ncref_dataset *source, const char *destination,
                             const char *token, struct ncref_error *err);

#endif
