/* What a codec implements, and what the pipeline gives it to work with. */
#ifndef NCREF_PLUGINS_CODEC_H
#define NCREF_PLUGINS_CODEC_H

#include "base/bytes.h"
#include "plugins/pipeline.h"

/* What is known of the data at one point of a pipeline. */
struct ncref_flow {
    uint64_t size; /* in bytes: exactly, or at most */
    bool is_exact;
    size_t element_size;
    enum ncref_kind kind; /* of the elements, while they are still values */
};

/* What a codec sees as it joins a pipeline. */
struct ncref_setup {
    const struct ncref_item *parameters; /* may be null; lives as long as the pipeline */
    const struct ncref_dtype *dtype;
    uint64_t element_count;
    struct ncref_flow flow; /* what the codec encodes; it changes this to what it yields */
    bool is_identity;       /* set by a codec that leaves the bytes as they are */
};

/* One run of one codec. It reads `in`, and either reserves `out` and fills it, or points
 * `forwarded` at a part of `in`. It may lower `out_size`. The pipeline checks the resulting size.
 */
struct ncref_pass {
    const void *config;
    const struct ncref_item *parameters; /* may be null */
    size_t element_size;                 /* of the decoded data */
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;
    const uint8_t *forwarded;

    struct ncref_flow expected;
    uint8_t *caller_memory; /* where `out` goes, if it is not null, else into `block` */
    struct ncref_block *block;
};

typedef int ncref_codec_run(struct ncref_pass *pass, struct ncref_error *err);

struct ncref_codec {
    const char *name;  /* the v2 id */
    const char *alias; /* another id for the same bytes, or null */
    size_t config_size;
    const void *defaults; /* what the config starts as; null for zeros */
    /* Checks the parameters, and fills the config. Null for a compressor that needs neither. */
    int (*configure)(void *config, struct ncref_setup *setup, struct ncref_error *err);
    void (*release)(void *config); /* optional; also called after a failed `configure` */
    ncref_codec_run *decode;       /* null if the stored bytes are already the decoded ones */
    ncref_codec_run *encode;       /* null if ncref only reads this codec */
    /* Optional, for a compressor: the size of the stream at the start of `bytes`, if its framing
     * says that it is whole and holds `decoded_size` bytes. 0 leaves the verdict to `decode`. */
    size_t (*measure)(const uint8_t *bytes, size_t size, uint64_t decoded_size);
    bool is_checksum; /* `decode` only checks its input, and forwards a part of it */
    bool decodes_to_strings;
};

/* ncref_pipeline_add for a codec that is not in the registry. */
int ncref_pipeline_add_codec(struct ncref_pipeline *pipeline, const struct ncref_codec *codec,
                             const struct ncref_item *parameters, struct ncref_error *err);

/* Gives `out` this size, unless the pipeline cannot expect so much. Keeps what `out` held. */
int ncref_pass_reserve(struct ncref_pass *pass, uint64_t size, struct ncref_error *err);
/* For a stream that does not declare its size: makes `out` as large as is likely needed, and larger
 * with each further call, until the data is more than the pipeline can expect. */
int ncref_pass_grow(struct ncref_pass *pass, struct ncref_error *err);
/* A parameter that only encoding needs, brought into range, so that it never prevents a read. */
int ncref_pass_level(const struct ncref_pass *pass, const char *name, int min, int max,
                     int fallback);

#define NCREF_FAIL_DAMAGED(err)                                                                    \
    NCREF_FAIL((err), NCREF_ECORRUPT, "the data is damaged or cut short")

/* Tells the pipeline that the encoded size depends on the data. */
void ncref_setup_compresses(struct ncref_setup *setup);

/* An integer parameter from `min` to `max`. If it is absent, *value keeps its default. */
int ncref_setup_integer(const struct ncref_setup *setup, const char *name, int64_t min, int64_t max,
                        int64_t *value, struct ncref_error *err);

/* The type of the values that reach a codec, which must be integers or floats. */
int ncref_setup_number_type(const struct ncref_setup *setup, struct ncref_dtype *type,
                            struct ncref_error *err);

/* Checks the parameter "endian" of Zarr v3's "bytes", which has no default. */
int ncref_endian_check(const struct ncref_item *parameters, bool is_needed,
                       struct ncref_error *err);

/* For codecs with a byte shuffle inside. `size` counts bytes, and the two sides do not overlap. */
void ncref_unshuffle(uint8_t *to, const uint8_t *from, size_t size, size_t element_size);

#endif
