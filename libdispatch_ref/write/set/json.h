/* Writing a data set as a Kerchunk JSON set, version 1: metadata first, then chunks in order. */
#ifndef NCREF_WRITE_SET_JSON_H
#define NCREF_WRITE_SET_JSON_H

#include "write/set/contents.h"
#include "write/set/sink.h"

int ncref_json_set_write(struct ncref_set_contents *contents, struct ncref_set_sink *sink,
                         struct ncref_error *err);

/* Going away: use ncref_set_print and ncref_set_write. */
int ncref_json_set_print(const struct ncref_store *store, struct ncref_buf *text,
                         struct ncref_error *err);
int ncref_store_write_set(struct ncref_store *store, const char *path,
                          const struct ncref_set_options *options, struct ncref_error *err);

#endif
