/* Decodes the pages of one column in one row group. */
#include "sources/parquet/format.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "plugins/pipeline.h"

#include <inttypes.h>
#include <zlib.h>

#define MAX_INDEX_BITS 32
#define MAX_POOL_BYTES (4 * NCREF_GIB - 1)
#define RUN_GROUP 8

struct page {
    uint64_t type;
    uint64_t plain_bytes;
    uint64_t value_count; /* nulls included */
    uint64_t encoding;
    uint64_t level_encoding;
    uint64_t level_bytes;      /* of a v2 page, where the levels come first and uncompressed */
    uint64_t repetition_bytes; /* before those; some writers give even a flat column a few */
    bool is_compressed;
    struct ncref_cursor body; /* as it is stored */
};

/* Parquet's hybrid of repeated and bit-packed runs. */
struct runs {
    struct ncref_cursor input;
    unsigned width;
    uint64_t left; /* in this run */
    bool is_packed;
    uint64_t bits; /* the repeated value, or packed bits in hand */
    unsigned bit_count;
};

struct reader {
    const struct ncref_column_chunk *chunk;
    struct ncref_block *pool;
    uint64_t last_bytes; /* the cell of the byte array last pooled, or 0 */
    struct ncref_block dictionary;
    struct ncref_block body;
};

const char *const ncref_column_names[NCREF_COLUMNS] = {"path", "offset", "size", "raw"};

int ncref_parquet_run_codec(uint64_t compression, bool is_encoding, const void *bytes, size_t size,
                            size_t plain_size, struct ncref_block *result, struct ncref_error *err)
{
    static const struct ncref_dtype octet = {.kind = NCREF_KIND_UINT, .size = 1};
    /* The ratios are the most that each format can reach. */
    static const struct {
        const char *name;
        size_t ratio;
    } codecs[] = {[COMPRESSION_SNAPPY] = {"imagecodecs_snappy", 22},
                  [COMPRESSION_GZIP] = {"gzip", 1032},
                  [COMPRESSION_ZSTD] = {"zstd", 32768}};
    if (compression >= NCREF_COUNT_OF(codecs) || !codecs[compression].name)
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "Parquet compression %" PRIu64 " is none of zstd, snappy and gzip",
                          compression);
    if (plain_size / codecs[compression].ratio > size)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "a page of %zu bytes cannot hold the %zu that it claims", size,
                          plain_size);
    struct ncref_pipeline *pipeline = NULL;
    NCREF_TRY(ncref_pipeline_new(&octet, plain_size, &pipeline, err));
    int status = ncref_pipeline_add(pipeline, codecs[compression].name, NULL, err);
    if (status == NC_NOERR && is_encoding)
        status = ncref_pipeline_encode(pipeline, bytes, size, result, err);
    else if (status == NC_NOERR)
        status = ncref_pipeline_decode(pipeline, bytes, size, result, err);
    ncref_pipeline_free(pipeline);
    return status;
}

static uint64_t next_in_runs(struct runs *runs)
{
    while (runs->left == 0 && !runs->input.failed) {
        uint64_t header = ncref_cursor_varint(&runs->input);
        runs->is_packed = header & 1;
        runs->left = (header >> 1) * (runs->is_packed ? RUN_GROUP : 1);
        runs->bits = runs->is_packed ? 0 : ncref_cursor_fixed(&runs->input, (runs->width + 7) / 8);
        runs->bit_count = 0;
    }
    runs->left--;
    if (!runs->is_packed)
        return runs->bits;
    for (; runs->bit_count < runs->width; runs->bit_count += 8)
        runs->bits |= ncref_cursor_fixed(&runs->input, 1) << runs->bit_count;
    uint64_t value = runs->bits & (((uint64_t)1 << runs->width) - 1);
    runs->bits >>= runs->width;
    runs->bit_count -= runs->width;
    return value;
}

static int read_page_header(struct ncref_cursor *input, struct page *page, struct ncref_error *err)
{
    bool failed = false;
    struct ncref_thrift_struct header = ncref_thrift_read(input, &failed);
    uint64_t type = ncref_thrift_number(&header, HEADER_TYPE);
    bool is_v2 = type == PAGE_DATA_V2;
    struct ncref_thrift_struct details =
        ncref_thrift_child(&header, is_v2               ? HEADER_DATA_V2
                                    : type == PAGE_DATA ? HEADER_DATA
                                                        : HEADER_DICTIONARY);
    *page = (struct page){
        .type = type,
        .plain_bytes = ncref_thrift_number(&header, HEADER_PLAIN_BYTES),
        .value_count = ncref_thrift_number(&details, DATA_VALUES),
        .encoding = ncref_thrift_number(&details, is_v2 ? V2_ENCODING : DATA_ENCODING),
        .level_encoding = type == PAGE_DATA && details.types[DATA_DEFINITION_ENCODING]
                              ? ncref_thrift_number(&details, DATA_DEFINITION_ENCODING)
                              : ENCODING_RLE,
        .level_bytes = is_v2 ? ncref_thrift_number(&details, V2_DEFINITION_BYTES) : 0,
        .repetition_bytes = is_v2 ? ncref_thrift_number(&details, V2_REPETITION_BYTES) : 0,
        .is_compressed = !is_v2 || details.types[V2_IS_COMPRESSED] != NCREF_THRIFT_FALSE,
        .body = ncref_cursor_take(input, ncref_thrift_number(&header, HEADER_STORED_BYTES))};
    uint32_t crc = ncref_thrift_bits(&header, HEADER_CRC);
    if (failed || input->failed || page->plain_bytes > INT32_MAX ||
        page->level_bytes + page->repetition_bytes > page->plain_bytes)
        return NCREF_FAIL_PARQUET(err);
    if (header.types[HEADER_CRC] &&
        crc != crc32_z(0, page->body.at, ncref_cursor_left(&page->body)))
        return NCREF_FAIL(err, NCREF_EBROKEN, "a page does not match its checksum");
    return NC_NOERR;
}

/* Neighbouring rows mostly name the same target, which is then kept once. */
static int pool_bytes(struct reader *reader, struct ncref_cursor bytes, uint64_t *cell,
                      struct ncref_error *err)
{
    struct ncref_block *pool = reader->pool;
    size_t size = ncref_cursor_left(&bytes);
    const uint8_t *last = reader->last_bytes ? pool->data + reader->last_bytes : NULL;
    if (!last || ncref_load_le(last - PARQUET_LENGTH_BYTES, PARQUET_LENGTH_BYTES) != size ||
        memcmp(last, bytes.at, size) != 0) {
        size_t start = pool->size + PARQUET_LENGTH_BYTES;
        if (start + size >= MAX_POOL_BYTES)
            return NCREF_FAIL(err, NCREF_EBROKEN, "a partition holds more than the limit of 4 GiB");
        NCREF_TRY(ncref_block_resize(pool, start + size + 1, err));
        ncref_store_le(pool->data + start - PARQUET_LENGTH_BYTES, size, PARQUET_LENGTH_BYTES);
        memcpy(pool->data + start, bytes.at, size);
        pool->data[start + size] = '\0';
        reader->last_bytes = start;
    }
    *cell = reader->last_bytes;
    return NC_NOERR;
}

static int pool_raw(struct reader *reader, struct ncref_cursor bytes, uint64_t *cell,
                    struct ncref_error *err)
{
    if (!ncref_parquet_is_base64(bytes.at, ncref_cursor_left(&bytes)))
        return pool_bytes(reader, bytes, cell, err);
    ncref_cursor_take(&bytes, PARQUET_BASE64_BYTES);
    struct ncref_buf plain = {0};
    bool is_valid = ncref_base64_decode((const char *)bytes.at, ncref_cursor_left(&bytes), &plain);
    const uint8_t *start = plain.data ? (const uint8_t *)plain.data : bytes.end;
    int status =
        plain.failed ? NCREF_FAIL_MEMORY(err)
        : is_valid
            ? pool_bytes(reader, (struct ncref_cursor){start, start + plain.size, false}, cell, err)
            : NCREF_FAIL(err, NCREF_EBROKEN, "what follows \"" PARQUET_BASE64 "\" is not base64");
    ncref_buf_reset(&plain);
    return status;
}

static int read_plain(struct reader *reader, struct ncref_cursor *values, uint64_t *cell,
                      struct ncref_error *err)
{
    uint64_t type = reader->chunk->type;
    bool holds_bytes = ncref_column_holds_bytes(reader->chunk->column);
    if (holds_bytes ? type != TYPE_BYTE_ARRAY : type != TYPE_INT32 && type != TYPE_INT64)
        return NCREF_FAIL(err, NCREF_EBROKEN, "its values are not %s",
                          holds_bytes ? "text or bytes" : "integers");
    if (type == TYPE_BYTE_ARRAY) {
        uint64_t size = ncref_cursor_fixed(values, PARQUET_LENGTH_BYTES);
        return (reader->chunk->column == NCREF_RAW ? pool_raw : pool_bytes)(
            reader, ncref_cursor_take(values, size), cell, err);
    }
    bool is_wide = type == TYPE_INT64;
    *cell = is_wide ? ncref_cursor_fixed(values, sizeof(int64_t))
                    : ncref_cursor_fixed(values, sizeof(int32_t));
    if (*cell > (is_wide ? INT64_MAX : INT32_MAX))
        return NCREF_FAIL(err, NCREF_EBROKEN, "a value is negative");
    return NC_NOERR;
}

static int read_dictionary(struct reader *reader, const struct page *page,
                           struct ncref_cursor values, struct ncref_error *err)
{
    if (page->value_count > ncref_cursor_left(&values) / sizeof(int32_t))
        return NCREF_FAIL_PARQUET(err);
    NCREF_TRY(ncref_block_resize(&reader->dictionary, page->value_count * sizeof(uint64_t), err));
    uint64_t *cells = (void *)reader->dictionary.data;
    for (uint64_t i = 0; i < page->value_count; i++)
        NCREF_TRY(read_plain(reader, &values, &cells[i], err));
    return values.failed ? NCREF_FAIL_PARQUET(err) : NC_NOERR;
}

static int read_cells(struct reader *reader, const struct page *page, struct runs *levels,
                      struct ncref_cursor values, uint64_t *cells, struct ncref_error *err)
{
    bool is_plain = page->encoding == ENCODING_PLAIN;
    if (!is_plain && page->encoding != ENCODING_RLE_DICTIONARY &&
        page->encoding != ENCODING_PLAIN_DICTIONARY)
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "Parquet encoding %" PRIu64 " is neither plain nor a dictionary",
                          page->encoding);
    struct runs indices = {.input = values};
    if (!is_plain && ncref_cursor_left(&values) > 0)
        indices.width = (unsigned)ncref_cursor_fixed(&indices.input, 1);
    const uint64_t *dictionary = (const void *)reader->dictionary.data;
    size_t dictionary_size = reader->dictionary.size / sizeof *dictionary;
    for (uint64_t i = 0; i < page->value_count; i++) {
        if (reader->chunk->is_optional && next_in_runs(levels) == 0) {
            cells[i] = NCREF_NULL_CELL;
        } else if (is_plain) {
            NCREF_TRY(read_plain(reader, &values, &cells[i], err));
        } else {
            uint64_t index = indices.width > MAX_INDEX_BITS ? UINT64_MAX : next_in_runs(&indices);
            if (index >= dictionary_size)
                return NCREF_FAIL_PARQUET(err);
            cells[i] = dictionary[index];
        }
    }
    bool failed = levels->input.failed || values.failed || indices.input.failed;
    return failed ? NCREF_FAIL_PARQUET(err) : NC_NOERR;
}

static int expand_body(struct reader *reader, const struct page *page, struct ncref_cursor *body,
                       struct ncref_error *err)
{
    size_t plain_size = page->plain_bytes - page->level_bytes - page->repetition_bytes;
    if (reader->chunk->compression == COMPRESSION_NONE || !page->is_compressed)
        return NC_NOERR;
    if (plain_size == 0) {
        body->at = body->end;
        return NC_NOERR;
    }
    reader->body.size = 0;
    NCREF_TRY(ncref_parquet_run_codec(reader->chunk->compression, false, body->at,
                                      ncref_cursor_left(body), plain_size, &reader->body, err));
    *body = (struct ncref_cursor){reader->body.data, reader->body.data + plain_size, false};
    return NC_NOERR;
}

static int read_pages(struct reader *reader, uint64_t *cells, size_t rows, struct ncref_error *err)
{
    struct ncref_cursor input = reader->chunk->pages;
    for (size_t done = 0; done < rows;) {
        struct page page;
        NCREF_TRY(read_page_header(&input, &page, err));
        struct ncref_cursor body = page.body;
        ncref_cursor_take(&body, page.repetition_bytes);
        struct runs levels = {.input = ncref_cursor_take(&body, page.level_bytes), .width = 1};
        if (body.failed)
            return NCREF_FAIL_PARQUET(err);
        NCREF_TRY(expand_body(reader, &page, &body, err));
        if (page.type == PAGE_DICTIONARY) {
            NCREF_TRY(read_dictionary(reader, &page, body, err));
            continue;
        }
        if ((page.type != PAGE_DATA && page.type != PAGE_DATA_V2) ||
            page.value_count > rows - done ||
            (reader->chunk->is_optional && page.level_encoding != ENCODING_RLE))
            return NCREF_FAIL_PARQUET(err);
        if (page.type == PAGE_DATA && reader->chunk->is_optional)
            levels.input =
                ncref_cursor_take(&body, ncref_cursor_fixed(&body, PARQUET_LENGTH_BYTES));
        NCREF_TRY(read_cells(reader, &page, &levels, body, cells + done, err));
        done += page.value_count;
    }
    return NC_NOERR;
}

int ncref_parquet_read_column(const struct ncref_column_chunk *chunk, uint64_t *cells, size_t rows,
                              struct ncref_block *pool, struct ncref_error *err)
{
    struct reader reader = {.chunk = chunk, .pool = pool};
    int status = read_pages(&reader, cells, rows, err);
    ncref_block_reset(&reader.dictionary);
    ncref_block_reset(&reader.body);
    return status;
}
