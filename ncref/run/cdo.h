/* CDO looks into a local file itself and refuses a set before it calls nc_open. It does not look
 * into a URL. */
#ifndef NCREF_RUN_CDO_H
#define NCREF_RUN_CDO_H

#include "base/buf.h"

/* Appends one of CDO's arguments to `words` with its NUL, as a file:// URL if it names a local set.
 * A pattern that matches any set becomes a word for each match. */
void ncref_cdo_add_argument(struct ncref_buf *words, const char *argument);

#endif
