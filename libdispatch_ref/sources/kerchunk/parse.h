/* Kerchunk's JSON reference sets, versions 0 and 1. */
#ifndef NCREF_SOURCES_KERCHUNK_PARSE_H
#define NCREF_SOURCES_KERCHUNK_PARSE_H

#include "base/json.h"
#include "sources/zarr/store.h"

/* Reads the set that `json` holds into a new store at `location`. It succeeds and leaves *store
 * null if the text shows no sign of being a set. Failures go to the tokenizer's `err`.
 * `is_private` says that the text is from ncref_set_print. */
int ncref_json_set_parse(const struct ncref_settings *settings, struct ncref_json *json,
                         const char *location, bool is_private, struct ncref_store **store);

/* text.c: the same for a file, which may become the recent set. `head` is a finished
 * NCREF_SPAN_START request, whose body it takes.
 */
int ncref_set_text_parse(const struct ncref_settings *settings, struct ncref_request *head,
                         struct ncref_store **store, struct ncref_error *err);
bool ncref_set_text_is_compressed(const uint8_t *start, size_t size);

#endif
