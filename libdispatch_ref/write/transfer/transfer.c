/* A few worker threads each take the next block, read it, encode it and hand it on. Whenever one
 * waits it runs the pool's jobs, so reading, encoding and uploading overlap on all cores. Blocks
 * get their memory in order, so the one whose turn it is in a shard always has it. */
#include "write/transfer/block.h"

#include "base/thread.h"
#include "write/output/uploads.h"

#include <stdlib.h>

/* Enough for the indexes of the source's shards, and for chunks that neighbouring blocks share. */
#define CACHE_BYTES (8 * NCREF_MIB)

struct task {
    struct ncref_objects objects;
    struct ncref_blocking blocking;
    struct ncref_region chunks;
    _Atomic uint64_t turn; /* the block that may add to `objects` */
    atomic_size_t users;
};

struct transfer {
    const struct ncref_copy_plan *plan;
    struct ncref_copy_limits limits;
    const struct ncref_destination *destination;
    struct ncref_copy_reader reader;
    struct ncref_uploads uploads; /* also keeps the first failure of a worker */
    atomic_size_t held_bytes;
    atomic_size_t blocks_at_work;
    pthread_mutex_t lock; /* for the rest */
    size_t next_array;
    struct ncref_blocking blocking; /* of the array in hand */
    uint64_t next_task, end_task;
    struct task *task;           /* null between tasks */
    uint64_t at[NCREF_MAX_RANK]; /* where its next block starts */
    uint64_t next_turn;
    pthread_t workers[NCREF_MOST_WORKERS]; /* beside the caller's thread */
    size_t worker_count;
    bool is_done;
};

struct job {
    struct transfer *transfer;
    struct task *task;
    uint64_t turn;
    struct ncref_copy_block block;
};

static void start_array(struct transfer *transfer)
{
    size_t number = transfer->next_array++;
    const struct ncref_copy_array *array = &transfer->plan->arrays[number];
    if (number > 0 && array[-1].var)
        ncref_reader_limit_cache(transfer->reader.engine, array[-1].var, 0);
    if (array->output->stored->chunk_count == 0)
        return;
    ncref_blocking_choose(array, &transfer->limits, &transfer->blocking);
    /* A share is a run of tasks. Arrays with fewer tasks than shares go to different ones. */
    uint64_t tasks = ncref_volume(array->slice.rank, transfer->blocking.task_grid, 1);
    size_t shares = transfer->limits.share.count;
    size_t share = (transfer->limits.share.index + (tasks < shares ? number : 0)) % shares;
    transfer->next_task = tasks / shares * share + ncref_min(tasks % shares, share);
    transfer->end_task = transfer->next_task + tasks / shares + (share < tasks % shares);
}

static int start_task(struct transfer *transfer, struct ncref_error *err)
{
    const struct ncref_blocking *blocking = &transfer->blocking;
    struct task *task = transfer->task = malloc(sizeof *task);
    if (!task)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_region all = ncref_region_whole(blocking->rank, blocking->grid);
    ncref_grid_position(all.rank, blocking->task_grid, transfer->next_task++, transfer->at);
    *task = (struct task){.objects = {.array = blocking->array->output,
                                      .uploads = &transfer->uploads,
                                      .streams = blocking->streams,
                                      .writer_options = {.expected_bytes = blocking->object_bytes,
                                                         .memory_bytes = blocking->writer_bytes}},
                          .blocking = *blocking,
                          .chunks = ncref_region_part(all, blocking->task, transfer->at, NULL),
                          .users = 1};
    ncref_region_start(&task->chunks, transfer->at);
    transfer->next_turn = 0;
    transfer->held_bytes += blocking->task_cost;
    return NC_NOERR;
}

static void release_task(struct transfer *transfer, struct task *task)
{
    if (!task || --task->users > 0)
        return;
    ncref_objects_reset(&task->objects);
    transfer->held_bytes -= task->blocking.task_cost;
    free(task);
}

/* A block that does not fit even by itself is admitted alone. */
static bool has_room(const void *argument)
{
    const struct transfer *transfer = argument;
    const struct ncref_blocking *blocking = &transfer->blocking;
    return transfer->blocks_at_work == 0 ||
           (transfer->blocks_at_work < blocking->workers &&
            transfer->held_bytes + blocking->block_cost <= transfer->limits.block_bytes);
}

/* False if there is none left. */
static bool take_job_locked(struct transfer *transfer, struct job *job)
{
    struct ncref_error err;
    while (!transfer->task && !transfer->uploads.has_failed) {
        if (transfer->next_task < transfer->end_task)
            ncref_uploads_note(&transfer->uploads, start_task(transfer, &err), &err);
        else if (transfer->next_array < transfer->plan->array_count)
            start_array(transfer);
        else
            return false;
    }
    if (transfer->uploads.has_failed)
        return false;
    ncref_pool_help_until(has_room, transfer);
    transfer->held_bytes += transfer->blocking.block_cost;
    transfer->blocks_at_work++;

    struct task *task = transfer->task;
    *job = (struct job){.transfer = transfer,
                        .task = task,
                        .turn = transfer->next_turn++,
                        .block = {.array = transfer->blocking.array,
                                  .reader = &transfer->reader,
                                  .blocking = &task->blocking,
                                  .box.rank = task->chunks.rank}};
    struct ncref_region *box = &job->block.box;
    for (int axis = 0; axis < box->rank; axis++) {
        box->first[axis] = transfer->at[axis];
        box->end[axis] =
            ncref_min(transfer->at[axis] + task->blocking.block[axis], task->chunks.end[axis]);
    }
    if (ncref_region_next(&task->chunks, transfer->blocking.block, transfer->at))
        task->users++;
    else
        transfer->task = NULL;
    return true;
}

static bool has_turn_or_failed(const void *argument)
{
    const struct job *job = argument;
    return job->task->turn == job->turn || job->transfer->uploads.has_failed;
}

static bool wait_for_turn(const struct job *job)
{
    ncref_pool_help_until(has_turn_or_failed, job);
    return !job->transfer->uploads.has_failed;
}

/* A wave of a task that does not stream has whole objects. */
static size_t wave_size(const struct job *job, size_t first)
{
    const struct ncref_blocking *blocking = &job->task->blocking;
    const struct ncref_output_chunk *chunks = job->block.chunks;
    size_t end = ncref_min(first + blocking->wave_chunks, job->block.chunk_count);
    while (!blocking->streams && end < job->block.chunk_count &&
           chunks[end].object == chunks[end - 1].object)
        end--;
    return end - first;
}

static int check_not_stopped(const struct transfer *transfer, struct ncref_error *err)
{
    const atomic_int *signal = transfer->limits.share.stop_signal;
    return signal && *signal != 0 ? NCREF_FAIL(err, NC_EIO, "the copy was stopped") : NC_NOERR;
}

static int run_job(struct job *job, struct ncref_error *err)
{
    struct ncref_objects *objects = &job->task->objects;
    NCREF_TRY(ncref_copy_block_load(&job->block, err));
    for (size_t first = 0, count = 0; first < job->block.chunk_count; first += count) {
        struct ncref_output_chunk *chunks = &job->block.chunks[first];
        NCREF_TRY(check_not_stopped(job->transfer, err));
        count = wave_size(job, first);
        NCREF_TRY(ncref_copy_block_encode(&job->block, chunks, &count, err));
        if (!wait_for_turn(job))
            return NC_NOERR;
        NCREF_TRY(ncref_lock_check(job->transfer->destination->lock, err));
        NCREF_TRY(ncref_objects_add(objects, chunks, count, err));
        for (size_t i = 0; i < count; i++)
            ncref_block_reset(&chunks[i].bytes);
    }
    if (wait_for_turn(job))
        job->task->turn++;
    return NC_NOERR;
}

static void end_job(struct job *job)
{
    struct transfer *transfer = job->transfer;
    uint64_t bytes = ncref_region_size(&job->block.elements) * job->block.array->output->value_size;
    if (job->block.chunk_count > 0)
        ncref_observer_advance(transfer->destination->observer, bytes);
    else /* an earlier run wrote them all */
        ncref_observer_skip(transfer->destination->observer, bytes);
    ncref_copy_block_reset(&job->block);
    transfer->held_bytes -= job->task->blocking.block_cost;
    release_task(transfer, job->task);
    transfer->blocks_at_work--;
    ncref_pool_notify();
}

static void *run_worker(void *argument)
{
    struct transfer *transfer = argument;
    for (;;) {
        struct job job;
        pthread_mutex_lock(&transfer->lock);
        bool has_job = take_job_locked(transfer, &job);
        /* A worker that cannot start is no failure: the others do its work. */
        if (has_job && transfer->worker_count + 1 < job.task->blocking.workers)
            transfer->worker_count += ncref_thread_start(&transfer->workers[transfer->worker_count],
                                                         run_worker, transfer);
        pthread_mutex_unlock(&transfer->lock);
        if (!has_job)
            return NULL;
        struct ncref_error err;
        ncref_uploads_note(&transfer->uploads, run_job(&job, &err), &err);
        end_job(&job);
    }
}

static int run_workers(void *context, struct ncref_error *err)
{
    struct transfer *transfer = context;
    const struct ncref_observer *observer = transfer->destination->observer;
    /* This reader does not read ahead. The workers do, and know better what comes next. */
    NCREF_TRY(ncref_reader_new_with_budget(transfer->plan->source, transfer->limits.engine_bytes,
                                           &transfer->reader.engine, err));
    ncref_reader_limit_cache(transfer->reader.engine, NULL, CACHE_BYTES);
    ncref_observer_begin(observer, "copying", NULL,
                         transfer->plan->bytes / transfer->limits.share.count);
    run_worker(transfer);
    for (size_t i = 0; i < transfer->worker_count; i++)
        pthread_join(transfer->workers[i], NULL);
    release_task(transfer, transfer->task);
    int status = ncref_uploads_drain(&transfer->uploads, err);
    if (status == NC_NOERR)
        status = check_not_stopped(transfer, err);
    ncref_observer_end(observer);
    ncref_reader_free(transfer->reader.engine);
    transfer->is_done = status == NC_NOERR;
    return status;
}

int ncref_transfer_share(const struct ncref_copy_plan *plan,
                         const struct ncref_destination *destination, struct ncref_copy_share share,
                         struct ncref_error *err)
{
    struct ncref_copy_limits limits = ncref_copy_limits_for(share, destination);
    struct transfer transfer = {
        .plan = plan,
        .limits = limits,
        .destination = destination,
        .reader = {.source = plan->source,
                   .decoding_bytes = limits.engine_bytes / NCREF_MOST_WORKERS},
        .uploads = NCREF_UPLOADS_INIT(destination->folder, limits.upload_bytes),
        .lock = PTHREAD_MUTEX_INITIALIZER};
    int status = ncref_destination_fill(destination, share.index, run_workers, &transfer, err);
    if (status == NCREF_EFETCH && !transfer.is_done) /* a failed sync may have lost files */
        ncref_error_prefix(err, "the copy stopped, and the same command resumes it");
    return status;
}
