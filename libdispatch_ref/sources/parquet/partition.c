#include "sources/parquet/partition.h"

#include "base/bytes.h"
#include "sources/parquet/table.h"

/* Both lie before the first place that a target can have in the pool. */
enum { NO_TARGET, INLINE_TARGET };

struct __attribute__((packed, aligned(4))) row {
    uint64_t offset; /* in the target, or of inline bytes in the pool */
    uint64_t length;
    uint32_t target; /* its place in the pool */
};

/* The pool follows the rows. */
struct partition {
    uint64_t row_count;
    struct row rows[];
};

static uint64_t cell(const struct ncref_parquet_table *table, enum ncref_column column, size_t row)
{
    return ((const uint64_t *)(const void *)table->cells[column].data)[row];
}

static size_t pooled_size(const struct ncref_parquet_table *table, uint64_t place)
{
    return ncref_load_le(table->pool.data + place - PARQUET_LENGTH_BYTES, PARQUET_LENGTH_BYTES);
}

static bool is_absent(const struct ncref_parquet_table *table, size_t row)
{
    return cell(table, NCREF_RAW, row) == NCREF_NULL_CELL &&
           cell(table, NCREF_PATH, row) == NCREF_NULL_CELL;
}

static int pack_row(const struct ncref_parquet_table *table, size_t i, struct row *row,
                    struct ncref_error *err)
{
    uint64_t raw = cell(table, NCREF_RAW, i);
    uint64_t path = cell(table, NCREF_PATH, i);
    *row = (struct row){.target = NO_TARGET};
    if (raw != NCREF_NULL_CELL)
        *row = (struct row){raw, pooled_size(table, raw), INLINE_TARGET};
    if (raw != NCREF_NULL_CELL || path == NCREF_NULL_CELL)
        return NC_NOERR;
    bool is_repeat = i > 0 && row[-1].target == path;
    if (!is_repeat && strlen((const char *)table->pool.data + path) != pooled_size(table, path))
        return NCREF_FAIL(err, NCREF_EBROKEN, "row %zu: the path holds a NUL", i);
    *row = (struct row){cell(table, NCREF_OFFSET, i), cell(table, NCREF_SIZE, i), (uint32_t)path};
    if ((row->offset == NCREF_NULL_CELL) != (row->length == NCREF_NULL_CELL))
        return NCREF_FAIL(err, NCREF_EBROKEN, "row %zu has only one of offset and size", i);
    if (row->offset == NCREF_NULL_CELL)
        row->offset = row->length = 0;
    return NC_NOERR;
}

static int pack(const struct ncref_parquet_table *table, struct ncref_block *block,
                struct ncref_error *err)
{
    size_t count = table->rows;
    while (count > 0 && is_absent(table, count - 1)) /* files are padded to record_size */
        count--;
    size_t pool_offset = sizeof(struct partition) + count * sizeof(struct row);
    NCREF_TRY(ncref_block_resize(block, pool_offset + table->pool.size, err));
    struct partition *partition = (void *)block->data;
    partition->row_count = count;
    for (size_t i = 0; i < count; i++)
        NCREF_TRY(pack_row(table, i, &partition->rows[i], err));
    if (table->pool.size > 0)
        memcpy(block->data + pool_offset, table->pool.data, table->pool.size);
    return NC_NOERR;
}

int ncref_partition_parse(const uint8_t *file, size_t size, uint64_t max_rows,
                          struct ncref_block *partition, struct ncref_error *err)
{
    struct ncref_parquet_table table = {0};
    int status = ncref_parquet_table_read(&table, file, size, max_rows, err);
    if (status == NC_NOERR)
        status = pack(&table, partition, err);
    if (status != NC_NOERR)
        ncref_block_reset(partition);
    ncref_parquet_table_reset(&table);
    return status;
}

void ncref_partition_get(const struct ncref_block *partition, uint64_t row, struct ncref_ref *ref)
{
    const struct partition *packed = (const void *)partition->data;
    const uint8_t *pool = (const uint8_t *)(packed->rows + packed->row_count);
    *ref = (struct ncref_ref){.scratch = ref->scratch};
    if (row >= packed->row_count || packed->rows[row].target == NO_TARGET)
        return;
    struct row found = packed->rows[row];
    ref->length = found.length;
    if (found.target == INLINE_TARGET) {
        ref->kind = NCREF_REF_INLINE;
        ref->bytes = pool + found.offset;
        return;
    }
    ref->kind = found.offset == 0 && found.length == 0 ? NCREF_REF_OBJECT : NCREF_REF_RANGE;
    ref->target = (const char *)pool + found.target;
    ref->offset = found.offset;
}
