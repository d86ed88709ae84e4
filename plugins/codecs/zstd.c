/* zstd: one or more frames, which need not declare their size. */
#include "plugins/registry.h"
#include "plugins/workspace.h"

#include <zstd.h>
#include <zstd_errors.h>

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    struct ncref_workspace *own = ncref_workspace();
    if (!own->zstd_decoder && !(own->zstd_decoder = ZSTD_createDCtx()))
        return NCREF_FAIL_MEMORY(err);
    uint64_t declared = ZSTD_getFrameContentSize(pass->in, pass->in_size);
    if (declared == ZSTD_CONTENTSIZE_ERROR)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(declared == ZSTD_CONTENTSIZE_UNKNOWN ? ncref_pass_grow(pass, err)
                                                   : ncref_pass_reserve(pass, declared, err));
    for (;;) {
        size_t size = ZSTD_decompressDCtx(own->zstd_decoder, pass->out, pass->out_size, pass->in,
                                          pass->in_size);
        if (!ZSTD_isError(size)) {
            pass->out_size = size;
            return NC_NOERR;
        }
        if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall)
            return NCREF_FAIL(err, NCREF_ECORRUPT, "the data is damaged or cut short (%s)",
                              ZSTD_getErrorName(size));
        NCREF_TRY(ncref_pass_grow(pass, err));
    }
}

/* Finding a frame's end walks the headers of its blocks. */
static size_t measure(const uint8_t *bytes, size_t size, uint64_t decoded_size)
{
    uint64_t declared = ZSTD_getFrameContentSize(bytes, size);
    bool has_size = declared == decoded_size || declared == ZSTD_CONTENTSIZE_UNKNOWN;
    return has_size && ZSTD_findFrameCompressedSize(bytes, size) == size ? size : 0;
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    struct ncref_workspace *own = ncref_workspace();
    if (!own->zstd_encoder && !(own->zstd_encoder = ZSTD_createCCtx()))
        return NCREF_FAIL_MEMORY(err);
    ZSTD_CCtx *encoder = own->zstd_encoder;
    int level = ncref_pass_level(pass, "level", ZSTD_minCLevel(), ZSTD_maxCLevel(), 0);
    NCREF_TRY(ncref_pass_reserve(pass, ZSTD_compressBound(pass->in_size), err));
    ZSTD_CCtx_reset(encoder, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag,
                           ncref_pass_level(pass, "checksum", 0, 1, 0));
    size_t size = ZSTD_compress2(encoder, pass->out, pass->out_size, pass->in, pass->in_size);
    if (ZSTD_isError(size))
        return NCREF_FAIL(err, NCREF_ECORRUPT, "%s", ZSTD_getErrorName(size));
    pass->out_size = size;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_zstd = {
    .name = "zstd",
    .alias = "imagecodecs_zstd",
    .decode = decode,
    .encode = encode,
    .measure = measure,
};
