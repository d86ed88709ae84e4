#include "model/ref_list.h"

#include <stdlib.h>
#include <string.h>

/* Each word holds a 50-bit number, and above it half of a 28-bit tag: the kind and the target. */
struct ncref_packed_ref {
    uint64_t offset;
    uint64_t length;
};

#define NUMBER_BITS 50
#define NUMBER_MASK (((uint64_t)1 << NUMBER_BITS) - 1)
#define HALF_TAG_BITS (64 - NUMBER_BITS)
#define KIND_BITS 2
#define MOST_TARGETS ((size_t)1 << (2 * HALF_TAG_BITS - KIND_BITS))

_Static_assert(NCREF_REF_OBJECT < 1 << KIND_BITS, "a kind must fit its bits");

int ncref_ref_list_name_target(struct ncref_ref_list *list, const char *name, size_t size,
                               uint32_t *target, struct ncref_error *err)
{
    if (memchr(name, '\0', size))
        return NCREF_FAIL(err, NCREF_EBROKEN, "the target's name holds a NUL");
    if (list->targets.count >= MOST_TARGETS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a set in memory may name at most %zu targets",
                          MOST_TARGETS);
    if (!NCREF_RESERVE(list->ends, list->ends_capacity, list->targets.count + 1))
        return NCREF_FAIL_MEMORY(err);
    list->ends[list->targets.count] = 0;
    const struct ncref_map_entry *entry = ncref_map_add(&list->targets, name, size);
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    *target = (uint32_t)(entry - list->targets.entries);
    return NC_NOERR;
}

static int refuse_number(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN, "an offset or length must be below 2^%d", NUMBER_BITS);
}

int ncref_ref_list_add(struct ncref_ref_list *list, enum ncref_ref_kind kind, uint32_t target,
                       uint64_t offset, uint64_t length, struct ncref_error *err)
{
    if (offset > NUMBER_MASK || length > NUMBER_MASK)
        return refuse_number(err);
    if (list->count >= NCREF_NO_PLACE - 1)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a set in memory must have fewer than 2^32 chunks");
    if (!NCREF_RESERVE(list->items, list->capacity, list->count + 1))
        return NCREF_FAIL_MEMORY(err);
    if (kind == NCREF_REF_RANGE && length > 0)
        list->ends[target] = ncref_max(list->ends[target], offset + length);
    uint64_t tag = (uint64_t)target << KIND_BITS | kind;
    list->items[list->count++] = (struct ncref_packed_ref){
        .offset = offset | tag << NUMBER_BITS,
        .length = length | tag >> HALF_TAG_BITS << NUMBER_BITS,
    };
    return NC_NOERR;
}

int ncref_ref_list_add_inline(struct ncref_ref_list *list, size_t offset, struct ncref_error *err)
{
    if (!ncref_buf_extend(&list->inline_bytes, 0))
        return NCREF_FAIL_MEMORY(err);
    return ncref_ref_list_add(list, NCREF_REF_INLINE, 0, offset, list->inline_bytes.size - offset,
                              err);
}

/* The tag has no room for a fifth kind. So these pass for absent, with a run of `pieces` in place
 * of the offset and length. */
static int add_pieces(struct ncref_ref_list *list, uint32_t target, const struct ncref_ref *ref,
                      struct ncref_error *err)
{
    if (ref->piece_count > NCREF_MOST_PIECES)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk has more than the limit of %d pieces",
                          NCREF_MOST_PIECES);
    size_t first = list->pieces.count;
    uint64_t total = 0;
    for (const struct ncref_range *piece = ref->pieces; piece < ref->pieces + ref->piece_count;
         piece++) {
        if (piece->offset > NUMBER_MASK || piece->length > NUMBER_MASK - total)
            return refuse_number(err);
        total += piece->length;
        NCREF_TRY((list->pieces.count > first ? ncref_ranges_extend : ncref_ranges_add)(
            &list->pieces, piece->offset, piece->length, err));
    }
    if (list->pieces.count > first + 1)
        return ncref_ref_list_add(list, NCREF_REF_ABSENT, target, first, list->pieces.count - first,
                                  err);
    uint64_t offset = total > 0 ? list->pieces.items[--list->pieces.count].offset : 0;
    return ncref_ref_list_add(list, NCREF_REF_RANGE, target, offset, total, err);
}

int ncref_ref_list_add_copy(struct ncref_ref_list *list, const struct ncref_ref *ref,
                            struct ncref_error *err)
{
    if (ref->kind == NCREF_REF_INLINE) {
        size_t offset = list->inline_bytes.size;
        ncref_buf_append(&list->inline_bytes, ref->bytes, ref->length);
        return ncref_ref_list_add_inline(list, offset, err);
    }
    uint32_t target = 0;
    if (ref->kind != NCREF_REF_ABSENT)
        NCREF_TRY(ncref_ref_list_name_target(list, ref->target, strlen(ref->target), &target, err));
    if (ref->kind == NCREF_REF_PIECES)
        return add_pieces(list, target, ref, err);
    bool is_range = ref->kind == NCREF_REF_RANGE;
    return ncref_ref_list_add(list, ref->kind, target, is_range ? ref->offset : 0,
                              is_range ? ref->length : 0, err);
}

static void get_pieces(const struct ncref_ref_list *list, struct ncref_ref *ref)
{
    ref->kind = NCREF_REF_PIECES;
    ref->pieces = list->pieces.items + ref->offset;
    ref->piece_count = ref->length;
    ref->offset = ref->length = 0;
    for (size_t i = 0; i < ref->piece_count; i++)
        ref->length += ref->pieces[i].length;
}

void ncref_ref_list_get(const struct ncref_ref_list *list, uint32_t place, struct ncref_ref *ref)
{
    *ref = (struct ncref_ref){.kind = NCREF_REF_ABSENT, .scratch = ref->scratch};
    if (place == NCREF_NO_PLACE)
        return;
    struct ncref_packed_ref packed = list->items[place];
    uint64_t tag = packed.offset >> NUMBER_BITS | packed.length >> NUMBER_BITS << HALF_TAG_BITS;
    ref->kind = (enum ncref_ref_kind)(tag & ((1 << KIND_BITS) - 1));
    ref->length = packed.length & NUMBER_MASK;
    if (ref->kind == NCREF_REF_INLINE) {
        ref->bytes = (const uint8_t *)list->inline_bytes.data + (packed.offset & NUMBER_MASK);
    } else if (ref->kind != NCREF_REF_ABSENT || ref->length > 0) {
        const struct ncref_map_entry *target = &list->targets.entries[tag >> KIND_BITS];
        ref->target = target->value ? target->value : target->key;
        ref->offset = packed.offset & NUMBER_MASK;
        ref->least_size = list->ends[tag >> KIND_BITS];
        if (ref->kind == NCREF_REF_ABSENT)
            get_pieces(list, ref);
    }
}

void ncref_ref_list_reset(struct ncref_ref_list *list)
{
    free(list->items);
    free(list->ends);
    ncref_map_reset(&list->targets, free);
    ncref_buf_reset(&list->inline_bytes);
    ncref_ranges_reset(&list->pieces);
    *list = (struct ncref_ref_list){0};
}
