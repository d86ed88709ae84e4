/* Writing a store as a Kerchunk JSON set, version 1: metadata first, then chunks in order. */
#ifndef NCREF_REFS_JSON_WRITE_H
#define NCREF_REFS_JSON_WRITE_H

#include "refs/json/sink.h"
#include "refs/set_naming.h"

int ncref_json_set_write(struct ncref_set_naming *naming, struct ncref_set_sink *sink,
                         struct ncref_error *err);

/* Appends the set with its targets as they are, secrets and all, to hand it to another process. */
int ncref_json_set_print(const struct ncref_store *store, struct ncref_buf *text,
                         struct ncref_error *err);

#endif
