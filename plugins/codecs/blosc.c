/* blosc: a Blosc 1 buffer, whose header says all that decoding needs. */
#include "plugins/registry.h"

#include <blosc.h>

#define DEFAULT_LEVEL 5
#define MAX_LEVEL 9
#define AUTOMATIC_SHUFFLE (-1)

struct blosc {
    const char *compressor;
    int level;
    int shuffle;
    int type_size;
    int block_bytes;
};

/* v2 has numbers and v3 has words. */
static int choose_shuffle(const struct ncref_setup *setup, int type_size)
{
    static const char *const words[] = {[BLOSC_NOSHUFFLE] = "noshuffle",
                                        [BLOSC_SHUFFLE] = "shuffle",
                                        [BLOSC_BITSHUFFLE] = "bitshuffle"};
    const char *word = ncref_json_member_text(setup->parameters, "shuffle");
    for (size_t i = 0; word && i < NCREF_COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            return (int)i;
    int shuffle =
        ncref_setup_level(setup, "shuffle", AUTOMATIC_SHUFFLE, BLOSC_BITSHUFFLE, BLOSC_SHUFFLE);
    if (shuffle == AUTOMATIC_SHUFFLE)
        return type_size == 1 ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
    return shuffle;
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    (void)err;
    struct blosc *blosc = config;
    const char *compressor = ncref_json_member_text(setup->parameters, "cname");
    size_t element_size = setup->flow.element_size;
    blosc->compressor = compressor ? compressor : BLOSC_LZ4_COMPNAME;
    blosc->level = ncref_setup_level(setup, "clevel", 0, MAX_LEVEL, DEFAULT_LEVEL);
    blosc->type_size = ncref_setup_level(setup, "typesize", 1, BLOSC_MAX_TYPESIZE,
                                         element_size > BLOSC_MAX_TYPESIZE ? 1 : (int)element_size);
    blosc->shuffle = choose_shuffle(setup, blosc->type_size);
    blosc->block_bytes = ncref_setup_level(setup, "blocksize", 0, BLOSC_MAX_BUFFERSIZE, 0);
    ncref_setup_compresses(setup);
    return NC_NOERR;
}

/* Returns the buffer's size, or 0 if its header does not fit the bytes. HDF5 can leave spare bytes
 * after the buffer, which other readers refuse. */
static size_t read_header(const uint8_t *bytes, size_t size, size_t *decoded_size)
{
    size_t stored = 0;
    size_t block_bytes = 0;
    if (size < BLOSC_MIN_HEADER_LENGTH)
        return 0;
    blosc_cbuffer_sizes(bytes, decoded_size, &stored, &block_bytes);
    return stored <= size && blosc_cbuffer_validate(bytes, stored, decoded_size) == 0 ? stored : 0;
}

static int decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    (void)config;
    size_t size = 0;
    if (read_header(pass->in, pass->in_size, &size) == 0)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(ncref_pass_reserve(pass, size, err));
    int written = blosc_decompress_ctx(pass->in, pass->out, size, 1);
    return written >= 0 && (size_t)written == size ? NC_NOERR : NCREF_FAIL_DAMAGED(err);
}

static size_t measure(const uint8_t *bytes, size_t size, uint64_t decoded_size)
{
    size_t declared = 0;
    size_t stored = read_header(bytes, size, &declared);
    return declared == decoded_size ? stored : 0;
}

static int encode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    const struct blosc *blosc = config;
    if (blosc_compname_to_compcode(blosc->compressor) < 0)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "there is no compressor \"%.60s\", only %s",
                          blosc->compressor, blosc_list_compressors());
    if (pass->in_size > BLOSC_MAX_BUFFERSIZE)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk must be smaller than 2 GiB");
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size + BLOSC_MAX_OVERHEAD, err));
    int size = blosc_compress_ctx(blosc->level, blosc->shuffle, (size_t)blosc->type_size,
                                  pass->in_size, pass->in, pass->out, pass->out_size,
                                  blosc->compressor, (size_t)blosc->block_bytes, 1);
    if (size <= 0)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "compression failed with code %d", size);
    pass->out_size = (size_t)size;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_blosc = {
    .name = "blosc",
    .config_size = sizeof(struct blosc),
    .configure = configure,
    .decode = decode,
    .encode = encode,
    .measure = measure,
};
