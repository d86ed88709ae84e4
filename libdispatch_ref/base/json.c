#include "base/json.h"

#include "base/checked.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define WINDOW_BYTES (128 * NCREF_KIB) /* small enough to stay in the processor's cache */
#define LONGEST_TOKEN_BYTES (4 * NCREF_GIB)

static const char byte_order_mark[] = "\xef\xbb\xbf";

bool ncref_json_check(struct ncref_json *json, int status)
{
    if (status != NC_NOERR && json->status == NC_NOERR) {
        json->status = status;
        json->source = NULL;
        json->at = json->end;
    }
    return json->status == NC_NOERR;
}

bool ncref_json_expected(struct ncref_json *json, const char *what)
{
    if (json->status != NC_NOERR)
        return false;
    uint64_t offset = json->end_offset - (uint64_t)(json->end - json->at);
    if (json->at == json->end)
        ncref_error_set(json->err, NCREF_EBROKEN,
                        "the JSON is cut short: expected %s after its %" PRIu64 " bytes", what,
                        offset);
    else
        ncref_error_set(json->err, NCREF_EBROKEN, "invalid JSON: expected %s at byte %" PRIu64,
                        what, offset);
    return ncref_json_check(json, NCREF_EBROKEN);
}

static int widen_window(struct ncref_json *json)
{
    if (json->window_size >= LONGEST_TOKEN_BYTES)
        return NCREF_FAIL(json->err, NCREF_EBROKEN, "a JSON string is longer than 4 GiB");
    size_t size = ncref_max(json->window_size * 2, WINDOW_BYTES);
    char *window = realloc(json->window, size);
    if (!window)
        return NCREF_FAIL_MEMORY(json->err);
    json->window = window;
    json->window_size = size;
    return NC_NOERR;
}

/* Gets more text in hand after what is unconsumed, which moves. False if there is no more. */
static bool refill(struct ncref_json *json)
{
    if (!json->source)
        return false;
    size_t kept = (size_t)(json->end - json->at);
    if (kept > 0 && json->at != json->window)
        memmove(json->window, json->at, kept);
    if (kept == json->window_size && !ncref_json_check(json, widen_window(json)))
        return false;
    size_t added = 0;
    int status = json->source(json->context, json->window + kept, json->window_size - kept, &added,
                              json->err);
    json->at = json->window;
    json->end = json->window + kept + added;
    json->end_offset += added;
    if (added == 0)
        json->source = NULL;
    return ncref_json_check(json, status) && added > 0;
}

void ncref_json_init_text(struct ncref_json *json, const void *text, size_t size,
                          struct ncref_error *err)
{
    const char *start = size > 0 ? text : "";
    *json = (struct ncref_json){.at = start, .end = start + size, .end_offset = size, .err = err};
    ncref_json_accept_text(json, byte_order_mark, strlen(byte_order_mark));
}

void ncref_json_init_source(struct ncref_json *json, ncref_json_source *source, void *context,
                            struct ncref_error *err)
{
    ncref_json_init_text(json, NULL, 0, err);
    json->source = source;
    json->context = context;
    while (json->end_offset < strlen(byte_order_mark) && refill(json))
        continue;
    ncref_json_accept_text(json, byte_order_mark, strlen(byte_order_mark));
}

void ncref_json_reset(struct ncref_json *json)
{
    free(json->window);
    *json = (struct ncref_json){0};
}

int ncref_json_skip_space(struct ncref_json *json)
{
    do {
        for (; json->at < json->end; json->at++) {
            char c = *json->at;
            if (c != ' ' && c != '\n' && c != '\r' && c != '\t')
                return (unsigned char)c;
        }
    } while (refill(json));
    return NCREF_JSON_END;
}

/* The position of the first quote or backslash from `from` on, or one not below `limit`. */
static size_t find_quote_or_backslash(const char *text, size_t from, size_t limit)
{
#ifdef __SSE2__
    for (; from + sizeof(__m128i) <= limit; from += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(const void *)(text + from));
        int found = _mm_movemask_epi8(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                                   _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
        if (found)
            return from + (size_t)__builtin_ctz((unsigned)found);
    }
#endif
    while (from < limit && text[from] != '"' && text[from] != '\\')
        from++;
    return from;
}

bool ncref_json_string(struct ncref_json *json, struct ncref_json_span *span)
{
    if (!ncref_json_accept(json, '"'))
        return ncref_json_expected(json, "a string");
    bool has_escapes = false;
    for (size_t size = 0;;) {
        size_t in_hand = (size_t)(json->end - json->at);
        size = find_quote_or_backslash(json->at, size, in_hand);
        if (size >= in_hand) {
            if (refill(json))
                continue;
            json->at = json->end;
            return ncref_json_expected(json, "the end of a string");
        }
        if (json->at[size] == '"') {
            *span = (struct ncref_json_span){json->at, size, has_escapes};
            json->at += size + 1;
            return true;
        }
        has_escapes = true;
        size += 2;
    }
}

static bool is_word_character(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '+' || c == '.';
}

bool ncref_json_word(struct ncref_json *json, struct ncref_json_span *span)
{
    ncref_json_peek(json);
    size_t size = 0;
    do {
        while (json->at + size < json->end && is_word_character(json->at[size]))
            size++;
    } while (json->at + size == json->end && refill(json));
    if (size == 0 || json->status != NC_NOERR)
        return ncref_json_expected(json, "a value");
    *span = (struct ncref_json_span){json->at, size, false};
    json->at += size;
    return true;
}

bool ncref_json_skip(struct ncref_json *json)
{
    struct ncref_json_span span;
    size_t depth = 0;
    do {
        if (ncref_json_accept(json, '{') || ncref_json_accept(json, '['))
            depth++;
        else if (depth > 0 && (ncref_json_accept(json, '}') || ncref_json_accept(json, ']')))
            depth--;
        else if (ncref_json_peek(json) == '"')
            ncref_json_string(json, &span);
        else if (depth == 0 || !(ncref_json_accept(json, ',') || ncref_json_accept(json, ':')))
            ncref_json_word(json, &span);
    } while (depth > 0 && json->status == NC_NOERR);
    return json->status == NC_NOERR;
}

/* The code unit of a "\uXXXX" at `text`, or -1. */
static int32_t code_unit_at(const char *text, const char *end)
{
    if (end - text < 6 || text[0] != '\\' || text[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int lower = text[i] | 0x20;
        if (text[i] >= '0' && text[i] <= '9')
            unit = unit * 16 + text[i] - '0';
        else if (lower >= 'a' && lower <= 'f')
            unit = unit * 16 + lower - 'a' + 10;
        else
            return -1;
    }
    return unit;
}

/* Translates the escape at `from` to *to, which advances. Returns what follows it, or null. */
static const char *translate_escape(const char *from, const char *end, char **to)
{
    static const char letters[] = "/\"\\bfnrt";
    static const char meanings[] = "/\"\\\b\f\n\r\t";
    int32_t unit = code_unit_at(from, end);
    if (unit < 0) {
        const char *letter = memchr(letters, from[1], sizeof letters - 1);
        if (!letter)
            return NULL;
        *(*to)++ = meanings[letter - letters];
        return from + 2;
    }
    from += 6;
    if (unit >= 0xdc80 && unit <= 0xdcff) {
        *(*to)++ = (char)unit; /* how Python carries a byte that is not UTF-8 */
        return from;
    }
    int32_t low = unit >= 0xd800 && unit < 0xdc00 ? code_unit_at(from, end) : -1;
    if (low >= 0xdc00 && low < 0xe000) {
        unit = 0x10000 + (unit - 0xd800) * 0x400 + (low - 0xdc00);
        from += 6;
    }
    *to += ncref_utf8_put(*to, (uint32_t)unit);
    return from;
}

bool ncref_json_unescape(struct ncref_json *json, struct ncref_json_span span,
                         struct ncref_buf *out)
{
    char *to = ncref_buf_extend(out, span.size); /* no escape is shorter than its meaning */
    if (!to)
        return ncref_json_check(json, NCREF_FAIL_MEMORY(json->err));
    const char *end = span.text + span.size;
    for (const char *from = span.text; from < end;) {
        size_t plain = (size_t)(end - from);
        if (span.has_escapes)
            plain = find_quote_or_backslash(from, 0, plain);
        memcpy(to, from, plain);
        to += plain;
        from += plain;
        if (from == end)
            break;
        json->at = from; /* for the message */
        from = translate_escape(from, end, &to);
        if (!from)
            return ncref_json_expected(json, "a valid escape");
        json->at = end + 1;
    }
    ncref_buf_truncate(out, (size_t)(to - out->data));
    return true;
}
