/* After the signature comes a chain of blocks. Each has a count and the offset of the next, and
 * then that many descriptors: a tag, a number, an offset and a length. All are big-endian. */
#include "sources/dmrpp/hdf4.h"

#include "base/bytes.h"
#include "base/checked.h"

#include <stdlib.h>

#define SIGNATURE "\x0e\x03\x13\x01"

enum { SIGNATURE_BYTES = 4, HEADER_BYTES = 6, DESCRIPTOR_BYTES = 12 };
enum { LINKED_BLOCK = 20, COMPRESSED = 40, CHUNK = 61, ARRAY = 702, RECORDS = 1963 };

struct ncref_hdf4_element {
    uint32_t offset;
    uint32_t length;
    bool may_have_room; /* after its values */
};

bool ncref_hdf4_has_signature(const struct ncref_block *head)
{
    return head->size >= SIGNATURE_BYTES && memcmp(head->data, SIGNATURE, SIGNATURE_BYTES) == 0;
}

static int by_offset(const void *a, const void *b)
{
    const struct ncref_hdf4_element *left = a;
    const struct ncref_hdf4_element *right = b;
    return NCREF_ORDER(left->offset, right->offset);
}

static int add_element(struct ncref_hdf4_elements *elements, const uint8_t *descriptor,
                       struct ncref_error *err)
{
    uint64_t tag = ncref_load_be(descriptor, 2);
    struct ncref_hdf4_element element = {(uint32_t)ncref_load_be(descriptor + 4, 4),
                                         (uint32_t)ncref_load_be(descriptor + 8, 4),
                                         tag == LINKED_BLOCK || tag == RECORDS};
    if (element.length == 0 ||
        (!element.may_have_room && tag != COMPRESSED && tag != CHUNK && tag != ARRAY))
        return NC_NOERR;
    if (!NCREF_RESERVE(elements->items, elements->capacity, elements->count + 1))
        return NCREF_FAIL_MEMORY(err);
    elements->items[elements->count++] = element;
    return NC_NOERR;
}

int ncref_hdf4_list_elements(struct ncref_input *input, struct ncref_hdf4_elements *elements,
                             struct ncref_error *err)
{
    for (uint64_t at = SIGNATURE_BYTES; at != 0;) {
        uint8_t bytes[DESCRIPTOR_BYTES];
        NCREF_TRY(ncref_input_read(input, at, HEADER_BYTES, bytes, err));
        uint64_t count = ncref_load_be(bytes, 2);
        uint64_t next = ncref_load_be(bytes + 2, 4);
        for (at += HEADER_BYTES; count > 0; count--, at += DESCRIPTOR_BYTES) {
            NCREF_TRY(ncref_input_read(input, at, sizeof bytes, bytes, err));
            NCREF_TRY(add_element(elements, bytes, err));
        }
        /* The library adds each block at the file's end, so a chain that turns back is damaged. */
        if (next != 0 && next < at)
            return NCREF_FAIL(err, NC_EHDFERR, "its list of HDF4 elements is damaged");
        at = next;
    }
    if (elements->count > 0)
        qsort(elements->items, elements->count, sizeof *elements->items, by_offset);
    return NC_NOERR;
}

bool ncref_hdf4_has_values_at(const struct ncref_hdf4_elements *elements, struct ncref_range range)
{
    if (elements->count == 0 || range.offset > UINT32_MAX)
        return false;
    struct ncref_hdf4_element key = {.offset = (uint32_t)range.offset};
    const struct ncref_hdf4_element *found =
        bsearch(&key, elements->items, elements->count, sizeof key, by_offset);
    if (!found || !found->may_have_room)
        return found && range.length == found->length;
    /* A document gives linked blocks that lie side by side as one. */
    uint64_t end = range.offset;
    for (; found < elements->items + elements->count && found->may_have_room &&
           found->offset == end && end < ncref_range_end(range);
         found++)
        end += found->length;
    return end >= ncref_range_end(range);
}
