#include "read/prefault.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it, which does no harm */
#endif

#define LEAST_BUFFER_BYTES (4 * NCREF_MIB)
#define SLICE_BYTES (2 * NCREF_MIB)

static void run(struct ncref_job *job)
{
    struct ncref_prefault *prefault =
        NCREF_CONTAINER_OF(job, struct ncref_prefault_job, job)->prefault;
    ncref_engine_lock();
    char *slice = prefault->next;
    size_t size = ncref_min((size_t)(prefault->end - slice), SLICE_BYTES);
    prefault->next += size;
    ncref_engine_unlock();

    if (size > 0 && prefault->call->status == NC_NOERR &&
        madvise(slice, size, MADV_POPULATE_WRITE) == 0) {
        ncref_pool_submit(job, NCREF_DEMAND); /* behind any chunks that arrived meanwhile */
        return;
    }
    ncref_engine_lock();
    ncref_read_call_count_down(prefault->call);
    ncref_engine_unlock();
}

void ncref_prefault_start(struct ncref_prefault *prefault, struct ncref_read_call *call)
{
    size_t bytes = call->destination->elements * call->destination->value_size;
    if (bytes < LEAST_BUFFER_BYTES)
        return;
    char *start = call->destination->values;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    prefault->call = call;
    prefault->next = start + (page - (uintptr_t)start % page) % page;
    prefault->end = start + bytes - (uintptr_t)(start + bytes) % page;
    size_t count = ncref_min(ncref_setting(NCREF_SETTING_THREADS), NCREF_COUNT_OF(prefault->jobs));
    for (size_t i = 0; i < count; i++) {
        prefault->jobs[i] = (struct ncref_prefault_job){.job.run = run, .prefault = prefault};
        call->pending++;
        ncref_pool_submit(&prefault->jobs[i].job, NCREF_DEMAND);
    }
}
