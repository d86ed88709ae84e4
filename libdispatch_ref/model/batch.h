/* Keys of a store's folder, fetched together. */
#ifndef NCREF_MODEL_BATCH_H
#define NCREF_MODEL_BATCH_H

#include "io/io.h"

/* Starts zeroed. It owns each request's location and body. */
struct ncref_key_batch {
    struct ncref_request *requests;
    size_t count;
    size_t capacity;
};

/* Appends a copy of `request`, for `key` inside `folder`. */
int ncref_key_batch_add(struct ncref_key_batch *batch, const char *folder, const char *key,
                        const struct ncref_request *request, struct ncref_error *err);
/* The same for a location, which it copies. */
int ncref_key_batch_add_location(struct ncref_key_batch *batch, const char *location,
                                 const struct ncref_request *request, struct ncref_error *err);
void ncref_key_batch_reset(struct ncref_key_batch *batch);

#endif
