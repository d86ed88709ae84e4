/* HDF5's version 1 B-tree, the chunk index of nearly all netCDF-4 files, as pages. A read fetches
 * only the nodes on the way to its chunks, and those of one level together.
 *
 * A node is "TREE", its type, level, number of children and two siblings, and then keys and
 * children by turns. A key is a chunk's size, the mask of the filters that it skipped, and its
 * start with one more axis. The children of level 0 are chunks.
 *
 * A chunk that skipped a filter is a page too, which holds it encoded like the others. */
#include "sources/scan/lazy.h"

#include "base/bytes.h"

#include <string.h>

enum { LEVEL_AT = 5, COUNT_AT = 6, HEADER_BYTES = 24, MASK_AT = 4, START_AT = 8, NUMBER_BYTES = 8 };

/* The number of a node's page is its offset and then a byte with the level that it must have. That
 * of a chunk's is a flag, its mask and its own number. */
#define ANY_LEVEL 0xff
#define MOST_OFFSET (UINT64_MAX >> 9)
#define IS_CHUNK ((uint64_t)1 << 63)

/* The first byte of a parsed page, where a node has the T of its signature. */
#define CHUNK_MARK 'C'

#define NODES_AT_ONCE 256

static int fail_damaged(struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EHDFERR, "its chunk index is damaged");
}

static size_t key_bytes(int rank)
{
    return START_AT + ((size_t)rank + 1) * NUMBER_BYTES;
}

static const uint8_t *key_at(const uint8_t *node, int rank, size_t position)
{
    return node + HEADER_BYTES + position * (key_bytes(rank) + NUMBER_BYTES);
}

static uint64_t key_start(const uint8_t *key, int axis)
{
    return ncref_load_le(key + START_AT + (size_t)axis * NUMBER_BYTES, NUMBER_BYTES);
}

static int compare(const uint8_t *key, const uint64_t *start, int rank)
{
    for (int axis = 0; axis < rank; axis++)
        if (key_start(key, axis) != start[axis])
            return key_start(key, axis) < start[axis] ? -1 : 1;
    return 0;
}

/* A node has no checksum, so its keys must at least lie on the grid, and ascend. */
static bool is_sound(const struct ncref_layout *layout, const uint8_t *node, size_t size,
                     uint8_t level)
{
    int rank = layout->rank;
    if (size < HEADER_BYTES || memcmp(node, "TREE\1", LEVEL_AT) != 0 ||
        (level != ANY_LEVEL && node[LEVEL_AT] != level))
        return false;
    size_t count = ncref_load_le(node + COUNT_AT, 2);
    if (count > (size - HEADER_BYTES) / (key_bytes(rank) + NUMBER_BYTES) ||
        (count == 0 && level != ANY_LEVEL))
        return false;
    uint64_t before[NCREF_MAX_RANK] = {0};
    for (size_t i = 0; i < count; i++) {
        const uint8_t *key = key_at(node, rank, i);
        if (i > 0 && compare(key, before, rank) <= 0)
            return false;
        for (int axis = 0; axis < rank; axis++) {
            before[axis] = key_start(key, axis);
            if (before[axis] % layout->chunk[axis] != 0)
                return false;
        }
    }
    return true;
}

static int make_page(uint8_t mark, const uint8_t *rest, size_t size, struct ncref_block *page,
                     struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(page, 1 + size, err));
    page->data[0] = mark;
    memcpy(page->data + 1, rest, size);
    return NC_NOERR;
}

int ncref_tree_parse_page(const struct ncref_layout *layout, uint64_t number, const uint8_t *bytes,
                          size_t size, struct ncref_block *page, struct ncref_error *err)
{
    if (!(number & IS_CHUNK))
        return is_sound(layout, bytes, size, (uint8_t)number)
                   ? make_page(bytes[0], bytes + 1, size - 1, page, err)
                   : fail_damaged(err);
    uint32_t skipped = (uint32_t)((number & ~IS_CHUNK) >> NCREF_TREE_CHUNK_BITS);
    struct ncref_block encoded = {0};
    int status = ncref_chunk_decode(layout, skipped, bytes, size, page, err);
    if (status == NC_NOERR)
        status = ncref_pipeline_encode(layout->pipeline, page->data, page->size, &encoded, err);
    if (status == NC_NOERR)
        status = make_page(CHUNK_MARK, encoded.data, encoded.size, page, err);
    ncref_block_reset(&encoded);
    return status;
}

static int name_node(uint64_t offset, uint64_t length, uint8_t level, struct ncref_ref *ref)
{
    ref->kind = NCREF_REF_RANGE;
    ref->offset = offset;
    ref->length = length;
    ref->is_page = true;
    ref->page = offset << 8 | level;
    return NC_NOERR;
}

/* The last key that is not above `start`, or null. */
static const uint8_t *find_key(const uint8_t *node, const uint64_t *start, int rank)
{
    size_t low = 0;
    for (size_t high = ncref_load_le(node + COUNT_AT, 2); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare(key_at(node, rank, middle), start, rank) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? key_at(node, rank, low - 1) : NULL;
}

int ncref_tree_locate(const struct ncref_layout *layout, const struct ncref_place *root,
                      uint64_t chunk, const struct ncref_block *page, struct ncref_ref *ref,
                      struct ncref_error *err)
{
    if (page == NULL)
        return name_node(root->offset, root->length, ANY_LEVEL, ref);
    const uint8_t *node = page->data;
    if (node[0] == CHUNK_MARK) {
        ref->kind = NCREF_REF_INLINE;
        ref->bytes = page->data + 1;
        ref->length = page->size - 1;
        return NC_NOERR;
    }
    uint64_t start[NCREF_MAX_RANK];
    ncref_chunk_start(layout, chunk, start);
    const uint8_t *key = find_key(node, start, layout->rank);
    if (key == NULL || (node[LEVEL_AT] == 0 && compare(key, start, layout->rank) != 0))
        return NC_NOERR;
    uint64_t address = ncref_load_le(key + key_bytes(layout->rank), NUMBER_BYTES);
    if (address > MOST_OFFSET - root->base)
        return fail_damaged(err);
    if (node[LEVEL_AT] > 0)
        return name_node(root->base + address, root->length, node[LEVEL_AT] - 1, ref);

    uint64_t skipped =
        ncref_load_le(key + MASK_AT, 4) & ((1U << ncref_pipeline_length(layout->pipeline)) - 1);
    ref->kind = NCREF_REF_RANGE;
    ref->offset = root->base + address;
    ref->length = ncref_load_le(key, MASK_AT);
    ref->is_page = skipped != 0;
    ref->page = IS_CHUNK | skipped << NCREF_TREE_CHUNK_BITS | chunk;
    return NC_NOERR;
}

struct walk {
    const struct ncref_layout *layout;
    const struct ncref_place *root;
    struct ncref_input *input;
    ncref_ref_visitor *visit;
    void *context;
    struct ncref_block node;   /* in hand */
    struct ncref_ranges below; /* the nodes of the next level */
};

/* An array that has shrunk can keep chunks beyond its end, and those are passed over. */
static int visit_chunk(const struct walk *walk, const uint8_t *key, uint64_t offset,
                       struct ncref_error *err)
{
    const struct ncref_layout *layout = walk->layout;
    uint64_t chunk = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        if (key_start(key, axis) >= layout->shape[axis])
            return NC_NOERR;
        chunk = chunk * layout->grid[axis] + key_start(key, axis) / layout->chunk[axis];
    }
    struct ncref_ref ref = {.kind = NCREF_REF_RANGE,
                            .target = walk->input->location,
                            .offset = offset,
                            .length = ncref_load_le(key, MASK_AT)};
    return walk->visit(walk->context, chunk, &ref, err);
}

static int visit_node(struct walk *walk, uint64_t offset, uint8_t level, struct ncref_error *err)
{
    const struct ncref_place *root = walk->root;
    uint8_t *node = walk->node.data;
    NCREF_TRY(ncref_input_read(walk->input, offset, root->length, node, err));
    if (!is_sound(walk->layout, node, root->length, level))
        return fail_damaged(err);
    for (size_t i = 0; i < ncref_load_le(node + COUNT_AT, 2); i++) {
        const uint8_t *key = key_at(node, walk->layout->rank, i);
        uint64_t address = ncref_load_le(key + key_bytes(walk->layout->rank), NUMBER_BYTES);
        /* Nodes that share children could make a level larger than the file. */
        if (address > MOST_OFFSET - root->base ||
            walk->below.count > walk->input->identity.size / root->length)
            return fail_damaged(err);
        NCREF_TRY(node[LEVEL_AT] > 0
                      ? ncref_ranges_add(&walk->below, root->base + address, root->length, err)
                      : visit_chunk(walk, key, root->base + address, err));
    }
    return NC_NOERR;
}

static int visit_level(struct walk *walk, const struct ncref_ranges *nodes, uint8_t level,
                       struct ncref_error *err)
{
    for (size_t i = 0; i < nodes->count; i++) {
        if (i % NODES_AT_ONCE == 0)
            NCREF_TRY(ncref_input_prefetch(walk->input, nodes->items + i,
                                           ncref_min(NODES_AT_ONCE, nodes->count - i), err));
        NCREF_TRY(visit_node(walk, nodes->items[i].offset, level, err));
    }
    return NC_NOERR;
}

int ncref_tree_each_ref(const struct ncref_layout *layout, const struct ncref_place *root,
                        struct ncref_input *input, ncref_ref_visitor *visit, void *context,
                        struct ncref_error *err)
{
    struct walk walk = {layout, root, input, visit, .context = context};
    NCREF_TRY(ncref_input_require(input, root->offset, root->length, err));
    int status = ncref_block_resize(&walk.node, root->length, err);
    if (status == NC_NOERR)
        status = ncref_ranges_add(&walk.below, root->offset, root->length, err);
    for (uint8_t level = ANY_LEVEL; status == NC_NOERR && walk.below.count > 0;) {
        struct ncref_ranges nodes = walk.below;
        walk.below = (struct ncref_ranges){0};
        status = visit_level(&walk, &nodes, level, err);
        level = status == NC_NOERR ? (uint8_t)(walk.node.data[LEVEL_AT] - 1) : 0;
        ncref_ranges_reset(&nodes);
    }
    ncref_ranges_reset(&walk.below);
    ncref_block_reset(&walk.node);
    return status;
}
