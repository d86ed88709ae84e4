/* Writes a Kerchunk JSON set, version 1: metadata first, then chunks in order. */
#include "write/set/contents.h"

#include "base/base64.h"

#include <string.h>

#define FLUSH_BYTES (256 * NCREF_KIB)

struct writer {
    struct ncref_set_contents *contents;
    struct ncref_buf *text;
    int (*flush)(struct ncref_buf *text, struct ncref_error *err);
    struct ncref_buf scratch;

    struct ncref_layout keys;       /* the array's grid, with the keys that a set has */
    struct ncref_buf key_start;     /* a reference up to its chunk's name */
    struct ncref_buf last_target;   /* as the data set has it; most references repeat it */
    struct ncref_buf quoted_target; /* the same as it is written */
};

static int flush_if_full(struct writer *writer, struct ncref_error *err)
{
    struct ncref_buf *text = writer->text;
    if (text->failed || writer->scratch.failed || writer->key_start.failed ||
        writer->last_target.failed || writer->quoted_target.failed)
        return NCREF_FAIL_MEMORY(err);
    return writer->flush && text->size > FLUSH_BYTES ? writer->flush(text, err) : NC_NOERR;
}

/* A string that holds JSON is the one form of metadata that every reader takes. */
static void write_document(struct writer *writer, const struct ncref_item *document)
{
    ncref_json_quote(document->name, strlen(document->name), writer->text);
    ncref_buf_puts(writer->text, ":");
    ncref_buf_truncate(&writer->scratch, 0);
    ncref_json_print(document, &writer->scratch);
    ncref_json_quote(writer->scratch.data, writer->scratch.size, writer->text);
}

static void append_number(struct ncref_buf *text, uint64_t number)
{
    ncref_buf_append(text, ",", 1);
    ncref_buf_put_decimal(text, number);
}

static int write_target(struct writer *writer, const struct ncref_ref *ref, struct ncref_error *err)
{
    struct ncref_buf *quoted = &writer->quoted_target;
    if (ref->is_key || quoted->size == 0 || strcmp(ref->target, writer->last_target.data) != 0) {
        const char *target = NULL;
        NCREF_TRY(ncref_set_contents_target(writer->contents, ref, &target, err));
        ncref_buf_truncate(quoted, 0);
        ncref_json_quote(target, strlen(target), quoted);
        ncref_buf_truncate(&writer->last_target, 0);
        ncref_buf_puts(&writer->last_target, ref->target);
    }
    ncref_buf_append(writer->text, quoted->data, quoted->size);
    return NC_NOERR;
}

static int write_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    struct writer *writer = context;
    struct ncref_buf *text = writer->text;
    ncref_buf_append(text, writer->key_start.data, writer->key_start.size);
    ncref_chunk_key(&writer->keys, chunk, text);
    if (ref->kind == NCREF_REF_INLINE) {
        ncref_buf_puts(text, "\":\"base64:");
        ncref_base64_encode(ref->bytes, ref->length, text);
        ncref_buf_puts(text, "\"");
    } else {
        ncref_buf_puts(text, "\":[");
        NCREF_TRY(write_target(writer, ref, err));
        if (ref->kind == NCREF_REF_RANGE) {
            append_number(text, ref->offset);
            append_number(text, ref->length);
        }
        for (size_t i = 0; ref->kind == NCREF_REF_PIECES && i < ref->piece_count; i++) {
            append_number(text, ref->pieces[i].offset);
            append_number(text, ref->pieces[i].length);
        }
        ncref_buf_puts(text, "]");
    }
    return flush_if_full(writer, err);
}

static int write_chunks(struct writer *writer, const char *path,
                        const struct ncref_chunk_index *index, struct ncref_error *err)
{
    struct ncref_buf *start = &writer->key_start;
    ncref_buf_truncate(start, 0);
    ncref_buf_puts(start, ",\n");
    ncref_json_quote(path, strlen(path), start);
    NCREF_TRY(flush_if_full(writer, err));
    ncref_buf_truncate(start, start->size - 1);
    ncref_buf_puts(start, path[0] != '\0' ? "/" : "");
    writer->keys = (struct ncref_layout){.rank = index->layout->rank, .key_separator = '.'};
    memcpy(writer->keys.grid, index->layout->grid, sizeof writer->keys.grid);
    return ncref_index_each_ref(index, write_ref, writer, err);
}

static int write_set(struct writer *writer, struct ncref_error *err)
{
    const struct ncref_map *arrays = &writer->contents->arrays;
    ncref_buf_puts(writer->text, "{\"version\":1,\"refs\":{\n");
    const struct ncref_item *document;
    NCREF_JSON_EACH (document, writer->contents->documents) {
        write_document(writer, document);
        ncref_buf_puts(writer->text, document->next ? ",\n" : "");
        NCREF_TRY(flush_if_full(writer, err));
    }
    for (size_t i = 0; i < arrays->count; i++)
        NCREF_TRY(write_chunks(writer, arrays->entries[i].key, arrays->entries[i].value, err));
    ncref_buf_puts(writer->text, "\n}}\n");
    return flush_if_full(writer, err);
}

int ncref_set_to_json(struct ncref_set_contents *contents, struct ncref_buf *text,
                      int (*flush)(struct ncref_buf *text, struct ncref_error *err),
                      struct ncref_error *err)
{
    struct writer writer = {.contents = contents, .text = text, .flush = flush};
    int status = write_set(&writer, err);
    ncref_buf_reset(&writer.scratch);
    ncref_buf_reset(&writer.key_start);
    ncref_buf_reset(&writer.last_target);
    ncref_buf_reset(&writer.quoted_target);
    return status;
}
