#include "verify/chunk.h"

#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

void ncref_var_chunk_box(const struct ncref_var_chunk *chunk, struct ncref_var_box *box)
{
    const struct ncref_segment *segment = chunk->segment;
    const struct ncref_layout *layout = segment->layout;
    uint64_t number = chunk->stored->number;
    box->var = chunk->var;
    for (int axis = box->var->rank - 1; axis >= 0; axis--) {
        struct ncref_division chunks = ncref_segment_division(segment, axis);
        uint64_t grid = ncref_division_count(chunks, segment->shape[axis]);
        struct ncref_range side = ncref_division_cell(chunks, number % grid);
        uint64_t start = side.offset;
        number /= grid;
        box->start[axis] = start + (axis == box->var->segment_axis ? segment->start : 0);
        box->chunk[axis] = axis < layout->rank ? layout->chunk[axis] : segment->chunk[axis];
        box->count[axis] = ncref_min(side.length, segment->shape[axis] - start);
    }
}

int ncref_array_vars_init(struct ncref_map *array_vars, const struct ncref_dataset *dataset,
                          struct ncref_error *err)
{
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        for (size_t j = 0; j < var->segment_count; j++) {
            const struct ncref_chunk_index *index = var->segments[j].index;
            if (!index || index->layout->unreadable)
                continue;
            struct ncref_map_entry *entry =
                ncref_map_add(array_vars, index->name, strlen(index->name));
            struct ncref_var_chunk *member = entry ? malloc(sizeof *member) : NULL;
            if (!member)
                return NCREF_FAIL_MEMORY(err);
            *member = (struct ncref_var_chunk){
                .var = var, .segment = &var->segments[j], .next_member = entry->value};
            entry->value = member;
        }
    }
    return NC_NOERR;
}

static void free_members(void *first)
{
    for (struct ncref_var_chunk *member = first, *next = NULL; member; member = next) {
        next = member->next_member;
        free(member);
    }
}

void ncref_array_vars_reset(struct ncref_map *array_vars)
{
    ncref_map_reset(array_vars, free_members);
}
