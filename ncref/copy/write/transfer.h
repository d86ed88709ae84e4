/* Moves the data: this rank's share of every array's objects, but for those that are done. */
#ifndef NCREF_COPY_WRITE_TRANSFER_H
#define NCREF_COPY_WRITE_TRANSFER_H

#include "copy/destination/claim.h"
#include "copy/write/blocking.h"

int ncref_copy_transfer(const struct ncref_claim *claim, const struct ncref_copy_limits *limits,
                        struct ncref_error *err);

#endif
