#include "plugins/registry.h"

#define V3_PREFIX "numcodecs."

#define ADDRESS(name) &ncref_codec_##name,
static const struct ncref_codec *const codecs[] = {NCREF_EACH_CODEC(ADDRESS)};

/* Other ids for the same bytes. */
static const struct {
    const char *name;
    const struct ncref_codec *codec;
} aliases[] = {
    {"imagecodecs_blosc", &ncref_codec_blosc},
    {"imagecodecs_bz2", &ncref_codec_bz2},
    {"imagecodecs_zlib", &ncref_codec_zlib},
    {"imagecodecs_zstd", &ncref_codec_zstd},
};

int ncref_codec_find(const char *name, const struct ncref_codec **codec, struct ncref_error *err)
{
    const char *id = name;
    if (strncmp(name, V3_PREFIX, strlen(V3_PREFIX)) == 0)
        id += strlen(V3_PREFIX);
    *codec = NULL;
    for (size_t i = 0; i < NCREF_COUNT_OF(codecs) && !*codec; i++)
        if (strcmp(id, codecs[i]->name) == 0)
            *codec = codecs[i];
    for (size_t i = 0; i < NCREF_COUNT_OF(aliases) && !*codec; i++)
        if (strcmp(id, aliases[i].name) == 0)
            *codec = aliases[i].codec;
    if (*codec)
        return NC_NOERR;
    if (strcmp(id, "pickle") == 0)
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "the codec \"pickle\" is refused, because decoding it runs Python code");
    if (strcmp(id, "szip") == 0)
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "the codec \"szip\" lacks the length of its scanlines, "
                          "which NCZarr does not record for an unlimited last dimension; only the "
                          "annotations of a whole store show that it is not one");
    return NCREF_FAIL(err, NCREF_EUNKNOWN, "the codec \"%.80s\" is not supported", name);
}
