/* Usage: copy_in_threads SOURCE DESTINATION CHUNKS ...
 * Runs a copy for each three arguments at once, through the library alone. Prints a line for each:
 * the bytes that its observer was told of, and the message of its failure. */
#include "base/parallel.h"
#include "open/open.h"
#include "settings/capture.h"
#include "write/copy.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_COPIES 8

struct job {
    char **arguments;
    struct ncref_open_options opening;
    _Atomic uint64_t bytes;
    struct ncref_error error;
    int status;
};

static void count_bytes(void *job, uint64_t amount)
{
    ((struct job *)job)->bytes += amount;
}

static int run(void *jobs, size_t index, struct ncref_error *unused)
{
    (void)unused;
    struct job *job = (struct job *)jobs + index;
    struct ncref_observer observer = {.advance = count_bytes, .context = job};
    struct ncref_copy_options options = {.chunks = job->arguments[2]};
    struct ncref_dataset *source = NULL;
    job->status = ncref_open(job->arguments[0], &job->opening, &source, &job->error);
    if (job->status == NC_NOERR)
        job->status =
            ncref_copy(source, job->arguments[1], &options, 4 * NCREF_MIB, &observer, &job->error);
    ncref_dataset_free(source);
    return NC_NOERR;
}

int main(int argc, char **argv)
{
    static struct job jobs[MOST_COPIES];
    size_t count = ncref_min((size_t)argc / 3, MOST_COPIES);
    struct ncref_open_options opening = {0};
    struct ncref_error err;
    if (ncref_settings_capture(&opening.settings, &err) != NC_NOERR)
        return 1;
    for (size_t i = 0; i < count; i++) {
        jobs[i].arguments = argv + 1 + 3 * i;
        jobs[i].opening = opening;
    }
    if (ncref_parallel_for(count, count, run, jobs, &err) != NC_NOERR)
        return 1;
    for (size_t i = 0; i < count; i++)
        printf("%" PRIu64 " %s\n", (uint64_t)jobs[i].bytes,
               jobs[i].status ? jobs[i].error.text : "ok");
    return 0;
}
