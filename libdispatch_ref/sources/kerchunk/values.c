#include "sources/kerchunk/values.h"

#include "base/base64.h"

static const char base64_prefix[] = "base64:";

static bool read_null(struct ncref_json *json, const char *expected)
{
    if (ncref_json_peek(json) != 'n')
        return ncref_json_expected(json, expected);
    struct ncref_item *null = ncref_json_read_tree(json);
    ncref_json_free(null);
    return json->status == NC_NOERR;
}

static bool read_target(struct ncref_value_reader *reader, struct ncref_json *json)
{
    struct ncref_buf *spelling = &reader->last_spelling;
    int first = ncref_json_peek(json);
    if (spelling->size > 0 && ncref_json_accept_text(json, spelling->data, spelling->size))
        return true;

    ncref_buf_truncate(spelling, 0);
    ncref_buf_truncate(&reader->text, 0);
    struct ncref_json_span span;
    if (first != '"') {
        if (!read_null(json, "a URL"))
            return false;
        ncref_buf_puts(&reader->text, NCREF_NULL_TARGET);
    } else if (ncref_json_string(json, &span) && ncref_json_unescape(json, span, &reader->text)) {
        ncref_buf_puts(spelling, "\"");
        ncref_buf_append(spelling, span.text, span.size + 1);
    } else {
        return false;
    }
    if (spelling->failed || reader->text.failed)
        return ncref_json_check(json, NCREF_FAIL_MEMORY(json->err));
    return ncref_json_check(json, ncref_ref_list_name_target(reader->list, reader->text.data,
                                                             reader->text.size,
                                                             &reader->last_target, json->err));
}

static inline bool read_count(struct ncref_json *json, uint64_t *count)
{
    if (!ncref_json_accept(json, ','))
        return ncref_json_expected(json, "[url] or [url, offset, length]");
    if (ncref_json_accept_digits(json, count))
        return true;
    struct ncref_item *number = ncref_json_read_tree(json);
    if (number && !ncref_json_to_uint64(number, count))
        ncref_json_check(json, NCREF_FAIL(json->err, NCREF_EBROKEN,
                                          "offset and length must be whole numbers of bytes"));
    ncref_json_free(number);
    return json->status == NC_NOERR;
}

/* Follows the first offset and length. */
static bool read_pieces(struct ncref_value_reader *reader, struct ncref_json *json,
                        struct ncref_range piece)
{
    if (!reader->takes_pieces)
        return ncref_json_expected(json, "']'");
    struct ncref_ranges pieces = {0};
    bool is_complete = false;
    while (
        ncref_json_check(json, ncref_ranges_add(&pieces, piece.offset, piece.length, json->err)) &&
        !(is_complete = ncref_json_accept(json, ']')) && read_count(json, &piece.offset) &&
        read_count(json, &piece.length))
        continue;
    struct ncref_ref ref = {.kind = NCREF_REF_PIECES,
                            .target = reader->list->targets.entries[reader->last_target].key,
                            .pieces = pieces.items,
                            .piece_count = pieces.count};
    is_complete = is_complete &&
                  ncref_json_check(json, ncref_ref_list_add_copy(reader->list, &ref, json->err));
    ncref_ranges_reset(&pieces);
    return is_complete;
}

static bool read_pointer(struct ncref_value_reader *reader, struct ncref_json *json)
{
    if (!read_target(reader, json))
        return false;
    uint64_t offset = 0;
    uint64_t length = 0;
    bool is_range = !ncref_json_accept(json, ']');
    if (is_range && !(read_count(json, &offset) && read_count(json, &length)))
        return false;
    if (is_range && !ncref_json_accept(json, ']'))
        return read_pieces(reader, json, (struct ncref_range){offset, length});
    enum ncref_ref_kind kind = is_range ? NCREF_REF_RANGE : NCREF_REF_OBJECT;
    return ncref_json_check(json, ncref_ref_list_add(reader->list, kind, reader->last_target,
                                                     offset, length, json->err));
}

bool ncref_value_read_inline(struct ncref_value_reader *reader, struct ncref_json *json,
                             struct ncref_buf *bytes)
{
    struct ncref_json_span span;
    if (!ncref_json_string(json, &span))
        return false;
    if (span.has_escapes) {
        ncref_buf_truncate(&reader->text, 0);
        if (!ncref_json_unescape(json, span, &reader->text))
            return false;
        span = (struct ncref_json_span){reader->text.data, reader->text.size, false};
    }
    size_t prefix_size = strlen(base64_prefix);
    if (span.size < prefix_size || memcmp(span.text, base64_prefix, prefix_size) != 0)
        ncref_buf_append(bytes, span.text, span.size);
    else if (!ncref_base64_decode(span.text + prefix_size, span.size - prefix_size, bytes) &&
             !bytes->failed)
        return ncref_json_check(json, NCREF_FAIL(json->err, NCREF_EBROKEN, "invalid base64"));
    return !bytes->failed || ncref_json_check(json, NCREF_FAIL_MEMORY(json->err));
}

bool ncref_value_read(struct ncref_value_reader *reader, struct ncref_json *json)
{
    struct ncref_ref_list *list = reader->list;
    if (ncref_json_accept(json, '['))
        return read_pointer(reader, json);
    if (ncref_json_peek(json) != '"')
        return read_null(json, "a string or [url, offset, length]") &&
               ncref_json_check(json,
                                ncref_ref_list_add(list, NCREF_REF_ABSENT, 0, 0, 0, json->err));
    size_t offset = list->inline_bytes.size;
    return ncref_value_read_inline(reader, json, &list->inline_bytes) &&
           ncref_json_check(json, ncref_ref_list_add_inline(list, offset, json->err));
}

void ncref_value_reader_reset(struct ncref_value_reader *reader)
{
    ncref_buf_reset(&reader->last_spelling);
    ncref_buf_reset(&reader->text);
}
