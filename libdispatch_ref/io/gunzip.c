#include "io/gunzip.h"

#include "base/checked.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h> /* libdeflate cannot stream */

#define GZIP_WINDOW (16 + MAX_WBITS)
#define LARGEST_STEP_BYTES NCREF_GIB /* zlib counts in 32 bits */

struct ncref_gunzip {
    z_stream stream;
    bool is_complete;
};

struct ncref_gunzip *ncref_gunzip_new(void)
{
    struct ncref_gunzip *gunzip = calloc(1, sizeof *gunzip);
    if (gunzip && inflateInit2(&gunzip->stream, GZIP_WINDOW) == Z_OK)
        return gunzip;
    free(gunzip);
    return NULL;
}

void ncref_gunzip_free(struct ncref_gunzip *gunzip)
{
    if (gunzip)
        inflateEnd(&gunzip->stream);
    free(gunzip);
}

int ncref_gunzip_step(struct ncref_gunzip *gunzip, const uint8_t *input, size_t *input_size,
                      void *output, size_t *output_size, struct ncref_error *err)
{
    z_stream *stream = &gunzip->stream;
    if (gunzip->is_complete)
        inflateReset(stream);
    stream->next_in = input;
    stream->avail_in = (uInt)ncref_min(*input_size, LARGEST_STEP_BYTES);
    stream->next_out = output;
    stream->avail_out = (uInt)ncref_min(*output_size, LARGEST_STEP_BYTES);
    int result = inflate(stream, Z_NO_FLUSH);
    *input_size = (size_t)(stream->next_in - input);
    *output_size = (size_t)(stream->next_out - (Bytef *)output);
    gunzip->is_complete = result == Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR)
        return NC_NOERR;
    if (result == Z_MEM_ERROR)
        return NCREF_FAIL_MEMORY(err);
    return NCREF_FAIL(err, NCREF_EBROKEN, "%s", stream->msg ? stream->msg : zError(result));
}

bool ncref_gunzip_is_complete(const struct ncref_gunzip *gunzip)
{
    return gunzip->is_complete;
}
