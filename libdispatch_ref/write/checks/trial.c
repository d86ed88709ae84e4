/* A bucket cannot swap two stores, so an old one is deleted before the new one is written. A trial
 * reads some of the source's chunks before that, so that the read engine's checks fail early. */
#include "write/checks/checks.h"

#include "base/parallel.h"

#include <stdlib.h>

/* Up to here, reading everything twice costs little beside the round trips of the deletion. */
#define SMALL_COPY_CHUNKS 256
#define SMALL_COPY_BYTES (32 * NCREF_MIB)

int ncref_trial_add(struct ncref_trial *trial, struct ncref_trial_chunk chunk,
                    struct ncref_error *err)
{
    if (!NCREF_RESERVE(trial->chunks, trial->capacity, trial->count + 1))
        return NCREF_FAIL_MEMORY(err);
    trial->chunks[trial->count++] = chunk;
    return NC_NOERR;
}

/* Adds the chunks of a segment that are copied, up to `most` of them. */
static int add_chunks(struct ncref_trial *trial, const struct ncref_copy_array *array,
                      const struct ncref_segment *segment, size_t most, struct ncref_error *err)
{
    struct ncref_region box;
    if (!segment->layout || !ncref_copy_segment_part(array, segment, &box))
        return NC_NOERR;
    box = ncref_chunks_touched(segment, box);
    uint64_t at[NCREF_MAX_RANK] = {0};
    for (bool more = ncref_region_start(&box, at); more && most-- > 0;
         more = ncref_region_next(&box, NULL, at)) {
        uint64_t number = ncref_grid_number(segment->layout->rank, segment->layout->grid, at);
        NCREF_TRY(ncref_trial_add(trial, (struct ncref_trial_chunk){array, segment, number}, err));
    }
    return NC_NOERR;
}

static int choose_chunks(struct ncref_trial *trial, const struct ncref_copy_plan *plan,
                         struct ncref_error *err)
{
    size_t given = trial->count;
    size_t most = given + SMALL_COPY_CHUNKS;
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct ncref_copy_array *array = &plan->arrays[i];
        for (size_t j = 0; j < array->segment_count && trial->count <= most; j++)
            NCREF_TRY(add_chunks(trial, array, &array->segments[j], SMALL_COPY_CHUNKS + 1, err));
    }
    if (plan->bytes <= SMALL_COPY_BYTES && trial->count <= most)
        return NC_NOERR;
    /* One chunk shows whether an array's codecs are those of its chunks. */
    trial->count = given;
    for (size_t i = 0; i < plan->array_count; i++)
        NCREF_TRY(add_chunks(trial, &plan->arrays[i], plan->arrays[i].main, 1, err));
    return NC_NOERR;
}

/* Reading one value has its whole chunk fetched and decoded, if there is anything to decode. */
static int read_first_value(void *context, size_t index, struct ncref_error *err)
{
    const struct ncref_trial *trial = context;
    const struct ncref_copy_array *array = trial->chunks[index].array;
    const struct ncref_segment *segment = trial->chunks[index].segment;
    struct ncref_region box = {.rank = array->slice.rank};
    ncref_chunk_start(segment->layout, trial->chunks[index].number, box.first);
    box.first[array->segment_axis] += segment->start;
    for (int axis = 0; axis < box.rank; axis++)
        box.end[axis] = box.first[axis] + 1;
    void *value = malloc(array->output->value_size);
    int status =
        value ? ncref_copy_read(&trial->reader, array, &box, value, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && array->output->is_text)
        free(*(char **)value);
    free(value);
    return status;
}

int ncref_trial_run(struct ncref_trial *trial, const struct ncref_copy_plan *plan,
                    bool is_source_local, struct ncref_error *err)
{
    trial->reader.source = plan->source;
    NCREF_TRY(choose_chunks(trial, plan, err));
    NCREF_TRY(ncref_reader_new(plan->source, &trial->reader.engine, err));
    ncref_reader_limit_cache(trial->reader.engine, NULL, 0);
    int status = ncref_parallel_for(trial->count, ncref_io_threads(!is_source_local),
                                    read_first_value, trial, err);
    ncref_reader_free(trial->reader.engine);
    return status;
}
