/* blosc: a Blosc 1 buffer, whose header says all that decoding needs. */
#include "plugins/registry.h"

#include <blosc.h>
#include <errno.h>

#define DEFAULT_LEVEL 5
#define MAX_LEVEL 9
#define AUTOMATIC_SHUFFLE (-1)

/* v2 has numbers and v3 has words. */
static int choose_shuffle(const struct ncref_pass *pass, int type_size)
{
    static const char *const words[] = {[BLOSC_NOSHUFFLE] = "noshuffle",
                                        [BLOSC_SHUFFLE] = "shuffle",
                                        [BLOSC_BITSHUFFLE] = "bitshuffle"};
    const char *word = ncref_json_member_text(pass->parameters, "shuffle");
    for (size_t i = 0; word && i < NCREF_COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            return (int)i;
    int shuffle =
        ncref_pass_level(pass, "shuffle", AUTOMATIC_SHUFFLE, BLOSC_BITSHUFFLE, BLOSC_SHUFFLE);
    if (shuffle == AUTOMATIC_SHUFFLE)
        return type_size == 1 ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
    return shuffle;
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

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t size = 0;
    if (read_header(pass->in, pass->in_size, &size) == 0)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(ncref_pass_reserve(pass, size, err));
    errno = 0; /* Blosc has one code for damage and for its compressors' lack of memory */
    int written = blosc_decompress_ctx(pass->in, pass->out, size, 1);
    if (written < 0 && errno == ENOMEM)
        return NCREF_FAIL_MEMORY(err);
    return written >= 0 && (size_t)written == size ? NC_NOERR : NCREF_FAIL_DAMAGED(err);
}

static size_t measure(const uint8_t *bytes, size_t size, uint64_t decoded_size)
{
    size_t declared = 0;
    size_t stored = read_header(bytes, size, &declared);
    return declared == decoded_size ? stored : 0;
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    const char *compressor = ncref_json_member_text(pass->parameters, "cname");
    compressor = compressor ? compressor : BLOSC_LZ4_COMPNAME;
    if (blosc_compname_to_compcode(compressor) < 0)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "there is no compressor \"%.60s\", only %s",
                          compressor, blosc_list_compressors());
    if (pass->in_size > BLOSC_MAX_BUFFERSIZE)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk must be smaller than 2 GiB");
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size + BLOSC_MAX_OVERHEAD, err));
    int level = ncref_pass_level(pass, "clevel", 0, MAX_LEVEL, DEFAULT_LEVEL);
    int block_bytes = ncref_pass_level(pass, "blocksize", 0, BLOSC_MAX_BUFFERSIZE, 0);
    int type_size = pass->element_size > BLOSC_MAX_TYPESIZE ? 1 : (int)pass->element_size;
    type_size = ncref_pass_level(pass, "typesize", 1, BLOSC_MAX_TYPESIZE, type_size);
    int size =
        blosc_compress_ctx(level, choose_shuffle(pass, type_size), (size_t)type_size, pass->in_size,
                           pass->in, pass->out, pass->out_size, compressor, (size_t)block_bytes, 1);
    if (size <= 0)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "compression failed with code %d", size);
    pass->out_size = (size_t)size;
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_blosc = {
    .name = "blosc",
    .alias = "imagecodecs_blosc",
    .decode = decode,
    .encode = encode,
    .measure = measure,
};
