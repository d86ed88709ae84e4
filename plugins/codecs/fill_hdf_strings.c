/* Kerchunk's fill_hdf_strings: HDF5's heap ids, replaced from "id_map" or all by one constant. */
#include "base/map.h"
#include "plugins/registry.h"
#include "plugins/strings.h"

#define ID_BYTES 16

struct hdf_strings {
    const struct ncref_item *id_map;
    struct ncref_map strings; /* from an id, as a member's name spells it, to its item */
};

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct hdf_strings *codec = config;
    const char *dtype = ncref_json_member_text(setup->parameters, "dtype");
    if (!dtype || strcmp(dtype + (*dtype == '|'), "S16") != 0)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "only the dtype S16 is supported");
    codec->id_map = ncref_json_member(setup->parameters, "id_map");
    struct ncref_item *item;
    NCREF_JSON_EACH (item, codec->id_map)
        if (item->name)
            NCREF_TRY(ncref_map_put(&codec->strings, item->name, item, err));
    setup->flow =
        (struct ncref_flow){setup->element_count * ID_BYTES, true, ID_BYTES, NCREF_KIND_RAW};
    return NC_NOERR;
}

static void release(void *config)
{
    ncref_map_reset(&((struct hdf_strings *)config)->strings, NULL);
}

/* numpy drops the NULs at an id's end. */
static const struct ncref_item *look_up(const struct hdf_strings *codec, const uint8_t *id)
{
    size_t size = ID_BYTES;
    while (size > 0 && id[size - 1] == 0)
        size--;
    char name[ID_BYTES * sizeof NCREF_JSON_NUL_IN_NAME] = "";
    char *end = name;
    for (size_t i = 0; i < size; i++) {
        if (id[i] == 0)
            end = stpcpy(end, NCREF_JSON_NUL_IN_NAME);
        else
            *end++ = (char)id[i];
    }
    return ncref_map_get(&codec->strings, name);
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct hdf_strings *codec = pass->config;
    bool has_map = ncref_json_is_object(codec->id_map);
    NCREF_TRY(ncref_strings_start(pass, err));
    for (size_t at = 0; at + ID_BYTES <= pass->in_size; at += ID_BYTES) {
        const struct ncref_item *item = has_map ? look_up(codec, pass->in + at) : codec->id_map;
        if (has_map && !item)
            return NCREF_FAIL(err, NCREF_ECORRUPT, "\"id_map\" lacks one of the chunk's ids");
        NCREF_TRY(ncref_strings_append(pass, ncref_json_is_string(item) ? item->text : "",
                                       ncref_json_text_size(item), err));
    }
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_fill_hdf_strings = {
    .name = "fill_hdf_strings",
    .config_size = sizeof(struct hdf_strings),
    .configure = configure,
    .release = release,
    .decode = decode,
    .decodes_to_strings = true,
};
