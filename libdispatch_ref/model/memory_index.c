#include "model/memory_index.h"

static int locate(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    (void)page;
    (void)err;
    const struct ncref_memory_index *memory = (const struct ncref_memory_index *)index;
    ncref_ref_list_get(memory->list, ncref_chunk_table_get(&memory->table, chunk), ref);
    return NC_NOERR;
}

static int each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err)
{
    const struct ncref_memory_index *memory = (const struct ncref_memory_index *)index;
    struct ncref_ref ref = {0};
    uint64_t cursor = 0;
    uint64_t chunk = 0;
    uint32_t place;
    while ((place = ncref_chunk_table_next(&memory->table, &cursor, &chunk)) != NCREF_NO_PLACE) {
        ncref_ref_list_get(memory->list, place, &ref);
        if (ref.kind != NCREF_REF_ABSENT)
            NCREF_TRY(visit(context, chunk, &ref, err));
    }
    return NC_NOERR;
}

void ncref_memory_index_init(struct ncref_memory_index *memory, const char *name,
                             const struct ncref_layout *layout, struct ncref_ref_list *list)
{
    static const struct ncref_index_ops ops = {.locate = locate, .each_ref = each_ref};
    *memory = (struct ncref_memory_index){.index = {.ops = &ops, .name = name, .layout = layout},
                                          .list = list,
                                          .table = {.chunk_count = layout->chunk_count}};
}
