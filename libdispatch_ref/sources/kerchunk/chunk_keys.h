/* Chunk keys that wait for their arrays.
 *
 * A key may come before its .zarray, and only that tells where the array's path ends: in "a/0/1"
 * the array may be "a" or "a/0". So a key is kept as a head, which ends before its last run of
 * numbers, and those numbers, in about five bytes. */
#ifndef NCREF_SOURCES_KERCHUNK_CHUNK_KEYS_H
#define NCREF_SOURCES_KERCHUNK_CHUNK_KEYS_H

#include "base/json.h"
#include "sources/zarr/store.h"

#define NCREF_MOST_KEY_NUMBERS 63

struct ncref_chunk_key {
    uint32_t head;
    int count;
    uint64_t slashes; /* bit i: a '/' and not a '.' follows number i */
    uint64_t numbers[NCREF_MOST_KEY_NUMBERS];
};

/* Starts zeroed. */
struct ncref_chunk_keys {
    struct ncref_map heads;
    uint32_t *counts; /* of each head's keys */
    size_t count_capacity;
    struct ncref_buf expected_start; /* a quote and a head, as the JSON spells it */
    uint32_t expected_head;
    uint8_t *packed; /* one key for each reference in the store's list, in its order */
    size_t size;
    size_t capacity;
};

/* Takes a key's text apart. `is_chunk` is false if no array could own it. */
int ncref_chunk_keys_split(struct ncref_chunk_keys *keys, const char *text, size_t size,
                           struct ncref_chunk_key *key, bool *is_chunk, struct ncref_error *err);

/* Most keys have the head of the one before. So after a key of `size` bytes, given as the JSON
 * spells it, the second function can take the next straight from the text. It may decline. */
void ncref_chunk_keys_expect(struct ncref_chunk_keys *keys, const struct ncref_chunk_key *key,
                             struct ncref_json_span spelling, size_t size);
bool ncref_chunk_keys_accept(const struct ncref_chunk_keys *keys, struct ncref_json *json,
                             struct ncref_chunk_key *key);

/* Appends a key's text. */
void ncref_chunk_keys_spell(const struct ncref_chunk_keys *keys, const struct ncref_chunk_key *key,
                            struct ncref_buf *text);

/* Records the key of the reference that was just added to the list. */
int ncref_chunk_keys_add(struct ncref_chunk_keys *keys, const struct ncref_chunk_key *key,
                         struct ncref_error *err);

/* Enters each reference in the table of its array. A key that no Zarr reader
 * would ask for is passed over. */
int ncref_chunk_keys_assign(const struct ncref_chunk_keys *keys, struct ncref_store *store,
                            struct ncref_error *err);

void ncref_chunk_keys_reset(struct ncref_chunk_keys *keys);

#endif
