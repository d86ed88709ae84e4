/* Read-ahead across variables. A program that has read a few is often going through them all, and
 * would pay a round trip for each. */
#ifndef NCREF_READ_AHEAD_GUESS_H
#define NCREF_READ_AHEAD_GUESS_H

#include "read/ahead/stream.h"

/* A reader's guesses so far. Starts zeroed. */
struct ncref_guesses {
    size_t variables_read; /* that are not coordinates */
    size_t variables_guessed;
    size_t next_variable;
};

/* After a variable's first read: asks for the like part of small variables that have not been read.
 */
void ncref_guess_other_variables(struct ncref_guesses *guesses, const struct ncref_stream *stream,
                                 const struct ncref_selection *selection);

#endif
