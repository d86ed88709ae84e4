/* Finds the containers in a repository's configuration. A reader needs nothing else from it. */
#include "sources/icechunk/containers.h"

#include "base/checked.h"
#include "sources/icechunk/file.h"

#include <string.h>

#define SECTION "virtual_chunk_containers"

/* Spec 1 has YAML, as Icechunk's serialiser writes it: a setting on each line, and the kind of
 * store as a tag. No two settings of a container have one name, so their nesting is of no account.
 */

static struct ncref_slice without(struct ncref_slice text, size_t first, size_t last)
{
    return (struct ncref_slice){text.start + first, text.size - first - last};
}

static struct ncref_slice yaml_text(struct ncref_slice value)
{
    value = ncref_slice_trimmed(value);
    if (value.size >= 2 && (value.start[0] == '\'' || value.start[0] == '"'))
        return without(value, 1, 1);
    return ncref_slice_is_among(value, "null,~") ? without(value, 0, value.size) : value;
}

static void read_yaml_setting(struct ncref_slice line, struct ncref_container_config *config)
{
    struct ncref_slice key = ncref_slice_take(&line, ':');
    struct ncref_slice value = yaml_text(line);
    if (ncref_slice_is(key, "name"))
        config->name = value;
    else if (ncref_slice_is(key, "url_prefix"))
        config->url_prefix = value;
    else if (ncref_slice_is(key, "endpoint_url"))
        config->endpoint_url = value;
    else if (ncref_slice_is(key, "account"))
        config->account = value;
    else if (ncref_slice_is(key, "force_path_style"))
        config->force_path_style = ncref_slice_is(value, "true");
    else if (ncref_slice_is(key, "store") && ncref_slice_take(&value, '!').size == 0)
        config->store = ncref_slice_take(&value, ' ');
}

int ncref_containers_read_yaml(struct ncref_containers *containers, struct ncref_slice text,
                               struct ncref_error *err)
{
    struct ncref_container_config config = {0};
    bool is_in_section = false;
    size_t container_indent = 0;
    while (text.size > 0) {
        struct ncref_slice whole = ncref_slice_take(&text, '\n');
        struct ncref_slice line = ncref_slice_trimmed(whole);
        if (line.size == 0 || line.start[0] == '#')
            continue;
        size_t indent = (size_t)(line.start - whole.start);
        if (indent == 0) {
            is_in_section = ncref_slice_is(ncref_slice_take(&line, ':'), SECTION);
            if (is_in_section && yaml_text(line).size > 0 && !ncref_slice_is(yaml_text(line), "{}"))
                return NCREF_FAIL(err, NCREF_EBROKEN, SECTION " must have a setting on each line");
        } else if (is_in_section && ncref_slice_starts_with(line, ": ")) {
            read_yaml_setting(without(line, 2, 0), &config); /* after a long key, "? KEY" */
        } else if (is_in_section && container_indent > 0 && indent > container_indent) {
            read_yaml_setting(line, &config);
        } else if (is_in_section) {
            container_indent = indent;
            NCREF_TRY(ncref_containers_add(containers, &config, err));
            config = (struct ncref_container_config){0};
        }
    }
    return ncref_containers_add(containers, &config, err);
}

/* Spec 2 has FlexBuffers. There a value is a few bytes in its parent, with a type kept elsewhere.
 * For a string or a map, those bytes are the distance back to its contents. */

enum flex_type { FLEX_NULL = 0, FLEX_STRING = 5, FLEX_MAP = 9, FLEX_BOOL = 26 };

#define MOST_KEYS_SEARCHED 256

struct flex {
    enum flex_type type;
    size_t at;    /* of the contents */
    size_t width; /* of each number there */
    size_t count; /* a string's bytes, or a map's members */
};

static size_t flex_width(struct ncref_flat *flat, uint64_t width)
{
    flat->is_damaged |= width < 1 || width > 8;
    return ncref_min(width, 8);
}

static struct flex flex_at(struct ncref_flat *flat, size_t at, size_t width, size_t type_at)
{
    uint64_t packed = ncref_flat_load(flat, type_at, 1);
    struct flex value = {.type = (enum flex_type)(packed >> 2), .at = at, .width = width};
    if (value.type != FLEX_STRING && value.type != FLEX_MAP)
        return value;
    value.at = at - ncref_flat_load(flat, at, width);
    value.width = (size_t)1 << (packed & 3);
    value.count = ncref_flat_load(flat, value.at - value.width, value.width);
    flat->is_damaged |= value.at > flat->size || value.count > flat->size - value.at;
    return flat->is_damaged ? (struct flex){0} : value;
}

static size_t flex_member_count(struct flex map)
{
    return map.type == FLEX_MAP ? map.count : 0;
}

/* A map's values are followed by their types. */
static struct flex flex_value(struct ncref_flat *flat, struct flex map, size_t i)
{
    return flex_at(flat, map.at + i * map.width, map.width, map.at + map.count * map.width + i);
}

/* Before its count, a map has the distance to a vector of its keys, and that vector's width. */
static struct ncref_slice flex_key(struct ncref_flat *flat, struct flex map, size_t i)
{
    size_t header = map.at - 3 * map.width;
    size_t width = flex_width(flat, ncref_flat_load(flat, header + map.width, map.width));
    size_t entry = header - ncref_flat_load(flat, header, map.width) + i * width;
    size_t at = entry - ncref_flat_load(flat, entry, width);
    flat->is_damaged |= at >= flat->size;
    const char *key = (const char *)flat->bytes + (flat->is_damaged ? 0 : at);
    return (struct ncref_slice){
        key, flat->is_damaged ? 0 : strnlen(key, ncref_min(flat->size - at, UINT8_MAX))};
}

static struct flex flex_member(struct ncref_flat *flat, struct flex map, const char *name)
{
    flat->is_damaged |= flex_member_count(map) > MOST_KEYS_SEARCHED;
    for (size_t i = 0; i < flex_member_count(map) && !flat->is_damaged; i++)
        if (ncref_slice_is(flex_key(flat, map, i), name))
            return flex_value(flat, map, i);
    return (struct flex){0};
}

static struct ncref_slice flex_member_text(struct ncref_flat *flat, struct flex map,
                                           const char *name)
{
    struct flex value = flex_member(flat, map, name);
    return value.type == FLEX_STRING
               ? (struct ncref_slice){(const char *)flat->bytes + value.at, value.count}
               : ncref_slice_of("");
}

static struct ncref_container_config read_flex_container(struct ncref_flat *flat,
                                                         struct flex container)
{
    struct ncref_container_config config = {
        .name = flex_member_text(flat, container, "name"),
        .url_prefix = flex_member_text(flat, container, "url_prefix"),
    };
    struct flex store = flex_member(flat, container, "store");
    if (flex_member_count(store) != 1) /* its kind, with its options */
        return config;
    struct flex options = flex_value(flat, store, 0);
    struct flex style = flex_member(flat, options, "force_path_style");
    config.store = flex_key(flat, store, 0);
    config.endpoint_url = flex_member_text(flat, options, "endpoint_url");
    config.account = flex_member_text(flat, options, "account");
    config.force_path_style = style.type == FLEX_BOOL && ncref_flat_load(flat, style.at, 1);
    return config;
}

int ncref_containers_read_flex(struct ncref_containers *containers, struct ncref_slice bytes,
                               struct ncref_error *err)
{
    if (bytes.size == 0)
        return NC_NOERR;
    /* The buffer ends with the root's value, its type and its width. */
    struct ncref_flat flat = {.bytes = (const uint8_t *)bytes.start, .size = bytes.size};
    size_t width = flex_width(&flat, ncref_flat_load(&flat, flat.size - 1, 1));
    struct flex root = flex_at(&flat, flat.size - 2 - width, width, flat.size - 2);
    struct flex all = flex_member(&flat, root, SECTION);
    for (size_t i = 0; i < flex_member_count(all) && !flat.is_damaged; i++) {
        struct ncref_container_config config =
            read_flex_container(&flat, flex_value(&flat, all, i));
        NCREF_TRY(ncref_containers_add(containers, &config, err));
    }
    return ncref_icechunk_check(&flat, err);
}
