/* A hash table from byte strings to pointers that remembers the order of insertion. */
#ifndef NCREF_BASE_MAP_H
#define NCREF_BASE_MAP_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct ncref_map_entry {
    const char *key; /* the map's copy, with a NUL added; it never moves */
    void *value;
    uint32_t key_size;
    uint32_t hash;
};

/* Starts zeroed. `entries` may be walked; it moves when the map grows. */
struct ncref_map {
    struct ncref_map_entry *entries;
    size_t count;
    size_t capacity;
    uint32_t *slots; /* an entry's position plus one, or 0 */
    size_t slot_count;
    struct ncref_map_page *keys;
};

struct ncref_map_entry *ncref_map_find(const struct ncref_map *map, const char *key, size_t size);
/* The value for a NUL-terminated key, or null. */
void *ncref_map_get(const struct ncref_map *map, const char *key);
/* Finds the entry, or adds it with a null value. Null if memory ran out. */
struct ncref_map_entry *ncref_map_add(struct ncref_map *map, const char *key, size_t size);
/* Sets the value for a NUL-terminated key. */
int ncref_map_put(struct ncref_map *map, const char *key, const void *value,
                  struct ncref_error *err);
/* A key's value, which is `value_size` zeroed bytes from malloc if it is new. Null without memory.
 */
void *ncref_map_obtain(struct ncref_map *map, const void *key, size_t size, size_t value_size);
/* Gives the entry of `old_key` a key that is not in the map yet. It keeps its place. */
int ncref_map_rename(struct ncref_map *map, const char *old_key, const char *key,
                     struct ncref_error *err);
/* `free_value` may be null. */
void ncref_map_reset(struct ncref_map *map, void (*free_value)(void *));

#endif
