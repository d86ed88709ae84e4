/* The one table of sources. */
#ifndef NCREF_OPEN_TABLE_H
#define NCREF_OPEN_TABLE_H

#include "sources/source.h"

/* In the order in which they are tried. It ends with a null. */
extern const struct ncref_source *const ncref_sources[];

#endif
