/* The bytes of a link: an HDF5 file with one attribute for people, and JSON for ncref in a part of
 * the file that HDF5 does not use. docs/reference/formats.md has the layout. */
#ifndef NCREF_OPEN_LINK_FILE_H
#define NCREF_OPEN_LINK_FILE_H

#include "base/json_tree.h"

/* Fills an empty `file`, and checks nothing but the lack of memory. */
int ncref_link_encode(const struct ncref_item *contents, const char *notice, struct ncref_buf *file,
                      struct ncref_error *err);

/* Takes a whole file. The caller frees the contents, and checks their form. */
int ncref_link_decode(const char *file, size_t size, struct ncref_item **contents,
                      struct ncref_error *err);

#endif
