/* Kerchunk's JSON reference sets, versions 0 and 1. */
#ifndef NCREF_REFS_JSON_PARSE_H
#define NCREF_REFS_JSON_PARSE_H

#include "base/json.h"
#include "refs/store.h"

/* Reads the set that `json` holds into a new memory store at `location`. NC_ENOTNC means that the
 * text shows no sign of being a set. `is_self_contained` is false if metadata had to be fetched
 * from targets, and may be null. Failures go to the tokenizer's `err`. */
int ncref_json_set_parse(struct ncref_json *json, const char *location, struct ncref_store **store,
                         bool *is_self_contained);

#endif
