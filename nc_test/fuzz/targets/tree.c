/* An HDF5 file whose first B-tree of chunks is that of a deflated array of ints. */
#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"
#include "sources/scan/lazy.h"

#include <string.h>

#define ARRAY                                                                                      \
    "{\"zarr_format\":2,\"shape\":[70,5],\"chunks\":[2,3],\"dtype\":\"<i4\",\"order\":\"C\","      \
    "\"filters\":[{\"id\":\"shuffle\",\"elementsize\":4}],\"compressor\":{\"id\":\"zlib\"}}"
#define NODE_BYTES 2616 /* for two axes, and HDF5's default of 64 children */

/* Follows the pages to a chunk, as a read does. */
static int locate(const struct ncref_layout *array, const struct ncref_place *root,
                  struct ncref_input *file, uint64_t chunk, struct ncref_error *err)
{
    struct ncref_block page = {0};
    struct ncref_ref ref = {0};
    int status = ncref_tree_locate(array, root, chunk, NULL, &ref, err);
    while (status == NC_NOERR && ref.is_page) {
        ncref_block_reset(&page);
        NCREF_TRY(ncref_input_require(file, ref.offset, ref.length, err));
        status = ncref_tree_parse_page(array, ref.page, file->head.data + ref.offset, ref.length,
                                       &page, err);
        ref = (struct ncref_ref){0};
        if (status == NC_NOERR)
            status = ncref_tree_locate(array, root, chunk, &page, &ref, err);
    }
    ncref_block_reset(&page);
    return status;
}

static int visit(void *array, uint64_t chunk, const struct ncref_ref *ref, struct ncref_error *err)
{
    (void)ref;
    (void)err;
    fuzz_require(chunk < ((const struct ncref_layout *)array)->chunk_count);
    return NC_NOERR;
}

static int use_file(const struct ncref_layout *array, const uint8_t *bytes, size_t size,
                    struct ncref_error *err)
{
    (void)bytes;
    (void)size;
    struct ncref_input file = {0};
    int status = ncref_input_open(&file, FUZZ_FOLDER "/file.h5", fuzz_settings, NCREF_MIB, err);
    const uint8_t *node =
        file.head.data ? memmem(file.head.data, file.head.size, "TREE\1", 5) : NULL;
    struct ncref_place root = {NCREF_PLACE_TREE, node ? (uint64_t)(node - file.head.data) : 0,
                               .length = NODE_BYTES};
    for (uint64_t chunk = 0; status == NC_NOERR && chunk < array->chunk_count; chunk += 23)
        status = locate(array, &root, &file, chunk, err);
    if (status == NC_NOERR)
        status = ncref_tree_each_ref(array, &root, &file, visit, (void *)array, err);
    ncref_input_reset(&file);
    return status;
}

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    fuzz_sandbox_fill("file.h5", input);
    return fuzz_exercise_array(ncref_slice_of(ARRAY), use_file, err);
}
