/* Moves the data: one share of every array's objects, but for those that are written already. */
#ifndef NCREF_WRITE_SOURCE_TRANSFER_H
#define NCREF_WRITE_SOURCE_TRANSFER_H

#include "write/destination/destination.h"
#include "write/source/blocking.h"

int ncref_transfer_share(const struct ncref_copy_plan *plan,
                         const struct ncref_destination *destination,
                         const struct ncref_copy_limits *limits, struct ncref_error *err);

#endif
