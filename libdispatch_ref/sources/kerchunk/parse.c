#include "sources/kerchunk/parse.h"

#include "io/io.h"
#include "io/location.h"
#include "sources/kerchunk/chunk_keys.h"
#include "sources/kerchunk/template.h"
#include "sources/kerchunk/values.h"

#include <stdlib.h>
#include <string.h>

/* A set of more references than this takes long enough to parse to hide a handshake. */
#define MANY_REFERENCES 65536
#define LARGEST_LINKED_BYTES NCREF_GIB

/* Members come in any order, so whatever depends on another waits here until the end. */
struct parser {
    struct ncref_json *json;
    struct ncref_error *err;
    struct ncref_store *store;
    bool looks_like_set; /* from then on a failure is a broken set, not some other file */
    bool is_other_json;

    struct ncref_buf key;
    struct ncref_chunk_keys chunk_keys;
    struct ncref_value_reader chunk_values;
    /* Metadata that the set does not hold but refers to, as Kerchunk's Zarr scanner writes it. */
    struct ncref_ref_list linked;
    struct ncref_buf linked_keys; /* one for each of those references, with its NUL */
    struct ncref_value_reader linked_values;
    struct ncref_item *version;
    struct ncref_item *templates;
    struct ncref_item *gen;
};

/* Returns the failure's status. `key` is null if memory ran out. */
static int name_key(const struct parser *parser, const char *key)
{
    ncref_error_prefix(parser->err, "key \"%s\"", key ? key : "");
    return parser->err->code;
}

static int locate_target(const struct parser *parser, const char *target, char **location,
                         struct ncref_error *err)
{
    return ncref_location_from_target(parser->store->settings, parser->store->location, target,
                                      location, err);
}

static void read_metadata(struct parser *parser)
{
    struct ncref_json *json = parser->json;
    const char *key = parser->key.data;
    struct ncref_buf text = {0};
    struct ncref_item *document = NULL;
    int first = ncref_json_peek(json);
    if (first == '"')
        ncref_value_read_inline(&parser->chunk_values, json, &text);
    else if (first != '[')
        document = ncref_json_read_tree(json);
    else if (ncref_value_read(&parser->linked_values, json))
        ncref_buf_append(&parser->linked_keys, key, strlen(key) + 1);

    if (json->status != NC_NOERR)
        name_key(parser, parser->key.data);
    else if (document)
        ncref_json_check(json, ncref_store_add_metadata(parser->store, key, document, json->err));
    else if (first == '"')
        ncref_json_check(json, ncref_store_add_metadata_text(parser->store, key, text.data,
                                                             text.size, json->err));
    ncref_buf_reset(&text);
}

/* It is a kind of read-ahead, and obeys that setting. */
static void connect_early(const struct parser *parser)
{
    const struct ncref_map *targets = &parser->chunk_values.list->targets;
    if (targets->count == 0 || parser->store->settings->readahead != NCREF_READAHEAD_ALL)
        return;
    struct ncref_error unused;
    const char *target = targets->entries[parser->chunk_values.last_target].key;
    char *location = NULL;
    if (!strstr(target, "{{") && locate_target(parser, target, &location, &unused) == NC_NOERR)
        ncref_io_connect_early(parser->store->settings, location);
    free(location);
}

static void read_chunk(struct parser *parser, const struct ncref_chunk_key *key)
{
    struct ncref_json *json = parser->json;
    if (parser->chunk_values.list->count == MANY_REFERENCES)
        connect_early(parser);
    if (ncref_json_colon(json) && ncref_value_read(&parser->chunk_values, json) &&
        ncref_json_check(json, ncref_chunk_keys_add(&parser->chunk_keys, key, json->err)))
        return;
    ncref_buf_truncate(&parser->key, 0);
    ncref_chunk_keys_spell(&parser->chunk_keys, key, &parser->key);
    name_key(parser, parser->key.data);
}

static void keep_tree(struct parser *parser, struct ncref_item **tree)
{
    ncref_json_free(*tree);
    *tree = ncref_json_read_tree(parser->json);
    if (!*tree)
        name_key(parser, parser->key.data);
}

static void read_members(struct parser *parser, bool is_top);

/* A member that is not a chunk. Version 0 has references where version 1 has its own members. */
static void read_other_member(struct parser *parser, bool is_top)
{
    struct ncref_json *json = parser->json;
    const char *key = parser->key.data;
    bool is_metadata = strlen(key) == parser->key.size && ncref_key_is_metadata(key, strlen(key));
    bool is_refs = is_top && strcmp(key, "refs") == 0;
    parser->looks_like_set |= is_metadata;
    if (!ncref_json_colon(json))
        return;
    if (is_metadata) {
        read_metadata(parser);
    } else if (is_refs && ncref_json_accept(json, '{')) {
        parser->looks_like_set = true;
        read_members(parser, false);
    } else if (is_refs && parser->version) {
        parser->looks_like_set = true;
        ncref_json_expected(json, "an object for \"refs\"");
    } else if (is_top && strcmp(key, "version") == 0) {
        keep_tree(parser, &parser->version);
    } else if (is_top && strcmp(key, "templates") == 0) {
        keep_tree(parser, &parser->templates);
    } else if (is_top && strcmp(key, "gen") == 0) {
        keep_tree(parser, &parser->gen);
    } else if (!ncref_json_skip(json)) {
        name_key(parser, parser->key.data);
    }
}

/* Reads a key's text into `parser->key`. True if it is a chunk's, which `key` then holds. */
static bool read_key(struct parser *parser, struct ncref_chunk_key *key)
{
    struct ncref_json *json = parser->json;
    struct ncref_buf *text = &parser->key;
    struct ncref_json_span spelling;
    bool is_chunk = false;
    ncref_buf_truncate(text, 0);
    if (ncref_json_string(json, &spelling) && ncref_json_unescape(json, spelling, text) &&
        ncref_json_check(json, ncref_chunk_keys_split(&parser->chunk_keys, text->data, text->size,
                                                      key, &is_chunk, json->err)) &&
        is_chunk)
        ncref_chunk_keys_expect(&parser->chunk_keys, key, spelling, text->size);
    return is_chunk && json->status == NC_NOERR;
}

static void read_members(struct parser *parser, bool is_top)
{
    struct ncref_json *json = parser->json;
    for (size_t i = 0; ncref_json_next(json, '}', i); i++) {
        struct ncref_chunk_key key;
        if (ncref_chunk_keys_accept(&parser->chunk_keys, json, &key) || read_key(parser, &key))
            read_chunk(parser, &key);
        else if (json->status == NC_NOERR)
            read_other_member(parser, is_top);
    }
}

static int read_document(struct parser *parser)
{
    struct ncref_json *json = parser->json;
    bool is_list = ncref_json_accept(json, '[');
    if (ncref_json_accept(json, '{'))
        read_members(parser, true);
    if (is_list && parser->looks_like_set)
        return NCREF_FAIL(
            parser->err, NCREF_EBROKEN,
            "this is a list of reference sets, as Kerchunk's scan_grib writes one for "
            "each GRIB message, and not a set; combine them, or save one by itself");
    if (ncref_json_peek(json) != NCREF_JSON_END)
        ncref_json_expected(json, "the end of the set");
    bool was_read = json->status == NC_NOERR || json->status == NCREF_EBROKEN;
    parser->is_other_json =
        was_read && !parser->looks_like_set && !(parser->version && parser->gen);
    return parser->is_other_json ? NC_NOERR : json->status;
}

static int check_version(const struct parser *parser)
{
    int64_t version;
    if (!parser->version || ncref_json_is_null(parser->version) ||
        (ncref_json_to_int64(parser->version, &version) && (version == 0 || version == 1)))
        return NC_NOERR;
    return NCREF_FAIL(parser->err, NCREF_EBROKEN,
                      "key \"version\": only versions 0 and 1 of reference sets are known");
}

static int index_templates(const struct parser *parser, struct ncref_map *templates)
{
    if (!ncref_json_is_object(parser->templates))
        return NC_NOERR;
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, parser->templates) {
        if (!ncref_json_is_string(item))
            return NCREF_FAIL(parser->err, NCREF_EBROKEN, "template \"%s\" is not a string",
                              item->name);
        NCREF_TRY(ncref_map_put(templates, item->name, item->text, parser->err));
    }
    return NC_NOERR;
}

static int expand_targets(struct ncref_ref_list *list, const struct ncref_map *templates,
                          struct ncref_error *err)
{
    const struct ncref_template_scope scope = {.templates = templates};
    /* As in fsspec, braces in a set without templates belong to the name. */
    for (size_t i = 0; templates->count > 0 && i < list->targets.count; i++) {
        struct ncref_map_entry *target = &list->targets.entries[i];
        if (!strstr(target->key, "{{"))
            continue;
        struct ncref_buf expanded = {0};
        int status = ncref_template_render(target->key, &scope, &expanded, err);
        target->value = expanded.data;
        NCREF_TRY(status);
        NCREF_TRY(ncref_template_check_total(expanded.size, list->targets.count, err));
    }
    return NC_NOERR;
}

static int add_generated(void *context, const char *text, const struct ncref_ref *ref,
                         struct ncref_error *err)
{
    struct parser *parser = context;
    struct ncref_chunk_key key;
    bool is_chunk;
    NCREF_TRY(
        ncref_chunk_keys_split(&parser->chunk_keys, text, strlen(text), &key, &is_chunk, err));
    if (is_chunk) {
        NCREF_TRY(ncref_ref_list_add_copy(parser->chunk_values.list, ref, err));
        return ncref_chunk_keys_add(&parser->chunk_keys, &key, err);
    }
    if (!ncref_key_is_metadata(text, strlen(text)))
        return NC_NOERR;
    ncref_buf_append(&parser->linked_keys, text, strlen(text) + 1);
    return ncref_ref_list_add_copy(&parser->linked, ref, err);
}

static int apply_templates(struct parser *parser, struct ncref_map *templates)
{
    NCREF_TRY(index_templates(parser, templates));
    NCREF_TRY(expand_targets(parser->chunk_values.list, templates, parser->err));
    NCREF_TRY(expand_targets(&parser->linked, templates, parser->err));
    if (!parser->gen || ncref_json_is_null(parser->gen))
        return NC_NOERR;
    if (!ncref_json_is_array(parser->gen))
        return NCREF_FAIL(parser->err, NCREF_EBROKEN, "key \"gen\": not a list");
    return ncref_gen_expand(parser->gen, templates, add_generated, parser, parser->err);
}

static int ask_for_linked(const struct parser *parser, struct ncref_key_batch *batch)
{
    struct ncref_ref ref = {0};
    ncref_ref_list_get(&parser->linked, (uint32_t)batch->count, &ref);
    struct ncref_request request = {.span = NCREF_SPAN_WHOLE, .length = LARGEST_LINKED_BYTES};
    if (ref.kind == NCREF_REF_RANGE)
        request = (struct ncref_request){.offset = ref.offset, .length = ref.length};
    if (request.length == 0 || request.length > LARGEST_LINKED_BYTES)
        return NCREF_FAIL(parser->err, NCREF_EBROKEN, "metadata must be from 1 byte to 1 GiB long");
    char *location = NULL;
    NCREF_TRY(locate_target(parser, ref.target, &location, parser->err));
    int status = ncref_key_batch_add_location(batch, location, &request, parser->err);
    free(location);
    return status;
}

/* Fetches all the documents at once. */
static int fetch_linked(struct parser *parser, struct ncref_key_batch *batch)
{
    if (parser->linked_keys.failed)
        return NCREF_FAIL_MEMORY(parser->err);
    const char *key = parser->linked_keys.data;
    for (; batch->count < parser->linked.count; key += strlen(key) + 1)
        if (ask_for_linked(parser, batch) != NC_NOERR)
            return name_key(parser, key);
    ncref_io_run(parser->store->settings, batch->requests, batch->count, parser->err);
    key = parser->linked_keys.data;
    for (size_t i = 0; i < batch->count; i++, key += strlen(key) + 1) {
        const struct ncref_request *reply = &batch->requests[i];
        if (reply->outcome != NCREF_GOT_BYTES) {
            *parser->err = reply->error;
            return name_key(parser, key);
        }
        NCREF_TRY(ncref_store_add_metadata_text(parser->store, key, reply->body.data,
                                                reply->body.size, parser->err));
    }
    return NC_NOERR;
}

static int parse(struct parser *parser)
{
    NCREF_TRY(read_document(parser));
    if (parser->is_other_json)
        return NC_NOERR;
    NCREF_TRY(check_version(parser));
    struct ncref_map templates = {0};
    struct ncref_key_batch batch = {0};
    int status = apply_templates(parser, &templates);
    parser->store->has_linked_metadata = parser->linked.count > 0;
    if (status == NC_NOERR && parser->store->has_linked_metadata)
        status = fetch_linked(parser, &batch);
    ncref_map_reset(&templates, NULL);
    ncref_key_batch_reset(&batch);
    NCREF_TRY(status);
    bool has_metadata = false;
    for (size_t i = 0; i < parser->store->nodes.count; i++)
        has_metadata |= ncref_store_node_at(parser->store, i)->metadata != NULL;
    if (!has_metadata)
        return NCREF_FAIL(parser->err, NCREF_EBROKEN, "the set has no .zgroup and no .zarray");
    NCREF_TRY(ncref_chunk_keys_assign(&parser->chunk_keys, parser->store, parser->err));
    return ncref_store_seal(parser->store, parser->err);
}

int ncref_json_set_parse(const struct ncref_settings *settings, struct ncref_json *json,
                         const char *location, bool is_private, struct ncref_store **store)
{
    struct parser parser = {.json = json, .err = json->err};
    NCREF_TRY(ncref_store_new(settings, location, &parser.store, parser.err));
    parser.chunk_values.list = &parser.store->refs;
    parser.chunk_values.takes_pieces = is_private;
    parser.linked_values.list = &parser.linked;

    int status = parse(&parser);
    if (status == NC_NOERR && !parser.is_other_json)
        *store = parser.store;
    else
        ncref_store_release(parser.store);
    ncref_buf_reset(&parser.key);
    ncref_chunk_keys_reset(&parser.chunk_keys);
    ncref_value_reader_reset(&parser.chunk_values);
    ncref_value_reader_reset(&parser.linked_values);
    ncref_ref_list_reset(&parser.linked);
    ncref_buf_reset(&parser.linked_keys);
    ncref_json_free(parser.version);
    ncref_json_free(parser.templates);
    ncref_json_free(parser.gen);
    return status;
}
