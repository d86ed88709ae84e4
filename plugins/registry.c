#include "plugins/registry.h"

#define V3_PREFIX "numcodecs."

/* These need no decoding. The writer of bitround only zeroed the low bits of each float. */
const struct ncref_codec ncref_codec_bitround = {.name = "bitround"};
const struct ncref_codec ncref_codec_vlen_utf8 = {.name = "vlen-utf8", .decodes_to_strings = true};
const struct ncref_codec ncref_codec_vlen_bytes = {.name = "vlen-bytes",
                                                   .decodes_to_strings = true};

#define ADDRESS(name) &ncref_codec_##name,
static const struct ncref_codec *const codecs[] = {NCREF_EACH_CODEC(ADDRESS)};

int ncref_codec_find(const char *name, const struct ncref_codec **codec, struct ncref_error *err)
{
    const char *id = name;
    if (strncmp(name, V3_PREFIX, strlen(V3_PREFIX)) == 0)
        id += strlen(V3_PREFIX);
    for (size_t i = 0; i < NCREF_COUNT_OF(codecs); i++) {
        *codec = codecs[i];
        if (strcmp(id, codecs[i]->name) == 0 ||
            (codecs[i]->alias && strcmp(id, codecs[i]->alias) == 0))
            return NC_NOERR;
    }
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
