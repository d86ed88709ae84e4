#include "sources/kerchunk/memory_store.h"

#include <stdlib.h>

static int locate(const struct ncref_store *store, const struct ncref_node *node, uint64_t chunk,
                  const struct ncref_block *index, struct ncref_ref *ref, struct ncref_error *err)
{
    (void)index;
    (void)err;
    const struct ncref_chunk_table *table = node->array->refs;
    ncref_ref_list_get(store->state, table ? ncref_chunk_table_get(table, chunk) : NCREF_NO_PLACE,
                       ref);
    return NC_NOERR;
}

/* Steps through an array's references that are not absent, from a *cursor of 0. */
static bool next_ref(const struct ncref_store *store, const struct ncref_node *node,
                     uint64_t *cursor, uint64_t *chunk, struct ncref_ref *ref)
{
    while (node->array->refs) {
        uint32_t place = ncref_chunk_table_next(node->array->refs, cursor, chunk);
        if (place == NCREF_NO_PLACE)
            break;
        ncref_ref_list_get(store->state, place, ref);
        if (ref->kind != NCREF_REF_ABSENT)
            return true;
    }
    return false;
}

static int each_ref(const struct ncref_store *store, const struct ncref_node *node,
                    ncref_ref_visitor *visit, void *context, struct ncref_error *err)
{
    struct ncref_ref ref = {0};
    for (uint64_t cursor = 0, chunk; next_ref(store, node, &cursor, &chunk, &ref);)
        NCREF_TRY(visit(context, chunk, &ref, err));
    return NC_NOERR;
}

static void release(struct ncref_store *store)
{
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_layout *array = ncref_store_node_at(store, i)->array;
        if (array && array->refs) {
            ncref_chunk_table_reset(array->refs);
            free(array->refs);
        }
    }
    ncref_ref_list_reset(store->state);
    free(store->state);
}

static const struct ncref_store_form form = {
    .name = "Kerchunk JSON",
    .locate = locate,
    .each_ref = each_ref,
    .release = release,
};

int ncref_memory_store_new(const char *location, struct ncref_store **store,
                           struct ncref_error *err)
{
    struct ncref_ref_list *list = calloc(1, sizeof *list);
    int status = list ? ncref_store_new(&form, location, store, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        (*store)->state = list;
    else
        free(list);
    return status;
}

struct ncref_ref_list *ncref_memory_store_list(struct ncref_store *store)
{
    return store->state;
}

struct ncref_chunk_table *ncref_memory_store_table(const struct ncref_node *node)
{
    struct ncref_chunk_table *table = node->array->refs;
    if (!table && (table = calloc(1, sizeof *table))) {
        table->chunk_count = node->array->chunk_count;
        node->array->refs = table;
    }
    return table;
}

int ncref_memory_store_put(struct ncref_store *store, const struct ncref_node *node, uint64_t chunk,
                           const struct ncref_ref *ref, struct ncref_error *err)
{
    if (chunk >= node->array->chunk_count)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk of \"%s\" lies outside it", node->path);
    struct ncref_ref_list *list = store->state;
    NCREF_TRY(ncref_ref_list_add_copy(list, ref, err));
    struct ncref_chunk_table *table = ncref_memory_store_table(node);
    if (!table || !ncref_chunk_table_put(table, chunk, (uint32_t)list->count - 1))
        return NCREF_FAIL_MEMORY(err);
    return NC_NOERR;
}

static enum ncref_absence find_absence(const struct ncref_store *store)
{
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        struct ncref_ref ref = {0};
        for (uint64_t cursor = 0, chunk;
             node->array && next_ref(store, node, &cursor, &chunk, &ref);)
            if (ncref_absence_shown_by(&ref) != NCREF_ABSENCE_UNKNOWN)
                return ncref_absence_shown_by(&ref);
    }
    return NCREF_LEFT_OUT;
}

void ncref_memory_store_seal(struct ncref_store *store)
{
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_layout *array = ncref_store_node_at(store, i)->array;
        if (array && array->refs)
            ncref_chunk_table_seal(array->refs);
    }
    ncref_store_make_indexes(store);
    store->absence = find_absence(store);
}
