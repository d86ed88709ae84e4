/* A set's text as a source for the tokenizer, inflated on the way if it is gzip or zstd. */
#ifndef NCREF_SOURCES_KERCHUNK_TEXT_H
#define NCREF_SOURCES_KERCHUNK_TEXT_H

#include "base/json.h"
#include "io/io.h"

struct ncref_set_text;

bool ncref_set_text_is_compressed(const uint8_t *start, size_t size);

/* Continues from `first`, a finished NCREF_SPAN_START request, and takes its body. */
int ncref_set_text_open(const struct ncref_settings *settings, struct ncref_request *first,
                        struct ncref_set_text **text, struct ncref_error *err);
/* Its context is a struct ncref_set_text. */
ncref_json_source ncref_set_text_read;
void ncref_set_text_free(struct ncref_set_text *text);

#endif
