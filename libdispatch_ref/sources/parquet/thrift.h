/* Thrift's compact protocol, as far as Parquet's footers and page headers use it. */
#ifndef NCREF_SOURCES_PARQUET_THRIFT_H
#define NCREF_SOURCES_PARQUET_THRIFT_H

#include "base/buf.h"

#include <stdint.h>

enum ncref_thrift_type {
    NCREF_THRIFT_STOP,
    NCREF_THRIFT_TRUE,
    NCREF_THRIFT_FALSE,
    NCREF_THRIFT_I8,
    NCREF_THRIFT_I16,
    NCREF_THRIFT_I32,
    NCREF_THRIFT_I64,
    NCREF_THRIFT_DOUBLE,
    NCREF_THRIFT_BINARY,
    NCREF_THRIFT_LIST,
    NCREF_THRIFT_SET,
    NCREF_THRIFT_MAP,
    NCREF_THRIFT_STRUCT,
    NCREF_THRIFT_UUID,
};

/* Bytes being read. The first failure sticks, and from then on they appear to have ended. */
struct ncref_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

/* The next `size` bytes as a cursor of their own, which has failed if they are not all there. */
struct ncref_cursor ncref_cursor_take(struct ncref_cursor *cursor, uint64_t size);
/* A little-endian integer of at most 8 bytes. */
uint64_t ncref_cursor_fixed(struct ncref_cursor *cursor, size_t size);
uint64_t ncref_cursor_varint(struct ncref_cursor *cursor);

static inline size_t ncref_cursor_left(const struct ncref_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

#define NCREF_THRIFT_IDS 12 /* fields with higher ids are passed over */

/* Where the fields of a struct lie, by their ids. One that it lacks has the type STOP. */
struct ncref_thrift_struct {
    bool *failed; /* the caller's; set if the bytes are damaged or a field has another type */
    enum ncref_thrift_type types[NCREF_THRIFT_IDS];
    struct ncref_cursor values[NCREF_THRIFT_IDS];
};

/* Reads the struct at the cursor, and moves past it. */
struct ncref_thrift_struct ncref_thrift_read(struct ncref_cursor *cursor, bool *failed);

/* A field's value, which is 0 or empty if the struct lacks it. A number must not be negative. */
uint64_t ncref_thrift_number(const struct ncref_thrift_struct *parent, int id);
uint32_t ncref_thrift_bits(const struct ncref_thrift_struct *parent, int id);
struct ncref_cursor ncref_thrift_binary(const struct ncref_thrift_struct *parent, int id);
struct ncref_thrift_struct ncref_thrift_child(const struct ncref_thrift_struct *parent, int id);
/* A list of structs. The caller reads them until nothing is left. */
struct ncref_cursor ncref_thrift_structs(const struct ncref_thrift_struct *parent, int id);

/* Writing. `last_id` starts at 0 for each struct, and ids ascend by at most 15. */
struct ncref_thrift_writer {
    struct ncref_buf *out;
    int last_id;
};

void ncref_thrift_put_i32(struct ncref_thrift_writer *writer, int id, uint64_t value);
void ncref_thrift_put_i64(struct ncref_thrift_writer *writer, int id, uint64_t value);
/* An id of 0 puts an item of a list. */
void ncref_thrift_put_text(struct ncref_thrift_writer *writer, int id, const char *text);
struct ncref_thrift_writer ncref_thrift_put_struct(struct ncref_thrift_writer *writer, int id);
/* Of fewer than 15 items, which then follow. */
void ncref_thrift_put_list(struct ncref_thrift_writer *writer, int id, enum ncref_thrift_type type,
                           size_t count);
void ncref_thrift_end_struct(struct ncref_thrift_writer *writer);

#endif
