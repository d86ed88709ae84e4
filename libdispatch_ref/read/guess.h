/* Read-ahead across variables. A program that has read a few is often going through them all, and
 * would pay a round trip for each. */
#ifndef NCREF_READ_GUESS_H
#define NCREF_READ_GUESS_H

#include "read/engine.h"

/* After a variable's first read: asks for the like part of small variables that have not been read.
 * Needs the engine's lock. */
void ncref_guess_other_variables(const struct ncref_cache *cache,
                                 const struct ncref_selection *selection);

#endif
