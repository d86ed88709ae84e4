/* szip, HDF5's filter 4: the decoded size, then the stream. The parameters are those of
 * imagecodecs, which are HDF5's four values by name. */
#include "plugins/registry.h"
#include "plugins/workspace.h"

#include <szlib.h>

#define HEADER_BYTES sizeof(uint32_t)
#define MAX_BITS_PER_PIXEL 64

struct szip {
    SZ_com_t options;
    size_t header_bytes;
};

static int read_option(const struct ncref_setup *setup, const char *name, int max, int *option,
                       struct ncref_error *err)
{
    int64_t value = 0;
    NCREF_TRY(ncref_setup_integer(setup, name, 1, max, &value, err));
    *option = (int)value;
    return NC_NOERR;
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct szip *szip = config;
    SZ_com_t *options = &szip->options;
    NCREF_TRY(read_option(setup, "options_mask", UINT16_MAX, &options->options_mask, err));
    NCREF_TRY(
        read_option(setup, "bits_per_pixel", MAX_BITS_PER_PIXEL, &options->bits_per_pixel, err));
    NCREF_TRY(read_option(setup, "pixels_per_block", SZ_MAX_PIXELS_PER_BLOCK,
                          &options->pixels_per_block, err));
    NCREF_TRY(read_option(setup, "pixels_per_scanline", SZ_MAX_PIXELS_PER_SCANLINE,
                          &options->pixels_per_scanline, err));
    if (options->pixels_per_block % 2 != 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"pixels_per_block\" must be even");
    bool has_header = !ncref_json_is_false(ncref_json_member(setup->parameters, "header"));
    szip->header_bytes = has_header ? HEADER_BYTES : 0;
    ncref_setup_compresses(setup);
    return NC_NOERR;
}

/* Each scanline is padded to whole blocks. */
static bool read_scanlines(struct aec_stream *stream, size_t scanline, uint8_t *to, size_t size)
{
    uint8_t padding[SZ_MAX_PIXELS_PER_BLOCK * sizeof(uint32_t)];
    size_t sample_bytes = stream->bits_per_sample > 16 ? 4 : (stream->bits_per_sample + 7) / 8;
    size_t padding_bytes = (stream->rsi * stream->block_size - scanline) * sample_bytes;
    size_t run = padding_bytes > 0 ? scanline * sample_bytes : size;
    for (size_t done = 0; done < size; done += run) {
        stream->next_out = padding;
        stream->avail_out = padding_bytes;
        if (done > 0 && (aec_decode(stream, AEC_FLUSH) != AEC_OK || stream->avail_out > 0))
            return false;
        stream->next_out = to + done;
        stream->avail_out = ncref_min(run, size - done);
        if (aec_decode(stream, AEC_FLUSH) != AEC_OK || stream->avail_out > 0)
            return false;
    }
    return true;
}

/* libaec's own SZ_BufftoBuffDecompress would hand out a stream that is cut short as complete. */
static int read_stream(const SZ_com_t *options, unsigned bits, const struct ncref_pass *pass,
                       uint8_t *to, struct ncref_error *err)
{
    size_t scanline = (size_t)options->pixels_per_scanline;
    struct aec_stream stream = {
        .next_in = pass->in,
        .avail_in = pass->in_size,
        .bits_per_sample = bits,
        .block_size = (unsigned)options->pixels_per_block,
        .rsi = (unsigned)ncref_ceil_div(scanline, (size_t)options->pixels_per_block),
        .flags = (options->options_mask & SZ_MSB_OPTION_MASK ? AEC_DATA_MSB : 0U) |
                 (options->options_mask & SZ_NN_OPTION_MASK ? AEC_DATA_PREPROCESS : 0U),
    };
    if (aec_decode_init(&stream) != AEC_OK)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "libaec does not accept the parameters");
    bool is_complete = read_scanlines(&stream, scanline, to, pass->out_size);
    aec_decode_end(&stream);
    return is_complete ? NC_NOERR : NCREF_FAIL_DAMAGED(err);
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct szip *szip = pass->config;
    size_t header_bytes = szip->header_bytes;
    if (pass->in_size <= header_bytes)
        return NCREF_FAIL_DAMAGED(err);
    if (header_bytes == 0 && !pass->expected.is_exact)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "without a header, the size must be known");
    uint64_t size = header_bytes ? ncref_load_le(pass->in, HEADER_BYTES) : pass->expected.size;
    NCREF_TRY(ncref_pass_reserve(pass, size, err));
    pass->in += header_bytes;
    pass->in_size -= header_bytes;
    unsigned bits = (unsigned)szip->options.bits_per_pixel;
    if (bits != 32 && bits != 64)
        return read_stream(&szip->options, bits, pass, pass->out, err);
    /* Pixels this wide are shuffled, and coded as bytes. */
    struct ncref_block shuffled = ncref_workspace_borrow();
    int status = ncref_block_resize(&shuffled, size, err);
    if (status == NC_NOERR)
        status = read_stream(&szip->options, 8, pass, shuffled.data, err);
    if (status == NC_NOERR)
        ncref_unshuffle(pass->out, shuffled.data, size, bits / 8);
    ncref_workspace_return(&shuffled);
    return status;
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct szip *szip = pass->config;
    if (pass->in_size > UINT32_MAX)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk must be smaller than 4 GiB");
    /* Scanlines are padded to whole blocks, so noise can more than double. */
    size_t size = 3 * pass->in_size + NCREF_KIB;
    NCREF_TRY(ncref_pass_reserve(pass, szip->header_bytes + size, err));
    ncref_store_le(pass->out, pass->in_size, szip->header_bytes);
    SZ_com_t options = szip->options;
    int result = SZ_BufftoBuffCompress(pass->out + szip->header_bytes, &size, pass->in,
                                       pass->in_size, &options);
    if (result != SZ_OK)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "compression failed with code %d", result);
    pass->out_size = szip->header_bytes + size;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_szip = {
    .name = "imagecodecs_szip",
    .config_size = sizeof(struct szip),
    .configure = configure,
    .decode = decode,
    .encode = encode,
};
