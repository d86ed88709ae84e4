#include "read/prefault.h"

#include "base/pool.h"
#include "base/thread.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it, which does no harm */
#endif

#define LEAST_BUFFER_BYTES (4 * NCREF_MIB)
#define SLICE_BYTES (2 * NCREF_MIB) /* one huge page */

/* A huge page costs a sixth of its small ones where the kernel has one at hand, and ten times as
 * much where it must compact memory or ask a hypervisor. So they are asked for, as numpy does, but
 * only while they prove the faster. From this size on, malloc gives a buffer a mapping of its own.
 */
#define LEAST_HUGE_BUFFER_BYTES (32 * NCREF_MIB)
#define SMALL_PAGES_SLICE_US 700
#define FIRST_CREDIT_US 3000
#define MOST_CREDIT_US 12000

static char *next_multiple(char *address, size_t unit)
{
    return address + (unit - (uintptr_t)address % unit) % unit;
}

static void charge_locked(struct ncref_prefault *prefault, uint64_t spent_us)
{
    uint64_t *credit_us = &prefault->huge_credit_us;
    if (spent_us >= *credit_us)
        *credit_us = 0;
    else
        *credit_us = ncref_min(*credit_us - spent_us + SMALL_PAGES_SLICE_US, MOST_CREDIT_US);
}

/* Huge pages are cheap enough to go first, which they must: a chunk decoded into a slice would give
 * it small ones. Small pages go behind any chunks that have arrived. */
static void submit(struct ncref_job *job, bool is_huge)
{
    struct ncref_jobs jobs = {0};
    ncref_jobs_push(&jobs, job);
    if (is_huge)
        ncref_pool_submit_first(&jobs);
    else
        ncref_pool_submit_all(&jobs, NCREF_DEMAND);
}

static void run(struct ncref_job *job)
{
    struct ncref_prefault_job *own = NCREF_CONTAINER_OF(job, struct ncref_prefault_job, job);
    struct ncref_prefault *prefault = own->prefault;
    ncref_engine_lock();
    charge_locked(prefault, own->spent_us);
    bool is_huge = prefault->huge_credit_us > 0;
    char *slice = prefault->next;
    size_t size = ncref_min((size_t)(prefault->end - slice),
                            (size_t)(next_multiple(slice + 1, SLICE_BYTES) - slice));
    prefault->next += size;
    ncref_engine_unlock();

    uint64_t began_us = ncref_now_us();
    if (is_huge && size == SLICE_BYTES)
        madvise(slice, size, MADV_HUGEPAGE);
    if (size > 0 && prefault->call->status == NC_NOERR &&
        madvise(slice, size, MADV_POPULATE_WRITE) == 0) {
        own->spent_us = ncref_now_us() - began_us;
        submit(job, is_huge);
        return;
    }
    ncref_engine_lock();
    ncref_read_call_count_down(prefault->call);
    ncref_engine_unlock();
}

void ncref_prefault_start(struct ncref_prefault *prefault, struct ncref_read_call *call)
{
    size_t bytes = call->buffer->elements * call->buffer->value_size;
    if (bytes < LEAST_BUFFER_BYTES)
        return;
    char *start = call->buffer->values;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    prefault->call = call;
    prefault->next = next_multiple(start, page);
    prefault->end = next_multiple(start + bytes + 1, page) - page;
    prefault->huge_credit_us = bytes >= LEAST_HUGE_BUFFER_BYTES ? FIRST_CREDIT_US : 0;
    size_t count = ncref_min(ncref_pool_threads(), NCREF_COUNT_OF(prefault->jobs));
    for (size_t i = 0; i < count; i++) {
        prefault->jobs[i] = (struct ncref_prefault_job){.job.run = run, .prefault = prefault};
        call->pending++;
        submit(&prefault->jobs[i].job, prefault->huge_credit_us > 0);
    }
}
