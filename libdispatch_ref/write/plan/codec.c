/* The codecs that a copy writes: --codec, and when the source's may stay. */
#include "write/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#define BLOSC_PREFIX "blosc-"

/* Blosc takes less than 2 GiB. */
#define MOST_BLOSC_CHUNK_BYTES (2000 * NCREF_MIB)

enum { BLOSC_MOST_TYPE_SIZE = 255 };

/* Up to this level Blosc would give zstd blocks of 64 KiB or less. Larger ones take less time and
 * less space, since each byte of the type then gets its own entropy table. */
enum { BLOSC_MOST_QUICK_LEVEL = 2, BLOSC_QUICK_BLOCK_BYTES = 256 * NCREF_KIB };

struct ncref_compressor {
    const char *name;    /* for --codec */
    const char *id;      /* in v2 */
    const char *v3_name; /* null if it is `id` */
    int least_level, most_level, usual_level;
    bool is_common[2]; /* zarr-python, tensorstore and GDAL all read it in v2, and in v3 */
};

static const struct ncref_compressor compressors[] = {
    {"zstd", "zstd", NULL, -131072, 22, 3, {true, true}},
    {"none", "", NULL, 0, 0, 0, {false, false}},
    {"gzip", "gzip", NULL, 0, 9, 4, {true, true}},
    {"zlib", "zlib", "numcodecs.zlib", 0, 9, 4, {true, false}},
    {"bz2", "bz2", "numcodecs.bz2", 1, 9, 9, {false, false}},
    {"blosc-zstd", "blosc", NULL, 0, 9, 3, {true, true}},
    {"blosc-lz4", "blosc", NULL, 0, 9, 5, {true, true}},
    {"blosc-lz4hc", "blosc", NULL, 0, 9, 5, {true, true}},
    {"blosc-blosclz", "blosc", NULL, 0, 9, 5, {true, true}},
    {"blosc-zlib", "blosc", NULL, 0, 9, 5, {true, true}},
};
static const struct ncref_compressor *const zstd = &compressors[0];
static const struct ncref_compressor *const none = &compressors[1];
static const struct ncref_compressor *const blosc_zstd = &compressors[5];

static const char *const shuffle_names[] = {"noshuffle", "shuffle", "bitshuffle"};

static bool is_blosc(const struct ncref_compressor *compressor)
{
    return strcmp(compressor->id, "blosc") == 0;
}

static enum ncref_shuffle shuffle_named(const char *name)
{
    size_t shuffle = 0;
    while (shuffle < NCREF_ANY_SHUFFLE && strcmp(name, shuffle_names[shuffle]) != 0)
        shuffle++;
    return (enum ncref_shuffle)shuffle;
}

static int refuse_name(const char *text, struct ncref_error *err)
{
    struct ncref_buf names = {0};
    for (size_t i = 0; i < NCREF_COUNT_OF(compressors); i++)
        ncref_buf_printf(&names, "%s%s", i > 0 ? ", " : "", compressors[i].name);
    ncref_error_set(err, NCREF_EUSAGE, "--codec %s: the name must be one of %s", text,
                    names.failed ? "those in the manual" : names.data);
    ncref_buf_reset(&names);
    return NCREF_EUSAGE;
}

int ncref_copy_codec_parse(const char *text, struct ncref_copy_codec *codec,
                           struct ncref_error *err)
{
    *codec = (struct ncref_copy_codec){.level = NCREF_ANY_LEVEL, .shuffle = NCREF_ANY_SHUFFLE};
    size_t size = strcspn(text, ":");
    for (size_t i = 0; i < NCREF_COUNT_OF(compressors); i++)
        if (strlen(compressors[i].name) == size && memcmp(compressors[i].name, text, size) == 0)
            codec->compressor = &compressors[i];
    const struct ncref_compressor *found = codec->compressor;
    if (!found)
        return refuse_name(text, err);
    if (!is_blosc(found))
        codec->shuffle = NCREF_NO_SHUFFLE;
    if (text[size] == '\0')
        return NC_NOERR;

    const char *digits = text + size + 1;
    char *end = NULL;
    long level = strtol(digits, &end, 10);
    bool has_level = end != digits;
    if ((*end != '\0' && *end != ':') ||
        (has_level && (level < found->least_level || level > found->most_level)))
        return NCREF_FAIL(err, NCREF_EUSAGE, "--codec %s: LEVEL must be a number from %d to %d",
                          text, found->least_level, found->most_level);
    codec->level = has_level ? (int)level : NCREF_ANY_LEVEL;
    if (*end == '\0')
        return NC_NOERR;

    codec->shuffle = shuffle_named(end + 1);
    if (codec->shuffle > (is_blosc(found) ? NCREF_BIT_SHUFFLE : NCREF_BYTE_SHUFFLE))
        return NCREF_FAIL(err, NCREF_EUSAGE, "--codec %s: SHUFFLE must be noshuffle%s", text,
                          is_blosc(found) ? ", shuffle or bitshuffle" : " or shuffle");
    return NC_NOERR;
}

static int64_t number_in(const struct ncref_item *parameters, const char *name, int64_t otherwise)
{
    int64_t number = 0;
    return ncref_json_to_int64(ncref_json_member(parameters, name), &number) ? number : otherwise;
}

static enum ncref_shuffle blosc_shuffle(const struct ncref_item *parameters, size_t element_size)
{
    const char *word = ncref_json_member_text(parameters, "shuffle");
    int64_t number = word ? shuffle_named(word) : number_in(parameters, "shuffle", -1);
    if (number >= NCREF_NO_SHUFFLE && number <= NCREF_BIT_SHUFFLE)
        return (enum ncref_shuffle)number;
    return element_size == 1 ? NCREF_BIT_SHUFFLE : NCREF_BYTE_SHUFFLE;
}

/* False if the stage is no compressor that a copy writes. */
static bool read_compressor(const struct ncref_layout *source, size_t stage,
                            struct ncref_copy_codec *codec)
{
    const struct ncref_item *parameters = ncref_pipeline_parameters(source->pipeline, stage);
    const char *id = ncref_pipeline_name(source->pipeline, stage);
    const char *inner = ncref_json_member_text(parameters, "cname");
    const struct ncref_compressor *found = NULL;
    for (size_t i = 0; i < NCREF_COUNT_OF(compressors); i++) {
        const struct ncref_compressor *each = &compressors[i];
        if (strcmp(each->id, id) == 0 &&
            (!is_blosc(each) || (inner && strcmp(each->name + strlen(BLOSC_PREFIX), inner) == 0)))
            found = each;
    }
    if (!found || (is_blosc(found) && codec->shuffle != NCREF_NO_SHUFFLE))
        return false;
    int64_t level = number_in(parameters, is_blosc(found) ? "clevel" : "level", INT64_MIN);
    bool is_valid = level >= found->least_level && level <= found->most_level;
    codec->compressor = found;
    codec->level = is_valid ? (int)level : found->usual_level;
    codec->has_frame_checksum = ncref_json_is_true(ncref_json_member(parameters, "checksum"));
    if (is_blosc(found))
        codec->shuffle = blosc_shuffle(parameters, source->dtype.size);
    return true;
}

static bool has_stage(const struct ncref_pipeline *pipeline, size_t stage, const char *name)
{
    return stage < ncref_pipeline_length(pipeline) &&
           strcmp(ncref_pipeline_name(pipeline, stage), name) == 0;
}

/* False if the array's codecs are not of the kind that a copy writes. */
static bool read_codec(const struct ncref_layout *source, struct ncref_copy_codec *codec)
{
    const struct ncref_pipeline *pipeline = source ? source->pipeline : NULL;
    *codec = (struct ncref_copy_codec){.compressor = none};
    if (!pipeline)
        return false;
    size_t length = ncref_pipeline_length(pipeline);
    size_t stage = has_stage(pipeline, 0, "vlen-utf8");
    if (has_stage(pipeline, stage, "shuffle")) {
        if (number_in(ncref_pipeline_parameters(pipeline, stage++), "elementsize", 4) !=
            (int64_t)source->dtype.size)
            return false;
        codec->shuffle = NCREF_BYTE_SHUFFLE;
    }
    if (stage < length && read_compressor(source, stage, codec))
        stage++;
    codec->has_crc32c = source->zarr_format == 3 && has_stage(pipeline, stage, "crc32c") &&
                        !ncref_json_member(ncref_pipeline_parameters(pipeline, stage), "location");
    return stage + codec->has_crc32c == length;
}

static bool has_shuffle_stage(const struct ncref_copy_codec *codec)
{
    return codec->shuffle == NCREF_BYTE_SHUFFLE && !is_blosc(codec->compressor);
}

static bool satisfies(const struct ncref_copy_codec *codec, const struct ncref_copy_codec *wanted)
{
    return codec->compressor == wanted->compressor &&
           (wanted->level == NCREF_ANY_LEVEL || wanted->level == codec->level) &&
           (wanted->shuffle == NCREF_ANY_SHUFFLE || wanted->shuffle == codec->shuffle);
}

/* docs/reference/copy.md has the measurements behind these choices. */
static struct ncref_copy_codec default_codec(size_t number_size)
{
    if (number_size == 0)
        return (struct ncref_copy_codec){zstd, .level = zstd->usual_level};
    return (struct ncref_copy_codec){blosc_zstd, .level = number_size <= 2 ? 2 : 1,
                                     .shuffle =
                                         number_size == 1 ? NCREF_BIT_SHUFFLE : NCREF_BYTE_SHUFFLE};
}

struct ncref_copy_codec ncref_copy_codec_choose(const struct ncref_copy_codec *wanted,
                                                const struct ncref_layout *source, int zarr_format,
                                                size_t number_size)
{
    struct ncref_copy_codec codec;
    bool stays = read_codec(source, &codec) &&
                 (wanted->compressor
                      ? satisfies(&codec, wanted)
                      : codec.compressor->is_common[zarr_format - 2] && !has_shuffle_stage(&codec));
    if (stays) {
        codec.has_crc32c &= zarr_format == 3;
        return codec;
    }
    codec = wanted->compressor ? *wanted : default_codec(number_size);
    if (codec.level == NCREF_ANY_LEVEL)
        codec.level = codec.compressor->usual_level;
    if (codec.shuffle == NCREF_ANY_SHUFFLE)
        codec.shuffle = NCREF_BYTE_SHUFFLE;
    return codec;
}

bool ncref_copy_codec_takes(const struct ncref_copy_codec *codec, uint64_t chunk_bytes)
{
    return !is_blosc(codec->compressor) || chunk_bytes <= MOST_BLOSC_CHUNK_BYTES;
}

bool ncref_copy_codec_fits(const struct ncref_copy_codec *codec,
                           const struct ncref_copy_codec *wanted, const struct ncref_layout *source)
{
    struct ncref_copy_codec stored;
    return read_codec(source, &stored) && stored.compressor == codec->compressor &&
           stored.shuffle == codec->shuffle && stored.has_crc32c == codec->has_crc32c &&
           (!wanted->compressor || satisfies(&stored, wanted));
}

static struct ncref_item *stage_of(const char *id, const char *v3_name, int zarr_format,
                                   struct ncref_item *parameters)
{
    return zarr_format == 2 ? ncref_json_with(parameters, "id", ncref_json_new_string(id))
                            : ncref_export_extension(v3_name ? v3_name : id, parameters);
}

static struct ncref_item *parameters_of(const struct ncref_copy_codec *codec, int zarr_format,
                                        size_t element_size)
{
    struct ncref_item *level = ncref_json_new_int64(codec->level);
    if (codec->compressor == zstd && zarr_format == 3)
        return ncref_json_with(ncref_json_pair("level", level), "checksum",
                               ncref_json_new_bool(codec->has_frame_checksum));
    if (!is_blosc(codec->compressor))
        return ncref_json_pair("level", level);

    const char *inner = codec->compressor->name + strlen(BLOSC_PREFIX);
    struct ncref_item *blosc = ncref_json_pair("cname", ncref_json_new_string(inner));
    blosc = ncref_json_with(blosc, "clevel", level);
    bool is_quick = codec->compressor == blosc_zstd && codec->level <= BLOSC_MOST_QUICK_LEVEL;
    blosc = ncref_json_with(blosc, "blocksize",
                            ncref_json_new_int64(is_quick ? BLOSC_QUICK_BLOCK_BYTES : 0));
    if (zarr_format == 2)
        return ncref_json_with(blosc, "shuffle", ncref_json_new_int64(codec->shuffle));
    size_t type_size = element_size > BLOSC_MOST_TYPE_SIZE ? 1 : element_size;
    blosc = ncref_json_with(blosc, "shuffle", ncref_json_new_string(shuffle_names[codec->shuffle]));
    return ncref_json_with(blosc, "typesize", ncref_json_new_uint64(type_size));
}

struct ncref_item *ncref_copy_codec_describe(const struct ncref_copy_codec *codec,
                                             size_t element_size, struct ncref_zarr_layout *layout)
{
    int zarr_format = layout->zarr_format;
    struct ncref_item *stages = ncref_json_new_array();
    const struct ncref_compressor *compressor = codec->compressor;
    if (has_shuffle_stage(codec))
        stages = ncref_json_pushed(
            stages, stage_of("shuffle", "numcodecs.shuffle", zarr_format,
                             ncref_json_pair("elementsize", ncref_json_new_uint64(element_size))));
    if (compressor != none)
        stages =
            ncref_json_pushed(stages, stage_of(compressor->id, compressor->v3_name, zarr_format,
                                               parameters_of(codec, zarr_format, element_size)));
    if (codec->has_crc32c)
        stages =
            ncref_json_pushed(stages, ncref_json_pair("name", ncref_json_new_string("crc32c")));
    layout->codecs = stages;
    layout->has_compressor = compressor != none;
    return stages;
}
