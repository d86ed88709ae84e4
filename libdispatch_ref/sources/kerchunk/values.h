/* The values of a set's keys: ["url"], ["url", offset, length], and strings of inline bytes. */
#ifndef NCREF_SOURCES_KERCHUNK_VALUES_H
#define NCREF_SOURCES_KERCHUNK_VALUES_H

#include "base/json.h"
#include "model/ref_list.h"

/* Starts zeroed but for the first two. It appends to `list`. */
struct ncref_value_reader {
    struct ncref_ref_list *list;
    bool takes_pieces; /* further offsets and lengths, as ncref_set_print writes them */
    struct ncref_buf last_spelling; /* of a target, with its quotes: most references repeat it */
    uint32_t last_target;
    struct ncref_buf text;
};

/* Reads a value and appends its reference. Failures go to the tokenizer. */
bool ncref_value_read(struct ncref_value_reader *reader, struct ncref_json *json);

/* Reads a string and appends the bytes that it stands for to `bytes`. */
bool ncref_value_read_inline(struct ncref_value_reader *reader, struct ncref_json *json,
                             struct ncref_buf *bytes);

void ncref_value_reader_reset(struct ncref_value_reader *reader);

#endif
