/* Usage: scan_in_threads SET STORE FILE... [-- SET STORE FILE...]...
 * A host with a thread for each group of arguments. Through the library alone, each scans its
 * files, joins them, and writes the result as a set and as a Zarr store. The threads start each of
 * these steps together. Prints a line for each: its last note, or the message of its failure. */
#include "join/join.h"
#include "open/many.h"
#include "open/output.h"
#include "settings/capture.h"
#include "sources/scan/scan.h"
#include "write/copy.h"
#include "write/set/set.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_JOBS = 8, MOST_FILES = 16 };

struct job {
    pthread_t thread;
    const char *set, *store;
    char **files; /* absolute paths or URLs */
    size_t file_count;

    const struct ncref_settings *settings;
    char *set_path;
    struct ncref_dataset *scanned[MOST_FILES];
    struct ncref_dataset *joined;
    int status;
    struct ncref_error error, note;
};

static pthread_barrier_t next_step;

static int scan(struct job *job, struct ncref_error *err)
{
    NCREF_TRY(ncref_settings_capture(&job->settings, err));
    struct ncref_open_options options = {job->settings, .scan = &(struct ncref_scan_options){0}};
    return ncref_open_many(job->files, job->file_count, &options, NULL, job->scanned, err);
}

static void keep_note(void *job, const char *line)
{
    ncref_error_set(&((struct job *)job)->note, NC_NOERR, "%s", line);
}

/* The first two files are joined and freed, since a result must not borrow from its sources. That
 * result is then joined with the others without being written. */
static int join(struct job *job, struct ncref_error *err)
{
    struct ncref_join_source sources[MOST_FILES];
    for (size_t i = 0; i < job->file_count; i++)
        sources[i] = (struct ncref_join_source){job->files[i], job->scanned[i]};
    struct ncref_observer observer = {.note = keep_note, .context = job};
    struct ncref_join_options options = {job->settings, .observer = &observer};
    struct ncref_dataset *pair = NULL;
    NCREF_TRY(ncref_output_path(job->settings, job->set, NCREF_OUTPUT_SET, &job->set_path, err));
    NCREF_TRY(ncref_join(sources, 2, &options, job->set_path, &pair, err));
    ncref_dataset_free(job->scanned[0]);
    ncref_dataset_free(job->scanned[1]);
    job->scanned[0] = NULL;
    job->scanned[1] = sources[1].dataset = pair;
    return ncref_join(sources + 1, job->file_count - 1, &options, job->set_path, &job->joined, err);
}

static int write_set(struct job *job, struct ncref_error *err)
{
    return ncref_set_write(job->joined, job->set_path, &(struct ncref_set_options){0}, err);
}

static int write_store(struct job *job, struct ncref_error *err)
{
    struct ncref_copy_options options = {0};
    return ncref_copy(job->joined, job->store, &options, 4 * NCREF_MIB, NULL, err);
}

static void *run(void *context)
{
    static int (*const steps[])(struct job *, struct ncref_error *) = {scan, join, write_set,
                                                                       write_store};
    struct job *job = context;
    for (size_t i = 0; i < NCREF_COUNT_OF(steps); i++) {
        pthread_barrier_wait(&next_step);
        if (job->status == NC_NOERR)
            job->status = steps[i](job, &job->error);
    }
    ncref_dataset_free(job->joined);
    for (size_t i = 0; i < job->file_count; i++)
        ncref_dataset_free(job->scanned[i]);
    free(job->set_path);
    return NULL;
}

int main(int argc, char **argv)
{
    struct job jobs[MOST_JOBS];
    unsigned count = 0;
    for (int at = 1; at + 2 < argc && count < MOST_JOBS; at++) {
        struct job *job = &jobs[count++];
        *job = (struct job){.set = argv[at], .store = argv[at + 1], .files = argv + at + 2};
        for (at += 2; at < argc && strcmp(argv[at], "--") != 0; at++)
            job->file_count++;
        if (job->file_count < 2 || job->file_count > MOST_FILES)
            return EXIT_FAILURE;
    }
    if (pthread_barrier_init(&next_step, NULL, count) != 0)
        return EXIT_FAILURE;
    for (unsigned i = 0; i < count; i++)
        if (pthread_create(&jobs[i].thread, NULL, run, &jobs[i]) != 0)
            abort();
    for (unsigned i = 0; i < count; i++) {
        pthread_join(jobs[i].thread, NULL);
        puts(jobs[i].status == NC_NOERR ? jobs[i].note.text : jobs[i].error.text);
    }
    return EXIT_SUCCESS;
}
