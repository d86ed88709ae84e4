/* A streaming JSON tokenizer: the one reader of JSON text in ncref.
 *
 * It exists because reference sets hold NaN, 64-bit integers and NULs, and can be gigabytes long.
 * The caller asks for what the grammar allows next. The first failure sticks: it is written to
 * `err`, and from then on the text appears to have ended, so a caller may check `status` late. */
#ifndef NCREF_BASE_JSON_H
#define NCREF_BASE_JSON_H

#include "base/buf.h"
#include "base/error.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define NCREF_JSON_END (-1)

/* Writes up to `room` more bytes of the text to `to`. No bytes means the end. */
typedef int ncref_json_source(void *context, char *to, size_t room, size_t *size,
                              struct ncref_error *err);

/* Text that lasts until the next call to the tokenizer. */
struct ncref_json_span {
    const char *text;
    size_t size;
    bool has_escapes;
};

struct ncref_json {
    const char *at; /* the text in hand, not yet consumed */
    const char *end;
    uint64_t end_offset; /* of `end` in the whole text */
    int status;
    struct ncref_error *err;

    ncref_json_source *source; /* null once it has no more */
    void *context;
    char *window;
    size_t window_size;
};

/* Both skip a byte order mark. */
void ncref_json_init_text(struct ncref_json *json, const void *text, size_t size,
                          struct ncref_error *err);
void ncref_json_init_source(struct ncref_json *json, ncref_json_source *source, void *context,
                            struct ncref_error *err);
void ncref_json_reset(struct ncref_json *json);

/* Fails with "expected WHAT at byte N". Returns false. */
bool ncref_json_expected(struct ncref_json *json, const char *what);
/* Makes a failure that is already in `err` stick, unless `status` is NC_NOERR. True if all is well.
 */
bool ncref_json_check(struct ncref_json *json, int status);

int ncref_json_skip_space(struct ncref_json *json);

/* The first character of the next token, or NCREF_JSON_END. */
static inline int ncref_json_peek(struct ncref_json *json)
{
    if (json->at<json->end && * json->at> ' ')
        return *json->at;
    return ncref_json_skip_space(json);
}

/* Consumes the next token if it is this punctuation. */
static inline bool ncref_json_accept(struct ncref_json *json, char punctuation)
{
    if (ncref_json_peek(json) != punctuation)
        return false;
    json->at++;
    return true;
}

/* Consumes the very next bytes if they are in hand and equal `text`: a short cut for a repeat. */
static inline bool ncref_json_accept_text(struct ncref_json *json, const char *text, size_t size)
{
    if ((size_t)(json->end - json->at) < size || memcmp(json->at, text, size) != 0)
        return false;
    json->at += size;
    return true;
}

/* Steps through an object or array whose opening bracket was consumed, and is false at its end:
 *     for (size_t i = 0; ncref_json_next(json, '}', i); i++) */
static inline bool ncref_json_next(struct ncref_json *json, char closer, size_t items_so_far)
{
    if (items_so_far > 0 && ncref_json_accept(json, ','))
        return true;
    if (ncref_json_accept(json, closer))
        return false;
    if (items_so_far == 0)
        return json->status == NC_NOERR;
    return ncref_json_expected(json, closer == '}' ? "',' or '}'" : "',' or ']'");
}

static inline bool ncref_json_colon(struct ncref_json *json)
{
    return ncref_json_accept(json, ':') || ncref_json_expected(json, "':'");
}

/* The number that the digits at `text` spell, of which it takes up to eight without a branch. */
static inline uint64_t ncref_json_eight_digits(const char *text, unsigned *count)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t digits;
    memcpy(&digits, text, sizeof digits);
    digits = le64toh(digits) ^ '0' * ones;
    uint64_t others = (((digits & 0x7f * ones) + (0x80 - 10) * ones) | digits) & 0x80 * ones;
    *count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    digits = *count ? digits << (64 - 8 * *count) : 0;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (digits * 10000 + (digits >> 32)) & 0xffffffff;
}

/* Consumes the next token if it is plainly a whole number: a short cut that may also decline. */
static inline bool ncref_json_accept_digits(struct ncref_json *json, uint64_t *number)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    ncref_json_peek(json);
    if (json->end - json->at <= 16)
        return false;
    unsigned count;
    uint64_t value = ncref_json_eight_digits(json->at, &count);
    if (count == 8) {
        uint64_t rest = ncref_json_eight_digits(json->at + 8, &count);
        value = value * powers[count] + rest;
        count += 8;
    }
    char next = json->at[count];
    if (count == 0 || (next != ',' && next != ']' && next > ' '))
        return false;
    json->at += count;
    *number = value;
    return true;
}

/* A string as it is written, without its quotes. */
bool ncref_json_string(struct ncref_json *json, struct ncref_json_span *span);
/* Appends the UTF-8 that the string just consumed stands for. */
bool ncref_json_unescape(struct ncref_json *json, struct ncref_json_span span,
                         struct ncref_buf *out);
/* A number, true, false, null, NaN or an infinity, as it is written and not yet checked. */
bool ncref_json_word(struct ncref_json *json, struct ncref_json_span *span);
/* Passes over a value of any kind without keeping it. */
bool ncref_json_skip(struct ncref_json *json);

#endif
