/* Hands the ranges that a read needs to io/merge.h. */
#ifndef NCREF_READ_MERGE_H
#define NCREF_READ_MERGE_H

#include "io/merge.h"
#include "read/target.h"

/* Bytes that an entry needs. */
struct ncref_want {
    struct ncref_entry *entry;
    struct ncref_target *target;
    enum ncref_span span;
    uint64_t offset;
    uint64_t length; /* an estimate for a whole object */
    bool is_expected;
    bool may_be_absent;
    uint64_t object_bytes; /* the size that the target must have, or 0 */
};

/* Sorts the wants by target and offset, and works out the rules that suit them. */
struct ncref_merge_rules ncref_merge_prepare(struct ncref_want *wants, size_t count);

/* How many of the sorted wants, from the first on, one fetch should bring. */
size_t ncref_merge_take(const struct ncref_want *wants, size_t count,
                        const struct ncref_merge_rules *rules);

#endif
