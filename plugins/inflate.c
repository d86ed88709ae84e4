#include "plugins/inflate.h"

#include "plugins/workspace.h"

#include <libdeflate.h>

#define DEFAULT_LEVEL 1 /* as in numcodecs */
#define MAX_LEVEL 12

static const struct {
    __typeof__(libdeflate_zlib_decompress_ex) *decompress;
    __typeof__(libdeflate_zlib_compress) *compress;
} wrappers[] = {
    [NCREF_WRAPPER_NONE] = {libdeflate_deflate_decompress_ex, libdeflate_deflate_compress},
    [NCREF_WRAPPER_ZLIB] = {libdeflate_zlib_decompress_ex, libdeflate_zlib_compress},
    [NCREF_WRAPPER_GZIP] = {libdeflate_gzip_decompress_ex, libdeflate_gzip_compress},
};

static void *make_inflater(int variant)
{
    (void)variant;
    return libdeflate_alloc_decompressor();
}

static void destroy_inflater(void *inflater)
{
    libdeflate_free_decompressor(inflater);
}

static void *make_deflater(int level)
{
    return libdeflate_alloc_compressor(level);
}

static void destroy_deflater(void *deflater)
{
    libdeflate_free_compressor(deflater);
}

static const struct ncref_tool inflater_tool = {NCREF_TOOL_INFLATER, make_inflater,
                                                destroy_inflater};
static const struct ncref_tool deflater_tool = {NCREF_TOOL_DEFLATER, make_deflater,
                                                destroy_deflater};

int ncref_deflate_configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    (void)err;
    struct ncref_deflate *deflate = config;
    deflate->level = ncref_setup_level(setup, "level", 0, MAX_LEVEL, DEFAULT_LEVEL);
    ncref_setup_compresses(setup);
    return NC_NOERR;
}

int ncref_deflate(const struct ncref_deflate *config, enum ncref_wrapper wrapper,
                  struct ncref_pass *pass, struct ncref_error *err)
{
    struct libdeflate_compressor *deflater = ncref_workspace_tool(&deflater_tool, config->level);
    if (!deflater)
        return NCREF_FAIL_MEMORY(err);
    /* gzip is the largest wrapper. */
    NCREF_TRY(
        ncref_pass_reserve(pass, libdeflate_gzip_compress_bound(deflater, pass->in_size), err));
    pass->out_size =
        wrappers[wrapper].compress(deflater, pass->in, pass->in_size, pass->out, pass->out_size);
    return pass->out_size > 0 ? NC_NOERR : NCREF_FAIL(err, NCREF_ECORRUPT, "compression failed");
}

int ncref_inflate(enum ncref_wrapper wrapper, struct ncref_pass *pass, struct ncref_error *err)
{
    struct libdeflate_decompressor *inflater = ncref_workspace_tool(&inflater_tool, 0);
    if (!inflater)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_pass_grow(pass, err));
    size_t read = 0;
    size_t written = 0;
    for (;;) {
        size_t in_used = 0;
        size_t out_used = 0;
        enum libdeflate_result result = wrappers[wrapper].decompress(
            inflater, pass->in + read, pass->in_size - read, pass->out + written,
            pass->out_size - written, &in_used, &out_used);
        if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
            NCREF_TRY(ncref_pass_grow(pass, err));
            continue;
        }
        if (result != LIBDEFLATE_SUCCESS)
            return NCREF_FAIL_DAMAGED(err);
        read += in_used;
        written += out_used;
        /* gzip data may have several members, and zeros after them. */
        if (wrapper != NCREF_WRAPPER_GZIP || read == pass->in_size || pass->in[read] == 0)
            break;
    }
    pass->out_size = written;
    return NC_NOERR;
}
