/* A chain of codecs between a chunk's elements and its stored bytes. Fixed once built, so any
 * number of threads may use it.
 *
 * Decoded, a chunk is its elements in the stored type, byte order and axis order. A chunk of
 * NCREF_KIND_VLEN is in the form of the vlen-utf8 codec: a count, then each item's length and
 * bytes, the numbers as little-endian 32-bit integers. */
#ifndef NCREF_PLUGINS_PIPELINE_H
#define NCREF_PLUGINS_PIPELINE_H

#include "base/block.h"
#include "base/checked.h"
#include "plugins/numbers.h"

/* The most that a chunk may decode to. HDF5's own limit is 4 GiB. */
#define NCREF_MAX_CHUNK_BYTES (16 * NCREF_GIB)

struct ncref_pipeline;

/* A pipeline without codecs, for chunks of `element_count` elements. `dtype` is borrowed. */
int ncref_pipeline_new(const struct ncref_dtype *dtype, uint64_t element_count,
                       struct ncref_pipeline **pipeline, struct ncref_error *err);
/* A new pipeline with the same codecs, for chunks of another size. Free it also after a failure. */
int ncref_pipeline_resize(const struct ncref_pipeline *pipeline, uint64_t element_count,
                          struct ncref_pipeline **resized, struct ncref_error *err);
void ncref_pipeline_free(struct ncref_pipeline *pipeline);

/* Appends a codec, in the order of encoding. `name` is a v2 id or a v3 name. `parameters` may be
 * null and is not kept. NCREF_EUNKNOWN names a codec that this build does not have. */
int ncref_pipeline_add(struct ncref_pipeline *pipeline, const char *name,
                       const struct ncref_item *parameters, struct ncref_error *err);

size_t ncref_pipeline_length(const struct ncref_pipeline *pipeline);
/* A codec's v2 id, and the parameters that it was given (or null). */
const char *ncref_pipeline_name(const struct ncref_pipeline *pipeline, size_t position);
const struct ncref_item *ncref_pipeline_parameters(const struct ncref_pipeline *pipeline,
                                                   size_t position);
/* True if all chunks encode to the same *size. Otherwise that is the most that one can take. */
bool ncref_pipeline_encoded_size(const struct ncref_pipeline *pipeline, uint64_t *size);

/* Decodes a chunk of fixed-size elements into `elements`, which has room for exactly the chunk and
 * any alignment. Any other decoded size is an error. */
int ncref_pipeline_decode_into(const struct ncref_pipeline *pipeline, const uint8_t *bytes,
                               size_t size, void *elements, struct ncref_error *err);
/* Decodes a chunk of any type into a new block. The count and lengths of strings are checked. */
int ncref_pipeline_decode(const struct ncref_pipeline *pipeline, const uint8_t *bytes, size_t size,
                          struct ncref_block *elements, struct ncref_error *err);
/* Checks a stored chunk as far as its size, checksums and framing tell. Only a chunk that looks
 * wrong, or whose codec has no framing, is decoded. Lowers *size if spare bytes follow the chunk.
 */
int ncref_pipeline_check(const struct ncref_pipeline *pipeline, const uint8_t *bytes, size_t *size,
                         struct ncref_error *err);
int ncref_pipeline_encode(const struct ncref_pipeline *pipeline, const void *elements, size_t size,
                          struct ncref_block *bytes, struct ncref_error *err);

#endif
