#include "write/set/parquet_rows.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "base/varint.h"
#include "sources/parquet/thrift.h"

#define LEVEL_BYTES 1
#define INDEX_BYTES 2 /* so a file can name 65536 targets */
#define FORMAT_VERSION 1

/* Where a column lies in the file. */
struct extent {
    uint64_t start;
    uint64_t data_offset;
    uint64_t end;
    uint64_t plain_bytes;
};

static void put_fixed(struct ncref_buf *out, uint64_t value, size_t size)
{
    char *bytes = ncref_buf_extend(out, size);
    if (bytes)
        ncref_store_le(bytes, value, size);
}

static void put_byte_array(struct ncref_buf *out, const void *bytes, size_t size)
{
    put_fixed(out, size, PARQUET_LENGTH_BYTES);
    ncref_buf_append(out, bytes, size);
}

static void put_raw(struct ncref_buf *out, const void *bytes, size_t size)
{
    if (!ncref_parquet_is_base64(bytes, size)) {
        put_byte_array(out, bytes, size);
        return;
    }
    struct ncref_buf text = {0};
    ncref_buf_puts(&text, PARQUET_BASE64);
    ncref_base64_encode(bytes, size, &text);
    put_byte_array(out, text.data, text.size);
    out->failed = out->failed || text.failed;
    ncref_buf_reset(&text);
}

static void end_run(struct ncref_run_list *runs, size_t value_bytes)
{
    if (runs->length == 0)
        return;
    ncref_varint_append(&runs->bytes, runs->length << 1);
    put_fixed(&runs->bytes, runs->value, value_bytes);
    runs->length = 0;
}

static void add_to_runs(struct ncref_run_list *runs, uint64_t value, size_t value_bytes)
{
    if (value != runs->value)
        end_run(runs, value_bytes);
    runs->value = value;
    runs->length++;
}

static void add_path(struct ncref_parquet_rows *rows, const char *path)
{
    size_t known = rows->paths.count;
    const struct ncref_map_entry *entry = ncref_map_add(&rows->paths, path, strlen(path));
    if (!entry) {
        rows->values[NCREF_PATH].failed = true;
        return;
    }
    if (rows->paths.count > known)
        put_byte_array(&rows->values[NCREF_PATH], path, entry->key_size);
    add_to_runs(&rows->path_indices, (uint64_t)(entry - rows->paths.entries), INDEX_BYTES);
}

void ncref_parquet_rows_add(struct ncref_parquet_rows *rows, const struct ncref_ref *ref,
                            const char *path)
{
    bool is_range = ref->kind == NCREF_REF_RANGE;
    add_to_runs(&rows->is_defined[NCREF_PATH], path != NULL, LEVEL_BYTES);
    add_to_runs(&rows->is_defined[NCREF_RAW], ref->kind == NCREF_REF_INLINE, LEVEL_BYTES);
    if (path)
        add_path(rows, path);
    put_fixed(&rows->values[NCREF_OFFSET], is_range ? ref->offset : 0, sizeof(int64_t));
    put_fixed(&rows->values[NCREF_SIZE], is_range ? ref->length : 0, sizeof(int64_t));
    if (ref->kind == NCREF_REF_INLINE)
        put_raw(&rows->values[NCREF_RAW], ref->bytes, ref->length);
    rows->count++;
}

void ncref_parquet_rows_pad(struct ncref_parquet_rows *rows, uint64_t count)
{
    const struct ncref_ref absent = {.kind = NCREF_REF_ABSENT};
    while (rows->count < count)
        ncref_parquet_rows_add(rows, &absent, NULL);
}

static bool has_dictionary(const struct ncref_parquet_rows *rows, enum ncref_column column)
{
    return column == NCREF_PATH && rows->paths.count > 0;
}

static void put_page_header(struct ncref_buf *file, uint64_t type, uint64_t encoding,
                            uint64_t value_count, size_t plain_size, size_t stored_size)
{
    struct ncref_thrift_writer header = {.out = file};
    ncref_thrift_put_i32(&header, HEADER_TYPE, type);
    ncref_thrift_put_i32(&header, HEADER_PLAIN_BYTES, plain_size);
    ncref_thrift_put_i32(&header, HEADER_STORED_BYTES, stored_size);
    struct ncref_thrift_writer details =
        ncref_thrift_put_struct(&header, type == PAGE_DATA ? HEADER_DATA : HEADER_DICTIONARY);
    ncref_thrift_put_i32(&details, DATA_VALUES, value_count);
    ncref_thrift_put_i32(&details, DATA_ENCODING, encoding);
    if (type == PAGE_DATA) {
        ncref_thrift_put_i32(&details, DATA_DEFINITION_ENCODING, ENCODING_RLE);
        ncref_thrift_put_i32(&details, DATA_REPETITION_ENCODING, ENCODING_RLE);
    }
    ncref_thrift_end_struct(&details);
    ncref_thrift_end_struct(&header);
}

static int put_page(struct ncref_buf *file, uint64_t type, uint64_t encoding, uint64_t value_count,
                    const struct ncref_buf *body, struct extent *extent, struct ncref_error *err)
{
    if (body->failed)
        return NCREF_FAIL_MEMORY(err);
    if (body->size > INT32_MAX / 2)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a partition would hold over 1 GiB of inline chunks");
    struct ncref_block stored = {0};
    NCREF_TRY(ncref_parquet_run_codec(COMPRESSION_ZSTD, true, body->data, body->size, body->size,
                                      &stored, err));
    size_t start = file->size;
    put_page_header(file, type, encoding, value_count, body->size, stored.size);
    extent->plain_bytes += file->size - start + body->size;
    ncref_buf_append(file, stored.data, stored.size);
    ncref_block_reset(&stored);
    return NC_NOERR;
}

static void make_data_page(struct ncref_parquet_rows *rows, enum ncref_column column,
                           struct ncref_buf *body)
{
    struct ncref_run_list *levels = &rows->is_defined[column];
    const struct ncref_buf *values = &rows->values[column];
    if (ncref_column_holds_bytes(column)) {
        end_run(levels, LEVEL_BYTES);
        put_byte_array(body, levels->bytes.data, levels->bytes.size);
    }
    if (has_dictionary(rows, column)) {
        end_run(&rows->path_indices, INDEX_BYTES);
        put_fixed(body, 8 * INDEX_BYTES, 1);
        values = &rows->path_indices.bytes;
    }
    ncref_buf_append(body, values->data, values->size);
    body->failed = body->failed || levels->bytes.failed || values->failed;
}

static int put_column(struct ncref_parquet_rows *rows, enum ncref_column column,
                      struct ncref_buf *file, struct extent *extent, struct ncref_error *err)
{
    bool is_indexed = has_dictionary(rows, column);
    extent->start = file->size;
    if (is_indexed)
        NCREF_TRY(put_page(file, PAGE_DICTIONARY, ENCODING_PLAIN, rows->paths.count,
                           &rows->values[column], extent, err));
    extent->data_offset = file->size;
    struct ncref_buf body = {0};
    make_data_page(rows, column, &body);
    int status = put_page(file, PAGE_DATA, is_indexed ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN,
                          rows->count, &body, extent, err);
    ncref_buf_reset(&body);
    extent->end = file->size;
    return status;
}

static uint64_t type_of(enum ncref_column column)
{
    return ncref_column_holds_bytes(column) ? TYPE_BYTE_ARRAY : TYPE_INT64;
}

/* Parquet asks for both its old annotation and its new one. */
static void mark_as_text(struct ncref_thrift_writer *element)
{
    ncref_thrift_put_i32(element, SCHEMA_CONVERTED, CONVERTED_UTF8);
    struct ncref_thrift_writer logical = ncref_thrift_put_struct(element, SCHEMA_LOGICAL);
    struct ncref_thrift_writer string = ncref_thrift_put_struct(&logical, LOGICAL_STRING);
    ncref_thrift_end_struct(&string);
    ncref_thrift_end_struct(&logical);
}

static void put_schema(struct ncref_thrift_writer *footer)
{
    ncref_thrift_put_list(footer, FILE_SCHEMA, NCREF_THRIFT_STRUCT, 1 + NCREF_COLUMNS);
    struct ncref_thrift_writer root = ncref_thrift_put_struct(footer, 0);
    ncref_thrift_put_text(&root, SCHEMA_NAME, "schema");
    ncref_thrift_put_i32(&root, SCHEMA_CHILDREN, NCREF_COLUMNS);
    ncref_thrift_end_struct(&root);
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++) {
        struct ncref_thrift_writer element = ncref_thrift_put_struct(footer, 0);
        ncref_thrift_put_i32(&element, SCHEMA_TYPE, type_of(column));
        ncref_thrift_put_i32(&element, SCHEMA_REPETITION,
                             ncref_column_holds_bytes(column) ? REPETITION_OPTIONAL
                                                              : REPETITION_REQUIRED);
        ncref_thrift_put_text(&element, SCHEMA_NAME, ncref_column_names[column]);
        if (column == NCREF_PATH)
            mark_as_text(&element);
        ncref_thrift_end_struct(&element);
    }
}

static void put_column_chunk(struct ncref_thrift_writer *group,
                             const struct ncref_parquet_rows *rows, enum ncref_column column,
                             const struct extent *extent)
{
    static const uint64_t encodings[] = {ENCODING_PLAIN, ENCODING_RLE, ENCODING_RLE_DICTIONARY};
    size_t encoding_count = NCREF_COUNT_OF(encodings) - !has_dictionary(rows, column);
    struct ncref_thrift_writer chunk = ncref_thrift_put_struct(group, 0);
    ncref_thrift_put_i64(&chunk, CHUNK_OFFSET, 0); /* no metadata lies outside the footer */
    struct ncref_thrift_writer metadata = ncref_thrift_put_struct(&chunk, CHUNK_METADATA);
    ncref_thrift_put_i32(&metadata, COLUMN_TYPE, type_of(column));
    ncref_thrift_put_list(&metadata, COLUMN_ENCODINGS, NCREF_THRIFT_I32, encoding_count);
    for (size_t i = 0; i < encoding_count; i++)
        ncref_thrift_put_i32(&metadata, 0, encodings[i]);
    ncref_thrift_put_list(&metadata, COLUMN_PATH, NCREF_THRIFT_BINARY, 1);
    ncref_thrift_put_text(&metadata, 0, ncref_column_names[column]);
    ncref_thrift_put_i32(&metadata, COLUMN_COMPRESSION, COMPRESSION_ZSTD);
    ncref_thrift_put_i64(&metadata, COLUMN_VALUES, rows->count);
    ncref_thrift_put_i64(&metadata, COLUMN_PLAIN_BYTES, extent->plain_bytes);
    ncref_thrift_put_i64(&metadata, COLUMN_STORED_BYTES, extent->end - extent->start);
    ncref_thrift_put_i64(&metadata, COLUMN_DATA_OFFSET, extent->data_offset);
    if (has_dictionary(rows, column))
        ncref_thrift_put_i64(&metadata, COLUMN_DICTIONARY_OFFSET, extent->start);
    if (!ncref_column_holds_bytes(column)) {
        /* Unless it is told that integers have no nulls, fastparquet turns them into floats. */
        struct ncref_thrift_writer counts = ncref_thrift_put_struct(&metadata, COLUMN_STATISTICS);
        ncref_thrift_put_i64(&counts, STATISTICS_NULLS, 0);
        ncref_thrift_end_struct(&counts);
    }
    ncref_thrift_end_struct(&metadata);
    ncref_thrift_end_struct(&chunk);
}

static void put_footer(const struct ncref_parquet_rows *rows, const struct extent *extents,
                       struct ncref_buf *file)
{
    struct ncref_thrift_writer footer = {.out = file};
    ncref_thrift_put_i32(&footer, FILE_VERSION, FORMAT_VERSION);
    put_schema(&footer);
    ncref_thrift_put_i64(&footer, FILE_ROWS, rows->count);
    ncref_thrift_put_list(&footer, FILE_ROW_GROUPS, NCREF_THRIFT_STRUCT, 1);
    struct ncref_thrift_writer group = ncref_thrift_put_struct(&footer, 0);
    ncref_thrift_put_list(&group, GROUP_COLUMNS, NCREF_THRIFT_STRUCT, NCREF_COLUMNS);
    uint64_t plain_bytes = 0;
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++) {
        put_column_chunk(&group, rows, column, &extents[column]);
        plain_bytes += extents[column].plain_bytes;
    }
    ncref_thrift_put_i64(&group, GROUP_BYTES, plain_bytes);
    ncref_thrift_put_i64(&group, GROUP_ROWS, rows->count);
    ncref_thrift_end_struct(&group);
    ncref_thrift_put_text(&footer, FILE_CREATED_BY, "ncref version " NCREF_VERSION);
    ncref_thrift_end_struct(&footer);
}

int ncref_parquet_rows_finish(struct ncref_parquet_rows *rows, struct ncref_buf *file,
                              struct ncref_error *err)
{
    struct extent extents[NCREF_COLUMNS] = {{0}};
    ncref_buf_puts(file, PARQUET_MAGIC);
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++)
        NCREF_TRY(put_column(rows, column, file, &extents[column], err));
    size_t footer_start = file->size;
    put_footer(rows, extents, file);
    put_fixed(file, file->size - footer_start, PARQUET_LENGTH_BYTES);
    ncref_buf_puts(file, PARQUET_MAGIC);
    return file->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

void ncref_parquet_rows_reset(struct ncref_parquet_rows *rows)
{
    for (enum ncref_column column = 0; column < NCREF_COLUMNS; column++) {
        ncref_buf_reset(&rows->is_defined[column].bytes);
        ncref_buf_reset(&rows->values[column]);
    }
    ncref_map_reset(&rows->paths, NULL);
    ncref_buf_reset(&rows->path_indices.bytes);
    *rows = (struct ncref_parquet_rows){0};
}
