/* CDO looks into a local file itself and refuses a set before it calls nc_open. It does not look
 * into a URL. */
#ifndef NCREF_RUN_CDO_H
#define NCREF_RUN_CDO_H

#include "base/error.h"

#include <stddef.h>

/* A command line that owns its words and ends with a null. Starts zeroed. */
struct ncref_words {
    char **items;
    size_t count;
    size_t capacity;
};

/* Copies a command line, with a file:// URL for each local set that a word names or matches. */
int ncref_cdo_words(char *const *given, struct ncref_words *words, struct ncref_error *err);
void ncref_words_reset(struct ncref_words *words);

#endif
