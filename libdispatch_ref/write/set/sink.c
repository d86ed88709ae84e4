#include "write/set/sink.h"

#include "base/checked.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_LEVEL 4
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

struct ncref_set_sink {
    struct ncref_writer *file;
    enum ncref_set_coding coding;
    z_stream gzip;
    ZSTD_CCtx *zstd;
    uint8_t coded[64 * NCREF_KIB];
};

int ncref_set_sink_new(struct ncref_writer *file, enum ncref_set_coding coding,
                       struct ncref_set_sink **sink, struct ncref_error *err)
{
    struct ncref_set_sink *made = calloc(1, sizeof *made);
    *sink = made;
    if (made == NULL)
        return NCREF_FAIL_MEMORY(err);
    made->file = file;
    made->coding = coding;
    if (coding == NCREF_SET_GZIP &&
        deflateInit2(&made->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return NCREF_FAIL_MEMORY(err);
    if (coding == NCREF_SET_ZSTD) {
        made->zstd = ZSTD_createCCtx();
        if (made->zstd == NULL)
            return NCREF_FAIL_MEMORY(err);
        (void)ZSTD_CCtx_setParameter(made->zstd, ZSTD_c_checksumFlag, 1);
    }
    return NC_NOERR;
}

void ncref_set_sink_free(struct ncref_set_sink *sink)
{
    if (sink == NULL)
        return;
    (void)deflateEnd(&sink->gzip);
    (void)ZSTD_freeCCtx(sink->zstd);
    free(sink);
}

static int put_gzip(struct ncref_set_sink *sink, const uint8_t *bytes, size_t size,
                    struct ncref_error *err)
{
    z_stream *stream = &sink->gzip;
    int mode = size == 0 ? Z_FINISH : Z_NO_FLUSH;
    stream->next_in = bytes;
    do {
        uInt offered = (uInt)ncref_min(size, NCREF_GIB);
        stream->avail_in = offered;
        stream->next_out = sink->coded;
        stream->avail_out = sizeof sink->coded;
        if (deflate(stream, mode) == Z_STREAM_ERROR)
            return NCREF_FAIL(err, NC_EIO, "zlib failed");
        size -= offered - stream->avail_in;
        NCREF_TRY(ncref_writer_append(sink->file, sink->coded,
                                      sizeof sink->coded - stream->avail_out, err));
    } while (size > 0 || stream->avail_out == 0);
    return NC_NOERR;
}

static int put_zstd(struct ncref_set_sink *sink, const void *bytes, size_t size,
                    struct ncref_error *err)
{
    ZSTD_inBuffer in = {bytes, size, 0};
    size_t pending = 0;
    do {
        ZSTD_outBuffer out = {sink->coded, sizeof sink->coded, 0};
        pending =
            ZSTD_compressStream2(sink->zstd, &out, &in, size == 0 ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(pending))
            return NCREF_FAIL(err, NC_EIO, "zstd: %s", ZSTD_getErrorName(pending));
        NCREF_TRY(ncref_writer_append(sink->file, sink->coded, out.pos, err));
    } while (size == 0 ? pending > 0 : in.pos < size);
    return NC_NOERR;
}

int ncref_set_sink_write(struct ncref_set_sink *sink, const void *bytes, size_t size,
                         struct ncref_error *err)
{
    if (sink->coding == NCREF_SET_GZIP)
        return put_gzip(sink, bytes, size, err);
    if (sink->coding == NCREF_SET_ZSTD)
        return put_zstd(sink, bytes, size, err);
    return ncref_writer_append(sink->file, bytes, size, err);
}
