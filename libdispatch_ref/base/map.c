#include "base/map.h"

#include "base/buf.h"
#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_PAGE_BYTES (64 * NCREF_KIB)

/* Keys are packed into pages, the newest first. */
struct ncref_map_page {
    struct ncref_map_page *older;
    size_t used;
    size_t size;
    char bytes[];
};

static uint32_t hash_of(const char *key, size_t size)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15U;
    uint64_t hash = size;
    for (; size >= sizeof(uint64_t); key += sizeof(uint64_t), size -= sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, key, sizeof word);
        hash = (hash ^ word) * multiplier;
        hash ^= hash >> 32;
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < size; i++)
        tail = tail << 8 | (unsigned char)key[i];
    hash = (hash ^ tail) * multiplier;
    return (uint32_t)((hash ^ hash >> 32) * multiplier >> 32);
}

/* The slot that holds the key, or the empty one where it belongs. */
static uint32_t *slot_for(const struct ncref_map *map, const char *key, size_t size, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        uint32_t *slot = &map->slots[i & (map->slot_count - 1)];
        if (*slot == 0)
            return slot;
        const struct ncref_map_entry *entry = &map->entries[*slot - 1];
        if (entry->hash == hash && entry->key_size == size &&
            (size == 0 || memcmp(entry->key, key, size) == 0))
            return slot;
    }
}

/* The slots must be zero. */
static void fill_slots(struct ncref_map *map)
{
    for (size_t i = 0; i < map->count; i++) {
        const struct ncref_map_entry *entry = &map->entries[i];
        *slot_for(map, entry->key, entry->key_size, entry->hash) = (uint32_t)i + 1;
    }
}

static bool grow_slots(struct ncref_map *map)
{
    size_t slot_count = ncref_max(map->slot_count * 2, 8);
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(map->slots);
    map->slots = slots;
    map->slot_count = slot_count;
    fill_slots(map);
    return true;
}

static const char *copy_key(struct ncref_map *map, const char *key, size_t size)
{
    struct ncref_map_page *page = map->keys;
    if (!page || page->size - page->used <= size) {
        size_t page_size = ncref_min(page ? page->size * 2 : 128, LARGEST_PAGE_BYTES);
        page_size = ncref_max(page_size, size + 1);
        page = malloc(sizeof *page + page_size);
        if (!page)
            return NULL;
        *page = (struct ncref_map_page){.older = map->keys, .size = page_size};
        map->keys = page;
    }
    char *copy = page->bytes + page->used;
    if (size > 0)
        memcpy(copy, key, size);
    copy[size] = '\0';
    page->used += size + 1;
    return copy;
}

struct ncref_map_entry *ncref_map_find(const struct ncref_map *map, const char *key, size_t size)
{
    if (map->count == 0)
        return NULL;
    uint32_t position = *slot_for(map, key, size, hash_of(key, size));
    return position ? &map->entries[position - 1] : NULL;
}

void *ncref_map_get(const struct ncref_map *map, const char *key)
{
    const struct ncref_map_entry *entry = ncref_map_find(map, key, strlen(key));
    return entry ? entry->value : NULL;
}

struct ncref_map_entry *ncref_map_add(struct ncref_map *map, const char *key, size_t size)
{
    if (size >= UINT32_MAX || map->count >= INT32_MAX)
        return NULL;
    if (map->count * 2 >= map->slot_count && !grow_slots(map))
        return NULL;
    uint32_t hash = hash_of(key, size);
    uint32_t *slot = slot_for(map, key, size, hash);
    if (*slot == 0) {
        const char *copy = copy_key(map, key, size);
        if (!copy || !NCREF_RESERVE(map->entries, map->capacity, map->count + 1))
            return NULL;
        map->entries[map->count++] =
            (struct ncref_map_entry){.key = copy, .key_size = (uint32_t)size, .hash = hash};
        *slot = (uint32_t)map->count;
    }
    return &map->entries[*slot - 1];
}

int ncref_map_put(struct ncref_map *map, const char *key, const void *value,
                  struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_add(map, key, strlen(key));
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    entry->value = (void *)value;
    return NC_NOERR;
}

int ncref_map_rename(struct ncref_map *map, const char *old_key, const char *key,
                     struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_find(map, old_key, strlen(old_key));
    size_t size = strlen(key);
    const char *copy = copy_key(map, key, size);
    if (!copy)
        return NCREF_FAIL_MEMORY(err);
    *entry = (struct ncref_map_entry){copy, entry->value, (uint32_t)size, hash_of(key, size)};
    memset(map->slots, 0, map->slot_count * sizeof *map->slots);
    fill_slots(map);
    return NC_NOERR;
}

void *ncref_map_obtain(struct ncref_map *map, const void *key, size_t size, size_t value_size)
{
    struct ncref_map_entry *entry = ncref_map_add(map, key, size);
    if (entry && !entry->value)
        entry->value = calloc(1, value_size);
    return entry ? entry->value : NULL;
}

void ncref_map_reset(struct ncref_map *map, void (*free_value)(void *))
{
    for (size_t i = 0; free_value && i < map->count; i++)
        free_value(map->entries[i].value);
    while (map->keys) {
        struct ncref_map_page *older = map->keys->older;
        free(map->keys);
        map->keys = older;
    }
    free(map->entries);
    free(map->slots);
    *map = (struct ncref_map){0};
}
