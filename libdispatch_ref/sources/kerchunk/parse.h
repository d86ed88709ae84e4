/* Kerchunk's JSON reference sets, versions 0 and 1. */
#ifndef NCREF_SOURCES_KERCHUNK_PARSE_H
#define NCREF_SOURCES_KERCHUNK_PARSE_H

#include "base/json.h"
#include "sources/zarr/store.h"

/* Reads the set that `json` holds into a new memory store at `location`. It succeeds and leaves
 * *store null if the text shows no sign of being a set. `is_self_contained` is false if metadata
 * had to be fetched from targets, and may be null. Failures go to the tokenizer's `err`. */
int ncref_json_set_parse(const struct ncref_settings *settings, struct ncref_json *json,
                         const char *location, struct ncref_store **store, bool *is_self_contained);

/* Reads what ncref_set_print made, as a data set at `location`. */
int ncref_set_parse(const struct ncref_settings *settings, const char *location, const void *text,
                    size_t size, struct ncref_dataset **dataset, struct ncref_error *err);

#endif
