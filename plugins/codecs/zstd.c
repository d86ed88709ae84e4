/* zstd: one or more frames, which need not declare their size. */
#include "plugins/registry.h"
#include "plugins/workspace.h"

#include <zstd.h>
#include <zstd_errors.h>

struct zstd {
    int level;
    int has_checksum;
};

static void *make_decoder(int variant)
{
    (void)variant;
    return ZSTD_createDCtx();
}

static void destroy_decoder(void *decoder)
{
    ZSTD_freeDCtx(decoder);
}

static void *make_encoder(int variant)
{
    (void)variant;
    return ZSTD_createCCtx();
}

static void destroy_encoder(void *encoder)
{
    ZSTD_freeCCtx(encoder);
}

static const struct ncref_tool decoder_tool = {NCREF_TOOL_ZSTD_DECODER, make_decoder,
                                               destroy_decoder};
static const struct ncref_tool encoder_tool = {NCREF_TOOL_ZSTD_ENCODER, make_encoder,
                                               destroy_encoder};

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    (void)err;
    struct zstd *zstd = config;
    zstd->level = ncref_setup_level(setup, "level", ZSTD_minCLevel(), ZSTD_maxCLevel(), 0);
    zstd->has_checksum = ncref_setup_level(setup, "checksum", 0, 1, 0);
    ncref_setup_compresses(setup);
    return NC_NOERR;
}

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    (void)config;
    ZSTD_DCtx *decoder = ncref_workspace_tool(&decoder_tool, 0);
    if (!decoder)
        return NCREF_FAIL_MEMORY(err);
    uint64_t declared = ZSTD_getFrameContentSize(pass->in, pass->in_size);
    if (declared == ZSTD_CONTENTSIZE_ERROR)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(declared == ZSTD_CONTENTSIZE_UNKNOWN ? ncref_pass_grow(pass, err)
                                                   : ncref_pass_reserve(pass, declared, err));
    for (;;) {
        size_t size =
            ZSTD_decompressDCtx(decoder, pass->out, pass->out_size, pass->in, pass->in_size);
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

static int encode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    const struct zstd *zstd = config;
    ZSTD_CCtx *encoder = ncref_workspace_tool(&encoder_tool, 0);
    if (!encoder)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_pass_reserve(pass, ZSTD_compressBound(pass->in_size), err));
    ZSTD_CCtx_reset(encoder, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, zstd->level);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag, zstd->has_checksum);
    size_t size = ZSTD_compress2(encoder, pass->out, pass->out_size, pass->in, pass->in_size);
    if (ZSTD_isError(size))
        return NCREF_FAIL(err, NCREF_ECORRUPT, "%s", ZSTD_getErrorName(size));
    pass->out_size = size;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_zstd = {
    .name = "zstd",
    .config_size = sizeof(struct zstd),
    .configure = configure,
    .decode = decode,
    .encode = encode,
    .measure = measure,
};
