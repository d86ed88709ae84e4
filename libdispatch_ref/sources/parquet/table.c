/* Follows a file's footer to the pages of its columns. */
#include "sources/parquet/table.h"

#include "base/bytes.h"

#include <inttypes.h>

#define NO_POSITION UINT64_MAX

struct footer {
    struct ncref_cursor file;
    uint64_t rows;
    uint64_t positions[NCREF_COLUMNS]; /* among the file's columns */
    struct ncref_column_chunk chunks[NCREF_COLUMNS];
    struct ncref_cursor row_groups;
    uint64_t row_group_count;
    bool names_other_files;
};

struct schema_element {
    struct ncref_cursor name;
    uint64_t type;
    uint64_t repetition;
    uint64_t children;
};

static struct schema_element read_schema_element(struct ncref_cursor *input)
{
    struct schema_element element = {0};
    for (struct ncref_thrift_field field = {0}; ncref_thrift_next(input, &field);) {
        if (field.id == SCHEMA_TYPE)
            element.type = ncref_thrift_number(input, field);
        else if (field.id == SCHEMA_REPETITION)
            element.repetition = ncref_thrift_number(input, field);
        else if (field.id == SCHEMA_NAME)
            element.name = ncref_thrift_binary(input, field);
        else if (field.id == SCHEMA_CHILDREN)
            element.children = ncref_thrift_number(input, field);
        else
            ncref_thrift_skip(input, field);
    }
    return element;
}

static void note_column(struct footer *footer, const struct schema_element *element,
                        uint64_t position)
{
    size_t size = ncref_cursor_left(&element->name);
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++) {
        const char *name = ncref_column_names[column];
        if (!element->name.at || size != strlen(name) || memcmp(element->name.at, name, size) != 0)
            continue;
        footer->positions[column] = position;
        footer->chunks[column] =
            (struct ncref_column_chunk){.type = element->type,
                                        .is_optional = element->repetition == REPETITION_OPTIONAL,
                                        .column = column};
    }
}

/* The schema is a tree in preorder, and only its leaves have data. */
static void read_schema(struct ncref_cursor *input, uint64_t count, struct footer *footer)
{
    uint64_t position = 0;
    uint64_t nested = 0; /* elements to come that are not the root's own children */
    for (uint64_t i = 0; i < count && !input->failed; i++) {
        struct schema_element element = read_schema_element(input);
        if (i == 0)
            continue;
        if (nested == 0 && element.children == 0 && element.repetition <= REPETITION_OPTIONAL)
            note_column(footer, &element, position);
        position += element.children == 0;
        nested += element.children - (nested > 0);
    }
}

static int read_footer(const uint8_t *file, size_t size, struct footer *footer,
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
    footer->file = (struct ncref_cursor){file, file + size - length, false};
    struct ncref_cursor input = {footer->file.end, file + size, false};
    for (struct ncref_thrift_field field = {0}; ncref_thrift_next(&input, &field);) {
        if (field.id == FILE_ROW_GROUPS) {
            footer->row_groups = input;
            footer->row_group_count = ncref_thrift_structs(&footer->row_groups, field);
        }
        if (field.id == FILE_SCHEMA)
            read_schema(&input, ncref_thrift_structs(&input, field), footer);
        else if (field.id == FILE_ROWS)
            footer->rows = ncref_thrift_number(&input, field);
        else
            ncref_thrift_skip(&input, field);
    }
    return input.failed ? NCREF_FAIL_PARQUET(err) : NC_NOERR;
}

static void read_column_metadata(struct ncref_cursor *input, struct ncref_cursor file,
                                 struct ncref_column_chunk *chunk)
{
    uint64_t data_offset = 0;
    uint64_t dictionary_offset = 0;
    for (struct ncref_thrift_field field = {0}; ncref_thrift_next(input, &field);) {
        if (field.id == COLUMN_COMPRESSION)
            chunk->compression = ncref_thrift_number(input, field);
        else if (field.id == COLUMN_DATA_OFFSET)
            data_offset = ncref_thrift_number(input, field);
        else if (field.id == COLUMN_DICTIONARY_OFFSET)
            dictionary_offset = ncref_thrift_number(input, field);
        else
            ncref_thrift_skip(input, field);
    }
    chunk->pages = file;
    ncref_cursor_take(&chunk->pages, dictionary_offset ? dictionary_offset : data_offset);
}

static void read_column_chunk(struct ncref_cursor *input, uint64_t position, struct footer *footer)
{
    enum ncref_column column = 0;
    while (column < NCREF_COLUMNS && footer->positions[column] != position)
        column++;
    for (struct ncref_thrift_field field = {0}; ncref_thrift_next(input, &field);) {
        if (field.id == CHUNK_FILE) {
            struct ncref_cursor name = ncref_thrift_binary(input, field);
            footer->names_other_files |= ncref_cursor_left(&name) > 0;
        } else if (field.id == CHUNK_METADATA && column < NCREF_COLUMNS) {
            read_column_metadata(input, footer->file, &footer->chunks[column]);
        } else {
            ncref_thrift_skip(input, field);
        }
    }
}

/* Points `chunks` at the next row group, and returns its number of rows. */
static uint64_t next_row_group(struct footer *footer)
{
    struct ncref_cursor *input = &footer->row_groups;
    uint64_t rows = 0;
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++)
        ncref_cursor_fail(&footer->chunks[column].pages);
    for (struct ncref_thrift_field field = {0}; ncref_thrift_next(input, &field);) {
        if (field.id == GROUP_ROWS) {
            rows = ncref_thrift_number(input, field);
        } else if (field.id == GROUP_COLUMNS) {
            uint64_t count = ncref_thrift_structs(input, field);
            for (uint64_t position = 0; position < count; position++)
                read_column_chunk(input, position, footer);
        } else {
            ncref_thrift_skip(input, field);
        }
    }
    return rows;
}

static int read_row_group(struct ncref_parquet_table *table, struct footer *footer,
                          struct ncref_error *err)
{
    uint64_t rows = next_row_group(footer);
    if (footer->row_groups.failed || rows > footer->rows - table->rows)
        return NCREF_FAIL_PARQUET(err);
    if (footer->names_other_files)
        return NCREF_FAIL(err, NCREF_EBROKEN, "its columns lie in other files");
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++) {
        struct ncref_block *block = &table->cells[column];
        NCREF_TRY(ncref_block_resize(block, footer->rows * sizeof(uint64_t), err));
        uint64_t *cells = (uint64_t *)(void *)block->data + table->rows;
        if (footer->positions[column] == NO_POSITION) {
            memset(cells, UINT8_MAX, rows * sizeof *cells);
            continue;
        }
        int status =
            ncref_parquet_read_column(&footer->chunks[column], cells, rows, &table->pool, err);
        if (status != NC_NOERR) {
            ncref_error_prefix(err, "column \"%s\"", ncref_column_names[column]);
            return status;
        }
    }
    table->rows += rows;
    return NC_NOERR;
}

int ncref_parquet_table_read(struct ncref_parquet_table *table, const uint8_t *file, size_t size,
                             uint64_t max_rows, struct ncref_error *err)
{
    struct footer footer = {.positions = {NO_POSITION, NO_POSITION, NO_POSITION, NO_POSITION}};
    NCREF_TRY(read_footer(file, size, &footer, err));
    if (footer.positions[NCREF_PATH] == NO_POSITION && footer.positions[NCREF_RAW] == NO_POSITION)
        return NCREF_FAIL(err, NCREF_EBROKEN, "there is no column \"path\" and no column \"raw\"");
    if (footer.rows > max_rows)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "it has %" PRIu64 " rows, but the store's record_size is %" PRIu64,
                          footer.rows, max_rows);
    for (uint64_t i = 0; i < footer.row_group_count; i++)
        NCREF_TRY(read_row_group(table, &footer, err));
    return table->rows == footer.rows ? NC_NOERR : NCREF_FAIL_PARQUET(err);
}

void ncref_parquet_table_reset(struct ncref_parquet_table *table)
{
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++)
        ncref_block_reset(&table->cells[column]);
    ncref_block_reset(&table->pool);
    table->rows = 0;
}
