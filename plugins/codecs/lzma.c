/* lzma: the xz container, the older one, or a raw stream whose filters are given as in Python's
 * lzma module. */
#include "plugins/registry.h"

#include <lzma.h>

#define FORMAT_RAW 3
/* The highest preset needs 65 MiB. */
#define MAX_DECODER_BYTES (256 * NCREF_MIB)

struct lzma {
    bool is_raw;
    lzma_filter filters[LZMA_FILTERS_MAX + 1];
    union filter_options {
        lzma_options_lzma lzma;
        lzma_options_delta delta;
        lzma_options_bcj bcj;
    } options[LZMA_FILTERS_MAX];
};

static int read_option(const struct ncref_setup *filter, const char *name, uint32_t *option,
                       struct ncref_error *err)
{
    int64_t value = *option;
    NCREF_TRY(ncref_setup_integer(filter, name, 0, UINT32_MAX, &value, err));
    *option = (uint32_t)value;
    return NC_NOERR;
}

static int read_lzma_options(const struct ncref_setup *filter, lzma_options_lzma *options,
                             struct ncref_error *err)
{
    uint32_t preset = LZMA_PRESET_DEFAULT;
    NCREF_TRY(read_option(filter, "preset", &preset, err));
    if (lzma_lzma_preset(options, preset))
        return NCREF_FAIL(err, NCREF_EBROKEN, "there is no preset %u", preset);
    NCREF_TRY(read_option(filter, "dict_size", &options->dict_size, err));
    NCREF_TRY(read_option(filter, "lc", &options->lc, err));
    NCREF_TRY(read_option(filter, "lp", &options->lp, err));
    return read_option(filter, "pb", &options->pb, err);
}

static int read_filter(const struct ncref_item *description, lzma_filter *filter,
                       union filter_options *options, struct ncref_error *err)
{
    struct ncref_setup setup = {.parameters = description};
    int64_t id = 0;
    NCREF_TRY(ncref_setup_integer(&setup, "id", 1, INT64_MAX, &id, err));
    *filter = (lzma_filter){.id = (lzma_vli)id, .options = options};
    if (filter->id == LZMA_FILTER_LZMA1 || filter->id == LZMA_FILTER_LZMA2)
        return read_lzma_options(&setup, &options->lzma, err);
    if (filter->id != LZMA_FILTER_DELTA)
        return read_option(&setup, "start_offset", &options->bcj.start_offset, err);
    options->delta = (lzma_options_delta){.type = LZMA_DELTA_TYPE_BYTE, .dist = 1};
    return read_option(&setup, "dist", &options->delta.dist, err);
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct lzma *lzma = config;
    int64_t format = 0;
    NCREF_TRY(ncref_setup_integer(setup, "format", 0, FORMAT_RAW, &format, err));
    ncref_setup_compresses(setup);
    lzma->is_raw = format == FORMAT_RAW;
    if (!lzma->is_raw)
        return NC_NOERR;
    const struct ncref_item *filters = ncref_json_member(setup->parameters, "filters");
    const struct ncref_item *filter = ncref_json_is_array(filters) ? filters->first : NULL;
    size_t count = 0;
    for (; filter && count < LZMA_FILTERS_MAX; filter = filter->next, count++)
        NCREF_TRY(read_filter(filter, &lzma->filters[count], &lzma->options[count], err));
    lzma->filters[count].id = LZMA_VLI_UNKNOWN;
    if (filter || lzma_raw_decoder_memusage(lzma->filters) > MAX_DECODER_BYTES)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "\"filters\" is no chain that liblzma can decode within 256 MiB");
    return NC_NOERR;
}

static int read_stream(lzma_stream *stream, struct ncref_pass *pass, struct ncref_error *err)
{
    stream->next_in = pass->in;
    stream->avail_in = pass->in_size;
    NCREF_TRY(ncref_pass_grow(pass, err));
    for (;;) {
        stream->next_out = pass->out + stream->total_out;
        stream->avail_out = pass->out_size - stream->total_out;
        lzma_ret result = lzma_code(stream, LZMA_FINISH);
        if (result == LZMA_STREAM_END)
            break;
        if (result == LZMA_MEMLIMIT_ERROR)
            return NCREF_FAIL(err, NCREF_ECORRUPT, "its dictionary passes the limit of 256 MiB");
        if (result == LZMA_MEM_ERROR)
            return NCREF_FAIL_MEMORY(err);
        /* LZMA_BUF_ERROR comes only once a call has made no progress. */
        if (result == LZMA_BUF_ERROR && stream->avail_out == 0 && stream->avail_in > 0)
            NCREF_TRY(ncref_pass_grow(pass, err));
        else if (result != LZMA_OK)
            return NCREF_FAIL_DAMAGED(err);
    }
    pass->out_size = stream->total_out;
    return NC_NOERR;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct lzma *lzma = pass->config;
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma->is_raw
                          ? lzma_raw_decoder(&stream, lzma->filters)
                          : lzma_auto_decoder(&stream, MAX_DECODER_BYTES, LZMA_CONCATENATED);
    int status = result == LZMA_OK ? read_stream(&stream, pass, err) : NCREF_FAIL_MEMORY(err);
    lzma_end(&stream);
    return status;
}

const struct ncref_codec ncref_codec_lzma = {
    .name = "lzma",
    .config_size = sizeof(struct lzma),
    .configure = configure,
    .decode = decode,
};
