#include "join/fetch.h"

#include "base/grid.h"
#include "base/thread.h"
#include "model/elements.h"
#include "model/types.h"

#include <stdlib.h>

#define MOST_THREADS 64
#define BATCH 512
#define SLAB_VALUES (256 * 1024)

struct tasks {
    ncref_task *task;
    void *context;
    atomic_size_t next;
    atomic_size_t end;    /* lowered to the number of a task that failed */
    pthread_mutex_t lock; /* for that and `err` */
    struct ncref_error *err;
};

static void *work(void *argument)
{
    struct tasks *tasks = argument;
    for (size_t number = tasks->next++; number < tasks->end; number = tasks->next++) {
        struct ncref_error err = {0};
        err.code = tasks->task(tasks->context, number, &err);
        if (err.code == NC_NOERR)
            continue;
        pthread_mutex_lock(&tasks->lock);
        if (number < tasks->end) {
            tasks->end = number;
            *tasks->err = err;
        }
        pthread_mutex_unlock(&tasks->lock);
    }
    return NULL;
}

int ncref_run_tasks(ncref_task *task, void *context, size_t count, struct ncref_error *err)
{
    struct tasks tasks = {.task = task,
                          .context = context,
                          .end = count,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .err = err};
    pthread_t threads[MOST_THREADS];
    size_t started = 0;
    while (started < MOST_THREADS && tasks.next + 1 < tasks.end && started + 1 < count &&
           ncref_thread_start(&threads[started], work, &tasks))
        started++;
    work(&tasks);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return tasks.end < count ? err->code : NC_NOERR;
}

struct ncref_holding_box ncref_holding_box_of(const struct ncref_run *run)
{
    const struct ncref_holding *holding = run->holding;
    struct ncref_holding_box box = {.holding = holding};
    for (int axis = 0; axis < holding->var->rank; axis++)
        box.count[axis] = holding->var->shape[axis];
    if (holding->axis >= 0 && !holding->adds_axis) {
        box.start[holding->axis] = run->first;
        box.count[holding->axis] = run->count;
    }
    return box;
}

size_t ncref_holding_box_size(const struct ncref_holding_box *box)
{
    return ncref_volume(box->holding->var->rank, box->count, 1);
}

int ncref_run_each_slab(const struct ncref_run *run, ncref_slab_visitor *visit, void *context,
                        struct ncref_error *err)
{
    struct ncref_holding_box box = ncref_holding_box_of(run);
    size_t total = ncref_holding_box_size(&box);
    size_t rows = run->holding->var->rank > 0 ? box.count[0] : 1;
    size_t end = box.start[0] + rows;
    size_t step = total > 0 && rows > 0 ? ncref_max(SLAB_VALUES / (total / rows), 1) : rows;
    for (; total > 0 && box.start[0] < end; box.start[0] += step) {
        box.count[0] = ncref_min(step, end - box.start[0]);
        NCREF_TRY(visit(context, &box, err));
    }
    return NC_NOERR;
}

static void *new_array(size_t count, size_t size)
{
    return count < PTRDIFF_MAX ? calloc(count + 1, size) : NULL;
}

int ncref_fetch_stored(const struct ncref_holding_box *box, void **values, struct ncref_error *err)
{
    const struct ncref_holding *holding = box->holding;
    size_t size = ncref_holding_box_size(box);
    *values = new_array(size, ncref_type_size(holding->var->type));
    if (!*values)
        return NCREF_FAIL_MEMORY(err);
    if (size == 0)
        return NC_NOERR;
    struct ncref_slab slab = {.start = box->start, .count = box->count};
    int status =
        ncref_read(holding->input->reader, holding->var, &slab, holding->var->type, *values, err);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "%s", holding->input->name);
        free(*values);
        *values = NULL;
    }
    return status;
}

/* A double would lose the last digits of a time in nanoseconds. */
static long double exactly(const struct ncref_packing *packing, const void *stored, size_t i,
                           double unpacked)
{
    if (packing->scale != 1 || packing->offset != 0)
        return unpacked;
    if (packing->type == NC_INT64)
        return (long double)((const int64_t *)stored)[i];
    return packing->type == NC_UINT64 ? (long double)((const uint64_t *)stored)[i] : unpacked;
}

static void make_physical(const struct ncref_packing *packing, struct ncref_rebase rebase,
                          const void *stored, size_t count, long double *values)
{
    double unpacked[BATCH];
    ncref_unpack(packing, stored, count, NC_DOUBLE, NC_FILL_DOUBLE, unpacked);
    for (size_t i = 0; i < count; i++) {
        long double value = exactly(packing, stored, i, unpacked[i]);
        values[i] = unpacked[i] == NC_FILL_DOUBLE
                        ? NCREF_MISSING
                        : (value * rebase.factor + rebase.shift) / rebase.divisor;
    }
}

int ncref_fetch_physical(const struct ncref_holding_box *box, struct ncref_rebase rebase,
                         long double **values, struct ncref_error *err)
{
    const struct ncref_var *var = box->holding->var;
    struct ncref_packing packing;
    void *stored;
    *values = NULL;
    NCREF_TRY(ncref_holding_packing(box->holding, &packing, err));
    NCREF_TRY(ncref_fetch_stored(box, &stored, err));
    size_t size = ncref_holding_box_size(box);
    *values = new_array(size, sizeof **values);
    for (size_t i = 0; *values && i < size; i += BATCH)
        make_physical(&packing, rebase, (char *)stored + i * ncref_type_size(var->type),
                      ncref_min(BATCH, size - i), *values + i);
    ncref_values_free(stored, var->type, size);
    return *values ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}
