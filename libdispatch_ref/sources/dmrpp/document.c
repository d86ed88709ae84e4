#include "sources/dmrpp/document.h"

#include "base/grid.h"
#include "io/slice.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>

#define PART_BYTES (8 * NCREF_MIB)
#define MOST_NODES 2000000
#define MOST_DEPTH 64
#define MOST_TAG_BYTES (64 * NCREF_KIB)

struct parser {
    XML_Parser expat;
    struct ncref_dmrpp_node *root;
    struct ncref_dmrpp_node *open;   /* the innermost node that has not ended */
    struct ncref_dmrpp_node *before; /* its last child so far */
    struct ncref_buf text;
    size_t node_count;
    int depth;
    int chunk_depth; /* how far inside a chunk's element it is */
    int status;
    struct ncref_error *err;
};

/* Namespaces vary or are not declared, so only local names count. */
static const char *local_name(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon[1] ? colon + 1 : name;
}

int ncref_dmrpp_sizes(const char *text, uint64_t *sizes, int most)
{
    static const char between[] = " ,[]\t\r\n";
    int count = 0;
    while (text && *(text += strspn(text, between))) {
        struct ncref_slice word = {text, strcspn(text, between)};
        if (count == most || !ncref_slice_to_number(word, &sizes[count++]))
            return -1;
        text += word.size;
    }
    return count;
}

static const char *find(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(local_name(*attributes), name) == 0)
            return attributes[1];
    return NULL;
}

/* False if it is no such number. One that is left out keeps its value. */
static bool read_small(const char *text, uint32_t *number)
{
    uint64_t wide = *number;
    bool fits = ncref_dmrpp_sizes(text, &wide, 1) >= 0 && wide <= UINT32_MAX;
    *number = (uint32_t)wide;
    return fits;
}

static int add_chunk(struct ncref_dmrpp_chunks *list, bool is_block, const char **attributes,
                     struct ncref_error *err)
{
    struct ncref_dmrpp_chunk chunk = {.piece = is_block ? (uint32_t)list->count : 0};
    uint64_t start[NCREF_MAX_RANK];
    int rank = ncref_dmrpp_sizes(find(attributes, "chunkPositionInArray"), start, NCREF_MAX_RANK);
    const char *href = find(attributes, "href");
    if (list->count == 0) {
        list->rank = rank;
        if (href && !(list->href = strdup(href)))
            return NCREF_FAIL_MEMORY(err);
    }
    if (ncref_dmrpp_sizes(find(attributes, "offset"), &chunk.range.offset, 1) != 1 ||
        ncref_dmrpp_sizes(find(attributes, "nBytes"), &chunk.range.length, 1) != 1 ||
        !read_small(find(attributes, "fm"), &chunk.skipped) ||
        !read_small(find(attributes, "LinkedBlockIndex"), &chunk.piece) || rank < 0 ||
        rank != list->rank)
        list->fault = "a chunk lacks a valid offset, size or position";
    else if (href && list->href ? strcmp(href, list->href) != 0 : href != list->href)
        list->fault = "its chunks lie in several files";
    if (list->fault)
        return NC_NOERR;

    size_t used = list->count * (size_t)rank;
    if (!NCREF_RESERVE(list->items, list->capacity, list->count + 1) ||
        !NCREF_RESERVE(list->starts, list->start_capacity, used + (size_t)rank + 1))
        return NCREF_FAIL_MEMORY(err);
    memcpy(list->starts + used, start, (size_t)rank * sizeof *start);
    list->items[list->count++] = chunk;
    return NC_NOERR;
}

/* Old documents have no `chunks` between a chunk and its variable. */
static int start_chunk(struct parser *parser, bool is_block, const char **attributes)
{
    struct ncref_dmrpp_node *var = parser->open;
    if (ncref_dmrpp_is(var, "chunks"))
        var = var->parent;
    if (!var->chunks && !(var->chunks = calloc(1, sizeof *var->chunks)))
        return NCREF_FAIL_MEMORY(parser->err);
    parser->chunk_depth = 1;
    return var->chunks->fault ? NC_NOERR
                              : add_chunk(var->chunks, is_block, attributes, parser->err);
}

static int fail_long_tag(const struct parser *parser)
{
    return NCREF_FAIL(parser->err, NCREF_EBROKEN, "an XML tag is longer than 64 KiB");
}

static int start_node(struct parser *parser, const char *tag, const char **attributes)
{
    size_t size = strlen(tag) + 2;
    size_t count = 0;
    for (; attributes[count]; count++)
        size += strlen(attributes[count]) + 1;
    if (size > MOST_TAG_BYTES)
        return fail_long_tag(parser);
    if (++parser->node_count > MOST_NODES)
        return NCREF_FAIL(parser->err, NCREF_EBROKEN,
                          "there are more than %d elements besides the chunks", MOST_NODES);
    struct ncref_dmrpp_node *node = calloc(1, sizeof *node + size);
    if (!node)
        return NCREF_FAIL_MEMORY(parser->err);
    char *end = stpcpy(node->tag, tag);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end + 1, i % 2 == 0 ? local_name(attributes[i]) : attributes[i]);
    node->bytes = (size_t)XML_GetCurrentByteIndex(parser->expat);
    node->parent = parser->open;
    if (parser->before)
        parser->before->next = node;
    else
        *(parser->open ? &parser->open->first : &parser->root) = node;
    parser->open = node;
    parser->before = NULL;
    ncref_buf_truncate(&parser->text, 0);
    return NC_NOERR;
}

static void stop_unless_fine(struct parser *parser, int status)
{
    parser->status = status;
    if (status != NC_NOERR)
        (void)XML_StopParser(parser->expat, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct parser *parser = context;
    const char *tag = local_name(name);
    bool is_block = strcmp(tag, "block") == 0;
    int status = NC_NOERR;
    if (++parser->depth > MOST_DEPTH)
        status = NCREF_FAIL(parser->err, NCREF_EBROKEN, "elements are nested more than %d deep",
                            MOST_DEPTH);
    else if (!parser->root && strcmp(tag, "Dataset") != 0)
        status = NC_ENOTNC;
    else if (parser->chunk_depth > 0)
        parser->chunk_depth++;
    else if (is_block || strcmp(tag, "chunk") == 0)
        status = start_chunk(parser, is_block, attributes);
    else
        status = start_node(parser, tag, attributes);
    stop_unless_fine(parser, status);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct parser *parser = context;
    struct ncref_dmrpp_node *node = parser->open;
    parser->depth--;
    if (parser->status != NC_NOERR)
        return;
    if (parser->chunk_depth > 0) {
        parser->chunk_depth--;
        ncref_buf_truncate(&parser->text, 0);
        return;
    }
    node->bytes = (size_t)XML_GetCurrentByteIndex(parser->expat) - node->bytes;
    if (parser->text.failed ||
        (parser->text.size > 0 && !node->first && !(node->text = strdup(parser->text.data))))
        stop_unless_fine(parser, NCREF_FAIL_MEMORY(parser->err));
    parser->before = node;
    parser->open = node->parent;
}

static void on_text(void *context, const char *text, int size)
{
    struct parser *parser = context;
    if (!parser->before)
        ncref_buf_append(&parser->text, text, (size_t)size);
}

/* Entities can be declared only there, so none is ever expanded or fetched. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    struct parser *parser = context;
    stop_unless_fine(parser, NCREF_FAIL(parser->err, NCREF_EBROKEN,
                                        "a DMR++ document cannot have a DOCTYPE or entities"));
}

/* `total` counts these bytes and all before them. */
static int parse_part(struct parser *parser, const char *text, size_t size, uint64_t total,
                      bool is_last)
{
    if (XML_Parse(parser->expat, text, (int)size, is_last) == XML_STATUS_OK) {
        /* Expat starts an unfinished tag again with each part. */
        if (!is_last &&
            (XML_Index)total - XML_GetCurrentByteIndex(parser->expat) > (XML_Index)(2 * PART_BYTES))
            return fail_long_tag(parser);
        return NC_NOERR;
    }
    if (parser->status != NC_NOERR)
        return parser->status;
    return NCREF_FAIL(parser->err, NCREF_EBROKEN, "the DMR++ document is damaged in line %lu: %s",
                      (unsigned long)XML_GetCurrentLineNumber(parser->expat),
                      XML_ErrorString(XML_GetErrorCode(parser->expat)));
}

/* Some tools print a line before the XML. */
static int parse_all(struct parser *parser, struct ncref_input *input)
{
    const uint8_t *bracket = memchr(input->head.data, '<', input->head.size);
    uint64_t first = bracket ? (uint64_t)(bracket - input->head.data) : 0;
    uint64_t size = input->identity.size;
    struct ncref_block bytes = {0};
    int status = NC_NOERR;
    for (uint64_t at = first; status == NC_NOERR && at < size; at += PART_BYTES) {
        struct ncref_range part = {at, ncref_min(PART_BYTES, size - at)};
        status = ncref_input_copy(input, &(struct ncref_ranges){&part, 1, 1}, &bytes, parser->err);
        if (status == NC_NOERR)
            status = parse_part(parser, (const char *)bytes.data, bytes.size,
                                ncref_range_end(part) - first, ncref_range_end(part) == size);
    }
    ncref_block_reset(&bytes);
    return status;
}

int ncref_dmrpp_parse(struct ncref_input *input, struct ncref_dmrpp_node **root,
                      struct ncref_error *err)
{
    *root = NULL;
    if (input->identity.size > NCREF_DMRPP_MOST_BYTES)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the DMR++ document is larger than 1 GiB");
    struct parser parser = {.expat = XML_ParserCreate(NULL), .err = err};
    if (!parser.expat)
        return NCREF_FAIL_MEMORY(err);
    XML_SetUserData(parser.expat, &parser);
    XML_SetElementHandler(parser.expat, on_start, on_end);
    XML_SetCharacterDataHandler(parser.expat, on_text);
    XML_SetStartDoctypeDeclHandler(parser.expat, on_doctype);
    int status = parse_all(&parser, input);
    XML_ParserFree(parser.expat);
    ncref_buf_reset(&parser.text);
    *root = parser.root;
    return parser.status == NC_ENOTNC ? NC_NOERR : status;
}

void ncref_dmrpp_free(struct ncref_dmrpp_node *root)
{
    while (root) {
        struct ncref_dmrpp_node *next = root->next;
        ncref_dmrpp_free(root->first);
        if (root->chunks) {
            free(root->chunks->items);
            free(root->chunks->starts);
            free(root->chunks->href);
        }
        free(root->chunks);
        free(root->text);
        free(root);
        root = next;
    }
}

bool ncref_dmrpp_is(const struct ncref_dmrpp_node *node, const char *tag)
{
    return strcmp(node->tag, tag) == 0;
}

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

const char *ncref_dmrpp_get(const struct ncref_dmrpp_node *node, const char *xml_attribute)
{
    for (const char *name = node ? after(node->tag) : ""; *name; name = after(after(name)))
        if (strcmp(name, xml_attribute) == 0)
            return after(name);
    return NULL;
}

const struct ncref_dmrpp_node *ncref_dmrpp_child(const struct ncref_dmrpp_node *node,
                                                 const char *tag)
{
    const struct ncref_dmrpp_node *child = node ? node->first : NULL;
    while (child && !ncref_dmrpp_is(child, tag))
        child = child->next;
    return child;
}

const char *ncref_dmrpp_name(const struct ncref_dmrpp_node *node)
{
    const char *name = ncref_dmrpp_get(node, "name");
    return name ? name : "";
}

const char *ncref_dmrpp_text(const struct ncref_dmrpp_node *node)
{
    return node && node->text ? node->text : "";
}
