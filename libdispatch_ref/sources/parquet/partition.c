/* Follows a file's footer to the pages of its columns, and packs their cells into rows. */
#include "sources/parquet/partition.h"

#include "base/bytes.h"
#include "sources/parquet/format.h"

#include <inttypes.h>

#define NO_POSITION UINT64_MAX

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

/* A file that is being read. See format.h for cells and the pool. */
struct table {
    struct ncref_cursor file;          /* up to its footer */
    uint64_t positions[NCREF_COLUMNS]; /* among the file's columns; a missing one is all null */
    struct ncref_column_chunk chunks[NCREF_COLUMNS];
    uint64_t rows; /* as the footer says */
    uint64_t rows_read;
    struct ncref_block cells[NCREF_COLUMNS];
    struct ncref_block pool;
};

/* The schema is a tree in preorder, and only its leaves have data. */
static void read_schema(struct table *table, struct ncref_cursor elements, bool *failed)
{
    uint64_t position = 0;
    uint64_t nested = 0; /* elements to come that are not the root's own children */
    for (bool is_root = true; ncref_cursor_left(&elements) > 0; is_root = false) {
        struct ncref_thrift_struct element = ncref_thrift_read(&elements, failed);
        if (is_root)
            continue;
        struct ncref_cursor name = ncref_thrift_binary(&element, SCHEMA_NAME);
        uint64_t repetition = ncref_thrift_number(&element, SCHEMA_REPETITION);
        uint64_t children = ncref_thrift_number(&element, SCHEMA_CHILDREN);
        bool is_flat = nested == 0 && children == 0 && repetition <= REPETITION_OPTIONAL;
        for (enum ncref_column column = 0; is_flat && column < NCREF_COLUMNS; column++) {
            const char *wanted = ncref_column_names[column];
            size_t size = strlen(wanted);
            if (!name.at || ncref_cursor_left(&name) != size || memcmp(name.at, wanted, size) != 0)
                continue;
            table->positions[column] = position;
            table->chunks[column] =
                (struct ncref_column_chunk){.type = ncref_thrift_number(&element, SCHEMA_TYPE),
                                            .is_optional = repetition == REPETITION_OPTIONAL,
                                            .column = column};
        }
        position += children == 0;
        nested += children - (nested > 0);
    }
}

/* Points `chunks` at the pages of a row group. False if some lie in other files. */
static bool find_pages(struct table *table, const struct ncref_thrift_struct *group)
{
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++)
        table->chunks[column].pages = (struct ncref_cursor){.failed = true};
    struct ncref_cursor list = ncref_thrift_structs(group, GROUP_COLUMNS);
    for (uint64_t position = 0; ncref_cursor_left(&list) > 0; position++) {
        struct ncref_thrift_struct entry = ncref_thrift_read(&list, group->failed);
        struct ncref_cursor other_file = ncref_thrift_binary(&entry, CHUNK_FILE);
        if (ncref_cursor_left(&other_file) > 0)
            return false;
        for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++) {
            if (table->positions[column] != position || !entry.types[CHUNK_METADATA])
                continue;
            struct ncref_thrift_struct metadata = ncref_thrift_child(&entry, CHUNK_METADATA);
            uint64_t dictionary = ncref_thrift_number(&metadata, COLUMN_DICTIONARY_OFFSET);
            uint64_t data = ncref_thrift_number(&metadata, COLUMN_DATA_OFFSET);
            table->chunks[column].compression = ncref_thrift_number(&metadata, COLUMN_COMPRESSION);
            table->chunks[column].pages = table->file;
            ncref_cursor_take(&table->chunks[column].pages, dictionary ? dictionary : data);
        }
    }
    return true;
}

static int read_row_group(struct table *table, struct ncref_cursor *groups, struct ncref_error *err)
{
    bool failed = false;
    struct ncref_thrift_struct group = ncref_thrift_read(groups, &failed);
    uint64_t rows = ncref_thrift_number(&group, GROUP_ROWS);
    bool is_in_file = find_pages(table, &group);
    if (failed || rows > table->rows - table->rows_read)
        return NCREF_FAIL_PARQUET(err);
    if (!is_in_file)
        return NCREF_FAIL(err, NCREF_EBROKEN, "its columns lie in other files");
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++) {
        NCREF_TRY(ncref_block_resize(&table->cells[column], table->rows * sizeof(uint64_t), err));
        uint64_t *cells = (uint64_t *)(void *)table->cells[column].data + table->rows_read;
        if (table->positions[column] == NO_POSITION) {
            memset(cells, UINT8_MAX, rows * sizeof *cells);
            continue;
        }
        int status =
            ncref_parquet_read_column(&table->chunks[column], cells, rows, &table->pool, err);
        if (status != NC_NOERR) {
            ncref_error_prefix(err, "column \"%s\"", ncref_column_names[column]);
            return status;
        }
    }
    table->rows_read += rows;
    return NC_NOERR;
}

static int read_table(struct table *table, const uint8_t *file, size_t size, uint64_t max_rows,
                      struct ncref_error *err)
{
    size_t tail_bytes = PARQUET_LENGTH_BYTES + PARQUET_MAGIC_BYTES;
    if (size < PARQUET_MAGIC_BYTES + tail_bytes ||
        memcmp(file + size - PARQUET_MAGIC_BYTES, PARQUET_MAGIC, PARQUET_MAGIC_BYTES) != 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "this is no Parquet file, or it is cut short");
    size -= tail_bytes;
    size_t length = ncref_load_le(file + size, PARQUET_LENGTH_BYTES);
    if (length > size)
        return NCREF_FAIL_PARQUET(err);
    table->file = (struct ncref_cursor){file, file + size - length, false};

    bool failed = false;
    struct ncref_thrift_struct footer =
        ncref_thrift_read(&(struct ncref_cursor){table->file.end, file + size, false}, &failed);
    read_schema(table, ncref_thrift_structs(&footer, FILE_SCHEMA), &failed);
    table->rows = ncref_thrift_number(&footer, FILE_ROWS);
    struct ncref_cursor groups = ncref_thrift_structs(&footer, FILE_ROW_GROUPS);
    if (failed)
        return NCREF_FAIL_PARQUET(err);
    if (table->positions[NCREF_PATH] == NO_POSITION && table->positions[NCREF_RAW] == NO_POSITION)
        return NCREF_FAIL(err, NCREF_EBROKEN, "there is no column \"path\" and no column \"raw\"");
    if (table->rows > max_rows)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "it has %" PRIu64 " rows, but the store's record_size is %" PRIu64,
                          table->rows, max_rows);
    while (ncref_cursor_left(&groups) > 0)
        NCREF_TRY(read_row_group(table, &groups, err));
    return table->rows_read == table->rows ? NC_NOERR : NCREF_FAIL_PARQUET(err);
}

static uint64_t cell(const struct table *table, enum ncref_column column, size_t row)
{
    return ((const uint64_t *)(const void *)table->cells[column].data)[row];
}

static size_t pooled_size(const struct table *table, uint64_t place)
{
    return ncref_load_le(table->pool.data + place - PARQUET_LENGTH_BYTES, PARQUET_LENGTH_BYTES);
}

static bool is_absent(const struct table *table, size_t row)
{
    return cell(table, NCREF_RAW, row) == NCREF_NULL_CELL &&
           cell(table, NCREF_PATH, row) == NCREF_NULL_CELL;
}

static int pack_row(const struct table *table, size_t i, struct row *row, struct ncref_error *err)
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

static int pack(const struct table *table, struct ncref_block *block, struct ncref_error *err)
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
    struct table table = {.positions = {NO_POSITION, NO_POSITION, NO_POSITION, NO_POSITION}};
    int status = read_table(&table, file, size, max_rows, err);
    if (status == NC_NOERR)
        status = pack(&table, partition, err);
    if (status != NC_NOERR)
        ncref_block_reset(partition);
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++)
        ncref_block_reset(&table.cells[column]);
    ncref_block_reset(&table.pool);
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
