/* What a reader is made of. Each part includes and calls only those below it:
 *
 *   ahead/     learns the program's loops, and asks for the cells that come next
 *   fetch/     finds where entries are, merges their ranges and makes the requests
 *   validate/  holds replies back until they are known to be of the right version
 *   cache/     keeps entries within their limits, and decodes them
 *   cells/     divides a variable into cells, and copies their values to the caller */
#ifndef NCREF_READ_STATE_H
#define NCREF_READ_STATE_H

#include "read/ahead/ahead.h"

struct ncref_reader {
    struct ncref_cache cache;
    struct ncref_fetcher fetcher;
    struct ncref_ahead ahead;
    struct ncref_budget own_budget; /* unless it shares the process's */
    struct ncref_link among_readers;
};

#endif
