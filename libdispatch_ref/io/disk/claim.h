/* Claims let one of a user's processes on a node do some work while the others wait for it.
 *
 * A claim only saves work, and nothing may rely on it for right values. It lapses when its process
 * ends, or when that has neither taken nor released any claim for five seconds. So
 * processes that are killed, stopped or waiting for each other block no one for long.
 * Any thread may release a claim. A forked child holds none. */
#ifndef NCREF_IO_DISK_CLAIM_H
#define NCREF_IO_DISK_CLAIM_H

#include <stdbool.h>
#include <stdint.h>

/* `name` is a hash. False if it is claimed already, be it by this process. Never blocks. */
bool ncref_claim_try(uint64_t name);
/* Sleeps until it has the claim, but gives up after `most_us`. */
bool ncref_claim_wait(uint64_t name, uint64_t most_us);
/* Does nothing if the process does not hold it. */
void ncref_claim_release(uint64_t name);

#endif
