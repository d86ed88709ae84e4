/* The byte order in Zarr v3's "bytes" codec. */
#ifndef NCREF_PLUGINS_CODECS_ENDIAN_H
#define NCREF_PLUGINS_CODECS_ENDIAN_H

#include "base/json_tree.h"

/* Checks the parameter "endian", which has no default. `parameters` may be null. */
int ncref_endian_check(const struct ncref_item *parameters, bool is_needed,
                       struct ncref_error *err);

#endif
