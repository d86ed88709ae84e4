/* Usage: join_in_threads SET FIRST SECOND THIRD ...
 * Makes a set for each four arguments at once, through the library alone. The first two files are
 * joined, and that result is joined with the third without being written. Prints a line for each
 * set: the last note that its observer got, or the message of its failure. */
#include "base/parallel.h"
#include "join/join.h"
#include "open/many.h"
#include "settings/capture.h"
#include "sources/scan/scan.h"
#include "write/set/set.h"

#include <stdio.h>

#define MOST_SETS 8

struct job {
    char **arguments;
    const struct ncref_settings *settings;
    struct ncref_dataset *files[3];
    struct ncref_dataset *pair;
    struct ncref_dataset *all;
    struct ncref_error said;
};

static void keep_note(void *job, const char *line)
{
    ncref_error_set(&((struct job *)job)->said, NC_NOERR, "%s", line);
}

static int make_set(struct job *job, struct ncref_error *err)
{
    const char *path = job->arguments[0];
    struct ncref_open_options opening = {job->settings, .scan = &(struct ncref_scan_options){0}};
    NCREF_TRY(ncref_open_many(job->arguments + 1, 3, &opening, NULL, job->files, err));

    struct ncref_observer observer = {.note = keep_note, .context = job};
    struct ncref_join_options options = {job->settings, .observer = &observer};
    struct ncref_join_source first[] = {{"first", job->files[0]}, {"second", job->files[1]}};
    NCREF_TRY(ncref_join(first, 2, &options, path, &job->pair, err));
    /* A result must not borrow from its sources. */
    for (size_t i = 0; i < 2; i++) {
        ncref_dataset_free(job->files[i]);
        job->files[i] = NULL;
    }
    struct ncref_join_source second[] = {{"pair", job->pair}, {"third", job->files[2]}};
    NCREF_TRY(ncref_join(second, 2, &options, path, &job->all, err));
    return ncref_set_write(job->all, path, &(struct ncref_set_options){0}, err);
}

static int run(void *jobs, size_t index, struct ncref_error *err)
{
    struct job *job = (struct job *)jobs + index;
    if (make_set(job, err) != NC_NOERR)
        job->said = *err;
    for (size_t i = 0; i < NCREF_COUNT_OF(job->files); i++)
        ncref_dataset_free(job->files[i]);
    ncref_dataset_free(job->pair);
    ncref_dataset_free(job->all);
    return NC_NOERR;
}

int main(int argc, char **argv)
{
    static struct job jobs[MOST_SETS];
    size_t count = ncref_min((size_t)argc / 4, MOST_SETS);
    const struct ncref_settings *settings;
    struct ncref_error err;
    if (ncref_settings_capture(&settings, &err) != NC_NOERR)
        return 1;
    for (size_t i = 0; i < count; i++)
        jobs[i] = (struct job){argv + 1 + 4 * i, .settings = settings};
    if (ncref_parallel_for(count, count, run, jobs, &err) != NC_NOERR)
        return 1;
    for (size_t i = 0; i < count; i++)
        puts(jobs[i].said.text);
    return 0;
}
