#include "sources/parquet/thrift.h"

#include "base/bytes.h"
#include "base/varint.h"

#define MAX_DEPTH 32
#define LONG_LIST 15
#define UUID_BYTES 16

void ncref_cursor_fail(struct ncref_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

struct ncref_cursor ncref_cursor_take(struct ncref_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > ncref_cursor_left(cursor)) {
        ncref_cursor_fail(cursor);
        return *cursor;
    }
    cursor->at += size;
    return (struct ncref_cursor){cursor->at - size, cursor->at, false};
}

uint64_t ncref_cursor_fixed(struct ncref_cursor *cursor, size_t size)
{
    struct ncref_cursor bytes = ncref_cursor_take(cursor, size);
    return bytes.failed ? 0 : ncref_load_le(bytes.at, size);
}

uint64_t ncref_cursor_varint(struct ncref_cursor *cursor)
{
    uint64_t value = 0;
    if (ncref_varint_take(&cursor->at, cursor->end, &value))
        return value;
    ncref_cursor_fail(cursor);
    return 0;
}

bool ncref_thrift_next(struct ncref_cursor *cursor, struct ncref_thrift_field *field)
{
    uint64_t header = ncref_cursor_fixed(cursor, 1);
    field->type = (enum ncref_thrift_type)(header & 0x0f);
    if (field->type == NCREF_THRIFT_STOP)
        return false;
    if (header >> 4)
        field->id += (int64_t)(header >> 4);
    else
        field->id = (uint16_t)(ncref_cursor_varint(cursor) >> 1);
    return !cursor->failed;
}

static uint64_t list_length(struct ncref_cursor *cursor, unsigned *item_type)
{
    uint64_t header = ncref_cursor_fixed(cursor, 1);
    *item_type = header & 0x0f;
    return header >> 4 == LONG_LIST ? ncref_cursor_varint(cursor) : header >> 4;
}

static void skip_value(struct ncref_cursor *cursor, unsigned type, int depth);

static void skip_field(struct ncref_cursor *cursor, struct ncref_thrift_field field, int depth)
{
    /* A boolean field is all in its header, but a boolean item takes a byte. */
    if (field.type != NCREF_THRIFT_TRUE && field.type != NCREF_THRIFT_FALSE)
        skip_value(cursor, field.type, depth);
}

static void skip_container(struct ncref_cursor *cursor, unsigned type, int depth)
{
    if (type == NCREF_THRIFT_STRUCT) {
        for (struct ncref_thrift_field field = {0}; ncref_thrift_next(cursor, &field);)
            skip_field(cursor, field, depth);
        return;
    }
    unsigned types = 0;
    bool is_map = type == NCREF_THRIFT_MAP;
    uint64_t count = is_map ? ncref_cursor_varint(cursor) : list_length(cursor, &types);
    if (is_map && count > 0)
        types = (unsigned)ncref_cursor_fixed(cursor, 1);
    for (uint64_t i = 0; i < count && !cursor->failed; i++) {
        if (is_map)
            skip_value(cursor, types >> 4, depth);
        skip_value(cursor, types & 0x0f, depth);
    }
}

static void skip_value(struct ncref_cursor *cursor, unsigned type, int depth)
{
    if (type == NCREF_THRIFT_STOP || type > NCREF_THRIFT_UUID || depth > MAX_DEPTH)
        ncref_cursor_fail(cursor);
    else if (type <= NCREF_THRIFT_I8)
        ncref_cursor_take(cursor, 1);
    else if (type <= NCREF_THRIFT_I64)
        ncref_cursor_varint(cursor);
    else if (type == NCREF_THRIFT_DOUBLE)
        ncref_cursor_take(cursor, sizeof(double));
    else if (type == NCREF_THRIFT_UUID)
        ncref_cursor_take(cursor, UUID_BYTES);
    else if (type == NCREF_THRIFT_BINARY)
        ncref_cursor_take(cursor, ncref_cursor_varint(cursor));
    else
        skip_container(cursor, type, depth + 1);
}

void ncref_thrift_skip(struct ncref_cursor *cursor, struct ncref_thrift_field field)
{
    skip_field(cursor, field, 0);
}

uint64_t ncref_thrift_number(struct ncref_cursor *cursor, struct ncref_thrift_field field)
{
    uint64_t zigzag = ncref_cursor_varint(cursor);
    if (field.type < NCREF_THRIFT_I16 || field.type > NCREF_THRIFT_I64 || zigzag & 1)
        ncref_cursor_fail(cursor);
    return zigzag >> 1;
}

uint32_t ncref_thrift_bits(struct ncref_cursor *cursor, struct ncref_thrift_field field)
{
    uint64_t zigzag = ncref_cursor_varint(cursor);
    if (field.type != NCREF_THRIFT_I32)
        ncref_cursor_fail(cursor);
    return (uint32_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
}

struct ncref_cursor ncref_thrift_binary(struct ncref_cursor *cursor,
                                        struct ncref_thrift_field field)
{
    if (field.type != NCREF_THRIFT_BINARY)
        ncref_cursor_fail(cursor);
    return ncref_cursor_take(cursor, ncref_cursor_varint(cursor));
}

uint64_t ncref_thrift_structs(struct ncref_cursor *cursor, struct ncref_thrift_field field)
{
    unsigned item_type = 0;
    uint64_t count = list_length(cursor, &item_type);
    if (field.type != NCREF_THRIFT_LIST || (count > 0 && item_type != NCREF_THRIFT_STRUCT) ||
        count > ncref_cursor_left(cursor))
        ncref_cursor_fail(cursor);
    return cursor->failed ? 0 : count;
}

static void put_byte(struct ncref_buf *out, uint64_t byte)
{
    ncref_buf_append(out, &(uint8_t){(uint8_t)byte}, 1);
}

static void put_header(struct ncref_thrift_writer *writer, int id, enum ncref_thrift_type type)
{
    if (id == 0)
        return;
    put_byte(writer->out, (uint64_t)(id - writer->last_id) << 4 | type);
    writer->last_id = id;
}

void ncref_thrift_put_i32(struct ncref_thrift_writer *writer, int id, uint64_t value)
{
    put_header(writer, id, NCREF_THRIFT_I32);
    ncref_varint_append(writer->out, value << 1);
}

void ncref_thrift_put_i64(struct ncref_thrift_writer *writer, int id, uint64_t value)
{
    put_header(writer, id, NCREF_THRIFT_I64);
    ncref_varint_append(writer->out, value << 1);
}

void ncref_thrift_put_text(struct ncref_thrift_writer *writer, int id, const char *text)
{
    put_header(writer, id, NCREF_THRIFT_BINARY);
    ncref_varint_append(writer->out, strlen(text));
    ncref_buf_puts(writer->out, text);
}

struct ncref_thrift_writer ncref_thrift_put_struct(struct ncref_thrift_writer *writer, int id)
{
    put_header(writer, id, NCREF_THRIFT_STRUCT);
    return (struct ncref_thrift_writer){.out = writer->out};
}

void ncref_thrift_put_list(struct ncref_thrift_writer *writer, int id, enum ncref_thrift_type type,
                           size_t count)
{
    put_header(writer, id, NCREF_THRIFT_LIST);
    put_byte(writer->out, count << 4 | type);
}

void ncref_thrift_end_struct(struct ncref_thrift_writer *writer)
{
    put_byte(writer->out, NCREF_THRIFT_STOP);
}
