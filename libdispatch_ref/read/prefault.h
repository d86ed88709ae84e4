/* The first touch of a large buffer, a page at a time, can cost more than decoding into it. So
 * threads that would otherwise wait for replies have the kernel map it in bulk. */
#ifndef NCREF_READ_PREFAULT_H
#define NCREF_READ_PREFAULT_H

#include "read/deliver.h"

struct ncref_prefault {
    struct ncref_read_call *call;
    char *next; /* under the engine's lock */
    char *end;
    uint64_t huge_credit_us; /* what huge pages may still cost over small ones; 0 without them */
    struct ncref_prefault_job {
        struct ncref_job job;
        struct ncref_prefault *prefault;
        uint64_t spent_us; /* on its last slice */
    } jobs[4];
};

/* Adds jobs to a call whose buffer is one run of memory, if it is large. Needs the lock. */
void ncref_prefault_start(struct ncref_prefault *prefault, struct ncref_read_call *call);

#endif
