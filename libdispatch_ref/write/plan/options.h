/* What the user asked of a copy. */
#ifndef NCREF_WRITE_PLAN_OPTIONS_H
#define NCREF_WRITE_PLAN_OPTIONS_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Each text is null, or as docs/reference/copy.md describes the option of that name, and is
 * borrowed. */
struct ncref_copy_options {
    int zarr_format; /* 2, or else 3 */
    const char *chunks, *shards, *slices, *codec, *vars, *drop;
    bool overwrites;
};

#define NCREF_WHOLE_AXIS UINT64_MAX

/* One item of --chunks, --shards or --slice. */
struct ncref_axis_option {
    const char *dim; /* a name or a position; null in a list of bare lengths */
    uint64_t first;  /* of a slice */
    uint64_t value;  /* a length, or the end of a slice; may be NCREF_WHOLE_AXIS */
    bool is_used;
};

struct ncref_axis_options {
    const char *option;
    char *text; /* holds the names */
    struct ncref_axis_option *items;
    size_t count;
};

#define NCREF_ANY_LEVEL INT_MIN

/* The first three are Blosc's numbers. */
enum ncref_shuffle { NCREF_NO_SHUFFLE, NCREF_BYTE_SHUFFLE, NCREF_BIT_SHUFFLE, NCREF_ANY_SHUFFLE };

/* An optional shuffle, a compressor and an optional checksum. */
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

/* The options that shape the store, parsed. */
struct ncref_plan_options {
    int zarr_format;
    struct ncref_axis_options chunks, shards, slices;
    struct ncref_copy_codec codec;
    const char *vars; /* both are null, or names with commas between them */
    const char *drop;
};

/* Fills zeroed options, which the caller resets also after a failure. */
int ncref_plan_options_parse(const struct ncref_copy_options *given,
                             struct ncref_plan_options *options, struct ncref_error *err);
void ncref_plan_options_reset(struct ncref_plan_options *options);

/* The item for an axis of an array of `rank`, now marked as used, or null. `name` is null for an
 * axis without one, and `axis` is -1 if no position is to match. */
const struct ncref_axis_option *ncref_axis_options_find(struct ncref_axis_options *options,
                                                        const char *name, int axis, int rank);

/* Fails for an item that matched nothing, which is likely a typing error. */
int ncref_plan_options_check_used(const struct ncref_plan_options *options,
                                  struct ncref_error *err);

/* Cuts the next item, without blanks around it, out of a list with commas. Null at the end. */
char *ncref_next_item(char **list);

#endif
