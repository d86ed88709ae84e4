/* bz2: one or more bzip2 streams. Also HDF5's filter 307. */
#include "plugins/registry.h"

#include <bzlib.h>
#include <limits.h>

#define MAX_LEVEL 9

/* Decodes one stream, and moves `in` and *written past it. */
static int read_stream(bz_stream *stream, struct ncref_pass *pass, size_t *written,
                       struct ncref_error *err)
{
    for (;;) {
        unsigned offered = (unsigned)ncref_min(pass->in_size, UINT_MAX);
        unsigned room = (unsigned)ncref_min(pass->out_size - *written, UINT_MAX);
        stream->next_in = (char *)pass->in;
        stream->avail_in = offered;
        stream->next_out = (char *)pass->out + *written;
        stream->avail_out = room;
        int result = BZ2_bzDecompress(stream);
        pass->in += offered - stream->avail_in;
        pass->in_size -= offered - stream->avail_in;
        *written += room - stream->avail_out;
        if (result == BZ_STREAM_END)
            return NC_NOERR;
        if (result == BZ_MEM_ERROR)
            return NCREF_FAIL_MEMORY(err);
        bool is_full = *written == pass->out_size;
        if (result != BZ_OK || (pass->in_size == 0 && stream->avail_out > 0))
            return NCREF_FAIL_DAMAGED(err);
        if (is_full)
            NCREF_TRY(ncref_pass_grow(pass, err));
    }
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t written = 0;
    NCREF_TRY(ncref_pass_grow(pass, err));
    do {
        bz_stream stream = {0};
        if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK)
            return NCREF_FAIL_MEMORY(err);
        int status = read_stream(&stream, pass, &written, err);
        BZ2_bzDecompressEnd(&stream);
        NCREF_TRY(status);
    } while (pass->in_size >= 3 && memcmp(pass->in, "BZh", 3) == 0);
    pass->out_size = written;
    return NC_NOERR;
}

/* A stream ends with a 48-bit mark, a 32-bit checksum, and up to 7 bits that fill the last byte. */
static size_t measure(const uint8_t *bytes, size_t size, uint64_t decoded_size)
{
    enum { LEAST_BYTES = 14, MARK_SPAN_BYTES = 7 };
    const uint64_t mark = 0x177245385090;
    const uint64_t mark_bits = 0xffffffffffff;
    (void)decoded_size;
    if (size < LEAST_BYTES || memcmp(bytes, "BZh", 3) != 0)
        return 0;
    uint64_t tail =
        ncref_load_be(bytes + size - sizeof(uint32_t) - MARK_SPAN_BYTES, MARK_SPAN_BYTES);
    for (int filler = 0; filler < CHAR_BIT; filler++)
        if ((tail >> filler & mark_bits) == mark)
            return size;
    return 0;
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t room = pass->in_size + pass->in_size / 100 + 601; /* the bound in bzip2's manual */
    if (room > UINT_MAX)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk must be smaller than 4 GB");
    NCREF_TRY(ncref_pass_reserve(pass, room, err));
    unsigned size = (unsigned)room;
    int level = ncref_pass_level(pass, "level", 1, MAX_LEVEL, 1);
    if (BZ2_bzBuffToBuffCompress((char *)pass->out, &size, (char *)pass->in,
                                 (unsigned)pass->in_size, level, 0, 0) != BZ_OK)
        return NCREF_FAIL_MEMORY(err);
    pass->out_size = size;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_bz2 = {
    .name = "bz2",
    .alias = "imagecodecs_bz2",
    .decode = decode,
    .encode = encode,
    .measure = measure,
};
