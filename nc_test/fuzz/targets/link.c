/* The JSON of a link, then the files that it names. */
#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"
#include "open/link/file.h"

/* No mutation would pass a link's checksum, so the JSON is put into a sound file. Any other input
 * is the file itself. */
int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    struct ncref_slice rest = input;
    struct ncref_slice line = ncref_slice_take(&rest, '\n');
    struct ncref_item *contents = NULL;
    struct ncref_buf files = {0};
    if (ncref_json_parse(line.start, line.size, &contents, err) == NC_NOERR) {
        fuzz_require(ncref_link_encode(contents, "notice", &files, err) == NC_NOERR);
        ncref_buf_append(&files, line.start + line.size, input.size - line.size);
        input = (struct ncref_slice){files.data, files.size};
    }
    fuzz_sandbox_fill("link.nc", input);
    int status = fuzz_exercise_dataset(FUZZ_FOLDER "/link.nc", err);
    ncref_buf_reset(&files);
    ncref_json_free(contents);
    return status;
}
