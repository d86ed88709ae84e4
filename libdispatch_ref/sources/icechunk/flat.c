/* A table starts with the distance back to its vtable. That has its own size, the table's, and then
 * each field's place in the table. Tables, vectors and strings are reached by forward offsets. */
#include "sources/icechunk/flat.h"

#include "base/bytes.h"

#define OFFSET_BYTES 4
#define VTABLE_HEADER_BYTES 4

static bool holds(struct ncref_flat *flat, size_t at, size_t size)
{
    bool is_inside = at <= flat->size && size <= flat->size - at;
    flat->is_damaged |= !is_inside;
    return is_inside;
}

uint64_t ncref_flat_load(struct ncref_flat *flat, size_t at, size_t size)
{
    return holds(flat, at, size) ? ncref_load_le(flat->bytes + at, size) : 0;
}

/* The position of a field, or 0. */
static size_t find_field(struct ncref_flat *flat, size_t table, int slot)
{
    if (table == 0)
        return 0;
    size_t vtable = table - (size_t)(int32_t)ncref_flat_load(flat, table, OFFSET_BYTES);
    size_t entry = VTABLE_HEADER_BYTES + 2 * (size_t)slot;
    if (entry + 2 > ncref_flat_load(flat, vtable, 2))
        return 0;
    size_t place = ncref_flat_load(flat, vtable + entry, 2);
    return place > 0 ? table + place : 0;
}

static size_t follow(struct ncref_flat *flat, size_t at)
{
    size_t offset = ncref_flat_load(flat, at, OFFSET_BYTES);
    flat->is_damaged |= offset == 0;
    return offset > 0 ? at + offset : 0;
}

size_t ncref_flat_root(struct ncref_flat *flat)
{
    return follow(flat, 0);
}

size_t ncref_flat_table(struct ncref_flat *flat, size_t table, int slot)
{
    size_t field = find_field(flat, table, slot);
    return field ? follow(flat, field) : 0;
}

uint64_t ncref_flat_number(struct ncref_flat *flat, size_t table, int slot, size_t size)
{
    size_t field = find_field(flat, table, slot);
    return field ? ncref_flat_load(flat, field, size) : 0;
}

const uint8_t *ncref_flat_struct(struct ncref_flat *flat, size_t table, int slot, size_t size)
{
    size_t field = find_field(flat, table, slot);
    return field && holds(flat, field, size) ? flat->bytes + field : NULL;
}

static struct ncref_flat_vector find_vector(struct ncref_flat *flat, size_t table, int slot,
                                            size_t item_size)
{
    size_t at = ncref_flat_table(flat, table, slot);
    size_t count = at ? ncref_flat_load(flat, at, OFFSET_BYTES) : 0;
    if (at == 0 || !holds(flat, at + OFFSET_BYTES, count * item_size))
        return (struct ncref_flat_vector){0};
    return (struct ncref_flat_vector){at + OFFSET_BYTES, count};
}

struct ncref_slice ncref_flat_bytes(struct ncref_flat *flat, size_t table, int slot)
{
    struct ncref_flat_vector bytes = find_vector(flat, table, slot, 1);
    return (struct ncref_slice){bytes.start ? (const char *)flat->bytes + bytes.start : NULL,
                                bytes.count};
}

struct ncref_flat_vector ncref_flat_vector(struct ncref_flat *flat, size_t table, int slot,
                                           size_t item_size)
{
    struct ncref_flat_vector vector = find_vector(flat, table, slot, item_size);
    flat->is_damaged |= vector.start == 0;
    return vector;
}

struct ncref_flat_vector ncref_flat_tables(struct ncref_flat *flat, size_t table, int slot)
{
    return ncref_flat_vector(flat, table, slot, OFFSET_BYTES);
}

size_t ncref_flat_table_at(struct ncref_flat *flat, struct ncref_flat_vector tables, size_t i)
{
    flat->is_damaged |= i >= tables.count;
    return i < tables.count ? follow(flat, tables.start + i * OFFSET_BYTES) : 0;
}
