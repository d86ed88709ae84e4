#include "copy/destination/trial.h"

#include "base/parallel.h"
#include "io/io.h"
#include "read/reader.h"

#include <stdlib.h>

int ncref_trial_add(struct ncref_trial *trial, struct ncref_trial_chunk chunk,
                    struct ncref_error *err)
{
    if (!NCREF_RESERVE(trial->chunks, trial->capacity, trial->count + 1))
        return NCREF_FAIL_MEMORY(err);
    trial->chunks[trial->count++] = chunk;
    return NC_NOERR;
}

struct run {
    const struct ncref_trial *trial;
    struct ncref_reader *reader;
};

static int read_one(void *context, size_t index, struct ncref_error *err)
{
    const struct run *run = context;
    const struct ncref_trial_chunk *chunk = &run->trial->chunks[index];
    const struct ncref_segment *segment = chunk->segment;
    const struct ncref_var *var = chunk->var;
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    uint64_t rest = chunk->number;
    for (int axis = var->rank - 1; axis >= 0; axis--) {
        uint64_t chunks = ncref_ceil_div(segment->shape[axis], segment->chunk[axis]);
        start[axis] =
            rest % chunks * segment->chunk[axis] + (axis == var->segment_axis ? segment->start : 0);
        count[axis] = 1;
        rest /= chunks;
    }
    union ncref_value value;
    NCREF_TRY(ncref_read(run->reader, var, &(struct ncref_slab){start, count, NULL, NULL},
                         var->type, &value, err));
    if (var->type == NC_STRING)
        free(value.text);
    return NC_NOERR;
}

int ncref_trial_run(const struct ncref_trial *trial, const struct ncref_dataset *source,
                    bool is_source_local, struct ncref_error *err)
{
    struct run run = {.trial = trial};
    NCREF_TRY(ncref_reader_new(source, &run.reader, err));
    ncref_reader_limit_cache(run.reader, NULL, 0);
    int status =
        ncref_parallel_for(trial->count, ncref_io_threads(!is_source_local), read_one, &run, err);
    ncref_reader_free(run.reader);
    return status;
}

void ncref_trial_reset(struct ncref_trial *trial)
{
    free(trial->chunks);
    *trial = (struct ncref_trial){0};
}
