/* Putting and getting a box of a fixed array's values, object by object. */
#ifndef NCREF_WRITE_PUTS_BOXES_H
#define NCREF_WRITE_PUTS_BOXES_H

#include "write/puts/cache.h"

/* The box is not empty. A get that fails leaves no strings to free. */
int ncref_box_put(struct ncref_put_cache *cache, struct ncref_put_array *array,
                  const struct ncref_region *box, const void *values, struct ncref_error *err);
int ncref_box_get(struct ncref_put_cache *cache, struct ncref_put_array *array,
                  const struct ncref_region *box, void *values, struct ncref_error *err);

#endif
