/* What a key in a Zarr store stands for. */
#ifndef NCREF_COPY_DESTINATION_KEYS_H
#define NCREF_COPY_DESTINATION_KEYS_H

#include "base/map.h"
#include "sources/zarr/array/array.h"

#define NCREF_COPY_MARKER ".ncref-copy" /* see marker.h */
#define NCREF_STAGING_NAME ".ncref-new" /* see staging.h */

/* The number of parts: 0 for "", and 2 for "a/b". */
size_t ncref_key_depth(const char *key);
const char *ncref_key_leaf(const char *key);
/* The size of what comes before the last slash. */
size_t ncref_key_folder_size(const char *key);

/* Whether it is the document that makes its folder a group or an array. */
bool ncref_key_makes_node(const char *key);
/* The same, or consolidated metadata. */
bool ncref_key_opens_store(const char *key);

/* The deepest of `folders`, a map from paths, that holds the key, or null. *rest is the key as seen
 * from there. */
const struct ncref_map_entry *ncref_key_find_folder(const struct ncref_map *folders,
                                                    const char *key, const char **rest);

/* Whether some array could have a chunk of this name: "c", "c/7", "0.12.3" or "c.0.1". */
bool ncref_key_is_like_chunk(const char *name);

/* Whether `name` is the very key of one of the array's chunks, or shards if it has them, and the
 * number of that object. */
bool ncref_key_find_object(const struct ncref_layout *array, const char *name, uint64_t *object);

#endif
