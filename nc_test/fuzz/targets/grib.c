/* A remote GRIB file and its indexes, as far as ncref's own code goes before it asks ecCodes. */
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"
#include "sources/grib/index.h"
#include "sources/grib/messages.h"

#define HEAD_BYTES 64 /* so that the index is soon of use */
#define MOST_POINTS 100000

/* Makes each message that a scan or a read would, from the bytes that the walk has chosen. */
static int make_messages(const struct ncref_grib_found *found, const uint8_t *chunk,
                         struct ncref_block *message, struct ncref_error *err)
{
    NCREF_TRY(ncref_grib_header_message(&found->header, message, err));
    NCREF_TRY(ncref_grib_grid_message(&found->header, message, err));
    struct ncref_grib_section grid = found->header.sections[NCREF_GRIB_GRID];
    struct ncref_grib_field field = {.sections[NCREF_GRIB_GRID] = grid};
    int status = (found->is_whole ? ncref_grib_first_field
                                  : ncref_grib_last_field)(chunk, found->chunk.length, &field, err);
    fuzz_require(status == NC_NOERR || found->is_whole);
    NCREF_TRY(status);
    uint64_t points = field.edition == 2 ? ncref_load_be(grid.bytes + 6, 4)
                      : grid.size > 0
                          ? ncref_load_be(grid.bytes + 6, 2) * ncref_load_be(grid.bytes + 8, 2)
                          : 1;
    return points <= MOST_POINTS ? ncref_grib_values_message(&field, points, message, err)
                                 : NC_NOERR;
}

static int visit(void *file, const struct ncref_grib_found *found, struct ncref_error *err)
{
    const struct ncref_slice *bytes = file;
    fuzz_require(ncref_range_end(found->chunk) <= bytes->size);
    uint8_t *chunk = malloc(found->chunk.length); /* so that a byte too far is noticed */
    if (!chunk)
        return NCREF_FAIL_MEMORY(err);
    memcpy(chunk, bytes->start + found->chunk.offset, found->chunk.length);
    struct ncref_block message = {0};
    int status = make_messages(found, chunk, &message, err);
    ncref_block_reset(&message);
    free(chunk);
    return status;
}

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    fuzz_sandbox_fill("file.grib2", input);
    struct ncref_input file = {0};
    struct ncref_ranges marks = {0};
    int status = ncref_input_open(&file, FUZZ_FOLDER "/file.grib2", fuzz_settings, HEAD_BYTES, err);
    if (status == NC_NOERR) /* the walk asks for none with a small file */
        status = ncref_grib_index_fetch(&file, &marks, err);
    if (status == NC_NOERR)
        status = ncref_grib_has_signature(file.head.data, file.head.size)
                     ? ncref_grib_walk(&file, visit, &input, err)
                     : NCREF_FAIL(err, NC_ENOTNC, "not GRIB");
    ncref_ranges_reset(&marks);
    ncref_input_reset(&file);
    return status;
}
