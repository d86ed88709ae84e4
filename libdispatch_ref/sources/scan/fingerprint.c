/* The fingerprint of a scanned file, by which a read tells whether the references still hold. */
#include "sources/scan/scan.h"

#include "io/location.h"
#include "model/fingerprint.h"

#include <stdlib.h>

#define WINDOW_BYTES (4 * NCREF_KIB)
/* The windows that are worth a request each, when the file is scanned and when it is read. */
#define WINDOWS 8
/* In a file of more variables, only this many get a window. */
#define MOST_VARIABLES 256

struct sampling {
    struct ncref_input *input;
    struct ncref_ranges chunks; /* of the variable in hand */
    struct ncref_ranges windows;
    struct ncref_ranges distant; /* those that would cost the scan a round trip */
};

static int list_chunk(void *chunks, uint64_t chunk, const struct ncref_ref *ref,
                      struct ncref_error *err)
{
    (void)chunk;
    return ref->kind == NCREF_REF_RANGE ? ncref_ranges_add(chunks, ref->offset, ref->length, err)
                                        : NC_NOERR;
}

/* The start of a field is often constant, such as land or ice. So the first window lies in the
 * middle of its chunk, and each next one is moved by the golden ratio, which matches no grid. */
static struct ncref_range window_in(struct ncref_range chunk, size_t number)
{
    uint64_t length = ncref_min(chunk.length, WINDOW_BYTES);
    uint64_t thousandths = (500 + number * 618) % 1000;
    return (struct ncref_range){chunk.offset + (chunk.length - length) / 1000 * thousandths,
                                length};
}

static bool have_one_length(const struct ncref_ranges *chunks)
{
    for (size_t i = 1; i < chunks->count; i++)
        if (chunks->items[i].length != chunks->items->length)
            return false;
    return true;
}

/* Two runs of a model differ most at their end, so the last chunk comes first. The lengths of
 * compressed chunks are in the metadata and change with their values, so for those one window that
 * takes no request is enough. */
static int sample_variable(struct sampling *sampling, size_t count, struct ncref_error *err)
{
    const struct ncref_ranges *chunks = &sampling->chunks;
    bool needs_all = have_one_length(chunks);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        size_t back = count > 1 ? i * (chunks->count - 1) / (count - 1) : 0;
        struct ncref_range window = window_in(chunks->items[chunks->count - 1 - back], i);
        bool is_near = ncref_input_has_ready(sampling->input, window);
        found += is_near;
        if (is_near || needs_all || (found == 0 && i + 1 == count))
            NCREF_TRY(ncref_ranges_add(is_near ? &sampling->windows : &sampling->distant,
                                       window.offset, window.length, err));
    }
    return NC_NOERR;
}

static int sample_data(struct sampling *sampling, const struct ncref_dataset *dataset,
                       struct ncref_error *err)
{
    struct ncref_ranges *chunks = &sampling->chunks;
    size_t variables = 0; /* that are not inlined */
    for (size_t i = 0; i < dataset->index_count; i++, chunks->count = 0) {
        NCREF_TRY(ncref_index_each_ref(dataset->indexes[i], list_chunk, chunks, err));
        variables += chunks->count > 0;
    }
    size_t step = ncref_ceil_div(variables, MOST_VARIABLES);
    for (size_t i = 0, number = 0; variables > 0 && i < dataset->index_count;
         i++, chunks->count = 0) {
        NCREF_TRY(ncref_index_each_ref(dataset->indexes[i], list_chunk, chunks, err));
        if (chunks->count > 0 && number++ % step == 0)
            NCREF_TRY(sample_variable(sampling, ncref_max(WINDOWS / variables, 1), err));
    }
    ncref_ranges_merge(&sampling->distant, 0);
    NCREF_TRY(ncref_ranges_sample(&sampling->distant, WINDOWS, &sampling->windows, err));
    ncref_ranges_merge(&sampling->windows, 0);
    return NC_NOERR;
}

/* The scan's digest, and a smaller one for reads if that takes too many requests. */
static int choose_ranges(const struct ncref_ranges *seen, const struct ncref_ranges *windows,
                         struct ncref_fingerprint *fingerprint, struct ncref_error *err)
{
    struct ncref_range_digest *all = ncref_fingerprint_add_digest(fingerprint);
    if (all == NULL)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_ranges_add_all(&all->ranges, seen, err));
    NCREF_TRY(ncref_ranges_add_all(&all->ranges, windows, err));
    ncref_ranges_merge(&all->ranges, 0);
    if (ncref_ranges_count_requests(&all->ranges) <= NCREF_SCAN_SAMPLE_REQUESTS)
        return NC_NOERR;

    struct ncref_range_digest *sample = ncref_fingerprint_add_digest(fingerprint);
    if (sample == NULL)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_ranges_sample(windows, WINDOWS, &sample->ranges, err));
    size_t left = NCREF_SCAN_SAMPLE_REQUESTS - ncref_ranges_count_requests(&sample->ranges);
    NCREF_TRY(ncref_ranges_sample(seen, left, &sample->ranges, err));
    ncref_ranges_merge(&sample->ranges, 0);
    return NC_NOERR;
}

static int add_header_checksums(struct ncref_input *input, struct ncref_fingerprint *fingerprint,
                                struct ncref_error *err)
{
    NCREF_TRY(ncref_ranges_add_all(&fingerprint->blocks, &input->seen, err));
    fingerprint->block_checksums = calloc(input->seen.count + 1, sizeof(uint32_t));
    if (fingerprint->block_checksums == NULL)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_input_load(input, &input->seen, err)); /* the digests need them too */
    return ncref_input_checksum(input, &input->seen, true, fingerprint->block_checksums, err);
}

int ncref_scan_fingerprint(struct ncref_dataset *dataset, struct ncref_input *input,
                           const struct ncref_scan_options *options, struct ncref_error *err)
{
    if (options->only_locate || (options->is_lazy && !input->has_seen_chunk_headers))
        return NC_NOERR;
    struct sampling sampling = {.input = input};
    struct ncref_fingerprint fingerprint = {.identity = input->identity};
    ncref_ranges_merge(&input->seen, 0);
    int status = options->is_lazy ? NC_NOERR : sample_data(&sampling, dataset, err);
    if (status == NC_NOERR && input->has_seen_chunk_headers)
        status = add_header_checksums(input, &fingerprint, err);
    if (status == NC_NOERR)
        status = choose_ranges(&input->seen, &sampling.windows, &fingerprint, err);
    if (status == NC_NOERR) /* both digests may need them */
        status = ncref_input_load(input, &sampling.windows, err);
    for (size_t i = 0; status == NC_NOERR && i < fingerprint.digest_count; i++)
        status = ncref_input_checksum(input, &fingerprint.digests[i].ranges, false,
                                      &fingerprint.digests[i].checksum, err);
    if (status == NC_NOERR)
        status = ncref_dataset_record_fingerprint(dataset, input->location, &fingerprint, err);
    if (status == NC_NOERR && options->with_checksums)
        status = ncref_checksums_add(dataset, input, err);
    ncref_fingerprint_reset(&fingerprint);
    ncref_ranges_reset(&sampling.chunks);
    ncref_ranges_reset(&sampling.windows);
    ncref_ranges_reset(&sampling.distant);
    return status;
}
