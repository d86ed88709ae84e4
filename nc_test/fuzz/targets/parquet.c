/* One file of a Parquet reference store. */
#include "nc_test/fuzz/target.h"
#include "sources/parquet/partition.h"

#include <string.h>

#define RECORD_SIZE 10000

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    struct ncref_block partition = {0};
    NCREF_TRY(ncref_partition_parse((const uint8_t *)input.start, input.size, RECORD_SIZE,
                                    &partition, err));
    const uint8_t *end = partition.data + partition.size;
    struct ncref_ref ref = {0};
    for (uint64_t row = 0; row < RECORD_SIZE; row++) {
        ncref_partition_get(&partition, row, &ref);
        if (ref.kind == NCREF_REF_INLINE)
            fuzz_require(ref.bytes <= end && ref.length <= (size_t)(end - ref.bytes));
        else if (ref.kind != NCREF_REF_ABSENT)
            fuzz_require((const uint8_t *)strchr(ref.target, '\0') < end);
    }
    ncref_ref_reset(&ref);
    ncref_block_reset(&partition);
    return NC_NOERR;
}
