#include "sources/parquet/thrift.h"

#include "base/bytes.h"
#include "base/varint.h"

#define MAX_DEPTH 32
#define LONG_LIST 15
#define UUID_BYTES 16

static void fail(struct ncref_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

struct ncref_cursor ncref_cursor_take(struct ncref_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > ncref_cursor_left(cursor)) {
        fail(cursor);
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
    fail(cursor);
    return 0;
}

static uint64_t list_length(struct ncref_cursor *cursor, unsigned *item_type)
{
    uint64_t header = ncref_cursor_fixed(cursor, 1);
    *item_type = header & 0x0f;
    return header >> 4 == LONG_LIST ? ncref_cursor_varint(cursor) : header >> 4;
}

static void skip_value(struct ncref_cursor *cursor, unsigned type, int depth);

/* `found` may be null. */
static void read_fields(struct ncref_cursor *cursor, int depth, struct ncref_thrift_struct *found)
{
    for (uint64_t id = 0, header; (header = ncref_cursor_fixed(cursor, 1)) & 0x0f;) {
        enum ncref_thrift_type type = (enum ncref_thrift_type)(header & 0x0f);
        id = header >> 4 ? id + (header >> 4) : (uint16_t)(ncref_cursor_varint(cursor) >> 1);
        const uint8_t *start = cursor->at;
        /* A boolean field is all in its header, but a boolean item takes a byte. */
        if (type != NCREF_THRIFT_TRUE && type != NCREF_THRIFT_FALSE)
            skip_value(cursor, type, depth);
        if (found && id < NCREF_THRIFT_IDS) {
            found->types[id] = type;
            found->values[id] = (struct ncref_cursor){start, cursor->at, false};
        }
    }
}

static void skip_items(struct ncref_cursor *cursor, bool is_map, int depth)
{
    unsigned types = 0;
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
        fail(cursor);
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
    else if (type == NCREF_THRIFT_STRUCT)
        read_fields(cursor, depth + 1, NULL);
    else
        skip_items(cursor, type == NCREF_THRIFT_MAP, depth + 1);
}

struct ncref_thrift_struct ncref_thrift_read(struct ncref_cursor *cursor, bool *failed)
{
    struct ncref_thrift_struct found = {.failed = failed};
    read_fields(cursor, 0, &found);
    *failed = *failed || cursor->failed;
    return found;
}

/* The bytes of a field whose type is from `first` to `last`, or none. */
static struct ncref_cursor value_of(const struct ncref_thrift_struct *parent, int id,
                                    enum ncref_thrift_type first, enum ncref_thrift_type last)
{
    if (parent->types[id] >= first && parent->types[id] <= last)
        return parent->values[id];
    *parent->failed |= parent->types[id] != NCREF_THRIFT_STOP;
    return (struct ncref_cursor){.failed = true};
}

uint64_t ncref_thrift_number(const struct ncref_thrift_struct *parent, int id)
{
    struct ncref_cursor value = value_of(parent, id, NCREF_THRIFT_I16, NCREF_THRIFT_I64);
    uint64_t zigzag = ncref_cursor_varint(&value);
    *parent->failed |= zigzag & 1;
    return zigzag >> 1;
}

uint32_t ncref_thrift_bits(const struct ncref_thrift_struct *parent, int id)
{
    struct ncref_cursor value = value_of(parent, id, NCREF_THRIFT_I32, NCREF_THRIFT_I32);
    uint64_t zigzag = ncref_cursor_varint(&value);
    return (uint32_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
}

struct ncref_cursor ncref_thrift_binary(const struct ncref_thrift_struct *parent, int id)
{
    struct ncref_cursor value = value_of(parent, id, NCREF_THRIFT_BINARY, NCREF_THRIFT_BINARY);
    return ncref_cursor_take(&value, ncref_cursor_varint(&value));
}

struct ncref_thrift_struct ncref_thrift_child(const struct ncref_thrift_struct *parent, int id)
{
    struct ncref_cursor value = value_of(parent, id, NCREF_THRIFT_STRUCT, NCREF_THRIFT_STRUCT);
    struct ncref_thrift_struct found = {.failed = parent->failed};
    read_fields(&value, 0, &found);
    return found;
}

struct ncref_cursor ncref_thrift_structs(const struct ncref_thrift_struct *parent, int id)
{
    struct ncref_cursor value = value_of(parent, id, NCREF_THRIFT_LIST, NCREF_THRIFT_LIST);
    unsigned item_type = 0;
    *parent->failed |= list_length(&value, &item_type) > 0 && item_type != NCREF_THRIFT_STRUCT;
    return value;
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
