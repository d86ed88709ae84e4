/* DEFLATE in its three wrappers. zlib (RFC 1950) is HDF5's deflate filter, which h5py calls gzip.
 * gzip is RFC 1952. Kerchunk's "deflate" is a member of a ZIP file, from its local header on. */
#include "plugins/registry.h"
#include "plugins/workspace.h"

#include <libdeflate.h>

#define DEFAULT_LEVEL 1 /* as in numcodecs */
#define MAX_LEVEL 12

static int inflate(__typeof__(libdeflate_zlib_decompress_ex) *decompress, struct ncref_pass *pass,
                   struct ncref_error *err)
{
    struct ncref_workspace *own = ncref_workspace();
    if (!own->inflater && !(own->inflater = libdeflate_alloc_decompressor()))
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_pass_grow(pass, err));
    size_t read = 0;
    size_t written = 0;
    for (;;) {
        size_t in_used = 0;
        size_t out_used = 0;
        enum libdeflate_result result =
            decompress(own->inflater, pass->in + read, pass->in_size - read, pass->out + written,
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
        if (decompress != libdeflate_gzip_decompress_ex || read == pass->in_size ||
            pass->in[read] == 0)
            break;
    }
    pass->out_size = written;
    return NC_NOERR;
}

static int deflate(__typeof__(libdeflate_zlib_compress) *compress, struct ncref_pass *pass,
                   struct ncref_error *err)
{
    struct ncref_workspace *own = ncref_workspace();
    int level = ncref_pass_level(pass, "level", 0, MAX_LEVEL, DEFAULT_LEVEL);
    if (!own->deflater || own->deflate_level != level) {
        libdeflate_free_compressor(own->deflater);
        own->deflater = libdeflate_alloc_compressor(level);
        own->deflate_level = level;
    }
    if (!own->deflater)
        return NCREF_FAIL_MEMORY(err);
    /* gzip is the largest wrapper. */
    size_t room = libdeflate_gzip_compress_bound(own->deflater, pass->in_size);
    NCREF_TRY(ncref_pass_reserve(pass, room, err));
    pass->out_size = compress(own->deflater, pass->in, pass->in_size, pass->out, room);
    return pass->out_size > 0 ? NC_NOERR : NCREF_FAIL(err, NCREF_ECORRUPT, "compression failed");
}

static int decode_zlib(struct ncref_pass *pass, struct ncref_error *err)
{
    return inflate(libdeflate_zlib_decompress_ex, pass, err);
}

static int encode_zlib(struct ncref_pass *pass, struct ncref_error *err)
{
    return deflate(libdeflate_zlib_compress, pass, err);
}

static int decode_gzip(struct ncref_pass *pass, struct ncref_error *err)
{
    return inflate(libdeflate_gzip_decompress_ex, pass, err);
}

static int encode_gzip(struct ncref_pass *pass, struct ncref_error *err)
{
    return deflate(libdeflate_gzip_compress, pass, err);
}

/* A member ends with the low 32 bits of its decoded size. */
static size_t measure_gzip(const uint8_t *bytes, size_t size, uint64_t decoded_size)
{
    enum { LEAST_BYTES = 20 };
    static const uint8_t magic[] = {0x1f, 0x8b, 8};
    bool is_framed =
        size >= LEAST_BYTES && memcmp(bytes, magic, sizeof magic) == 0 &&
        ncref_load_le(bytes + size - sizeof(uint32_t), sizeof(uint32_t)) == (uint32_t)decoded_size;
    return is_framed ? size : 0;
}

static int decode_zip_member(struct ncref_pass *pass, struct ncref_error *err)
{
    enum { FLAGS_AT = 6, CRC_AT = 14, NAME_LENGTH_AT = 26, EXTRA_LENGTH_AT = 28 };
    enum { HEADER_BYTES = 30, CRC_FOLLOWS_DATA = 0x08 };
    const uint8_t *header = pass->in;
    if (pass->in_size < HEADER_BYTES || memcmp(header, "PK\3\4", 4) != 0)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the data does not start with a ZIP header");
    size_t start = HEADER_BYTES + ncref_load_le(header + NAME_LENGTH_AT, 2) +
                   ncref_load_le(header + EXTRA_LENGTH_AT, 2);
    if (start > pass->in_size)
        return NCREF_FAIL_DAMAGED(err);
    pass->in += start;
    pass->in_size -= start;
    NCREF_TRY(inflate(libdeflate_deflate_decompress_ex, pass, err));
    if (!(header[FLAGS_AT] & CRC_FOLLOWS_DATA) &&
        libdeflate_crc32(0, pass->out, pass->out_size) != ncref_load_le(header + CRC_AT, 4))
        return NCREF_FAIL_DAMAGED(err);
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_zlib = {
    .name = "zlib",
    .alias = "imagecodecs_zlib",
    .decode = decode_zlib,
    .encode = encode_zlib,
};

const struct ncref_codec ncref_codec_gzip = {
    .name = "gzip",
    .decode = decode_gzip,
    .encode = encode_gzip,
    .measure = measure_gzip,
};

const struct ncref_codec ncref_codec_zip_member = {.name = "deflate", .decode = decode_zip_member};
