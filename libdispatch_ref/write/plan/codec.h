/* The codecs that a copy writes: an optional shuffle, a compressor and an optional checksum. */
#ifndef NCREF_WRITE_PLAN_CODEC_H
#define NCREF_WRITE_PLAN_CODEC_H

#include "write/zarr/documents.h"

#define NCREF_ANY_LEVEL INT_MIN

/* The first three are Blosc's numbers. */
enum ncref_shuffle { NCREF_NO_SHUFFLE, NCREF_BYTE_SHUFFLE, NCREF_BIT_SHUFFLE, NCREF_ANY_SHUFFLE };

struct ncref_copy_codec {
    const struct ncref_compressor *compressor; /* null if the user named none */
    int level;
    enum ncref_shuffle shuffle;
    bool has_frame_checksum; /* zstd's own */
    bool has_crc32c;
};

/* Parses NAME[:LEVEL[:SHUFFLE]]. */
int ncref_copy_codec_parse(const char *text, struct ncref_copy_codec *codec,
                           struct ncref_error *err);

/* What to write for an array that is now stored as `source`, which may be null. */
struct ncref_copy_codec ncref_copy_codec_choose(const struct ncref_copy_codec *wanted,
                                                const struct ncref_layout *source, int zarr_format);

/* Whether the stored chunks of `source` are what the codec would make, but for their level. */
bool ncref_copy_codec_fits(const struct ncref_copy_codec *codec,
                           const struct ncref_copy_codec *wanted,
                           const struct ncref_layout *source);

/* Sets the layout's `codecs` and `has_compressor`. Returns that list for the caller to free, or
 * null without memory. */
struct ncref_item *ncref_copy_codec_describe(const struct ncref_copy_codec *codec,
                                             size_t element_size, struct ncref_zarr_layout *layout);

#endif
