/* The steps of parsing an array's metadata, shared by the files that do it. */
#ifndef NCREF_SOURCES_ZARR_ARRAY_PARTS_H
#define NCREF_SOURCES_ZARR_ARRAY_PARTS_H

#include "plugins/codec.h"
#include "sources/zarr/array/array.h"

/* Reads a chunk shape of the array's rank from the member `name`. */
int ncref_array_read_chunk_shape(const struct ncref_layout *array, const struct ncref_item *parent,
                                 const char *name, uint64_t *lengths, struct ncref_error *err);
bool ncref_grid_is_rectilinear(const struct ncref_item *grid);
/* Sets the array's `rectilinear` unless the grid is in effect regular, and fills `longest`. */
int ncref_array_read_rectilinear(struct ncref_layout *array, const struct ncref_item *grid,
                                 uint64_t *longest, struct ncref_error *err);
/* Counts an axis of the shards in inner chunks of this length. False if they do not divide it. */
bool ncref_array_divide_shards(struct ncref_layout *array, int axis, uint64_t chunk);
/* `text` may be null for the default. */
int ncref_array_set_separator(struct ncref_layout *array, const char *text, char fallback,
                              struct ncref_error *err);

/* Each reads everything after the shape. A failure makes the array unreadable. */
int ncref_array_parse_v2(struct ncref_layout *array, const struct ncref_item *metadata,
                         struct ncref_error *err);
int ncref_array_parse_v3(struct ncref_layout *array, const struct ncref_item *metadata,
                         struct ncref_error *err);

/* A v3 extension is a bare name, or an object with a name and perhaps a configuration. */
const char *ncref_extension_name(const struct ncref_item *extension);
const struct ncref_item *ncref_extension_configuration(const struct ncref_item *extension);

int ncref_dtype_parse_v3(const struct ncref_item *data_type, bool big_endian,
                         struct ncref_dtype *dtype, struct ncref_error *err);

/* Sets `fill` from a fill_value of either version, once the dtype is known. `is_binary` marks
 * byte strings of any length, whose fill is not text. */
int ncref_array_parse_fill(struct ncref_layout *array, const struct ncref_item *value,
                           bool is_binary, struct ncref_error *err);

/* Decodes a whole shard that is itself a chunk, or that is compressed as one. Its parameters are
 * the metadata of an array that consists of that one shard. */
extern const struct ncref_codec ncref_codec_whole_shard;

#endif
