#include "plugins/strings.h"

#include <inttypes.h>

#define WORD sizeof(uint32_t)

int ncref_strings_check(const uint8_t *bytes, size_t size, uint64_t count, struct ncref_error *err)
{
    if (size < WORD || ncref_load_le(bytes, WORD) != count)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the chunk does not hold %" PRIu64 " strings",
                          count);
    uint64_t end = WORD;
    uint64_t seen = 0;
    for (; seen < count && end + WORD <= size; seen++)
        end += WORD + ncref_load_le(bytes + end, WORD);
    if (seen < count || end != size)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the lengths of the strings do not fit the chunk");
    return NC_NOERR;
}

static void append_word(struct ncref_buf *out, size_t value)
{
    uint8_t word[WORD];
    ncref_store_le(word, value, WORD);
    ncref_buf_append(out, word, WORD);
}

const char ncref_null_string[] = "\0";

void ncref_strings_pack(const char *const *strings, size_t count, const char *absent,
                        struct ncref_buf *out)
{
    append_word(out, count);
    for (size_t i = 0; i < count; i++) {
        const char *text = strings[i] ? strings[i] : absent ? absent : "";
        size_t size = text == ncref_null_string ? 1 : strlen(text);
        append_word(out, size);
        ncref_buf_append(out, text, size);
    }
}

int ncref_strings_start(struct ncref_pass *pass, struct ncref_error *err)
{
    NCREF_TRY(ncref_pass_reserve(pass, WORD, err));
    ncref_store_le(pass->out, 0, WORD);
    return NC_NOERR;
}

int ncref_strings_append(struct ncref_pass *pass, const char *text, size_t size,
                         struct ncref_error *err)
{
    size_t start = pass->out_size;
    NCREF_TRY(ncref_pass_reserve(pass, start + WORD + size, err));
    ncref_store_le(pass->out + start, size, WORD);
    memcpy(pass->out + start + WORD, text, size);
    ncref_store_le(pass->out, ncref_load_le(pass->out, WORD) + 1, WORD);
    return NC_NOERR;
}
