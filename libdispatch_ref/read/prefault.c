#include "read/prefault.h"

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
#define HUGE_PAGES_CREDIT_US 3000

static char *next_multiple(char *address, size_t unit)
{
    return address + (unit - (uintptr_t)address % unit) % unit;
}

/* Claims the next slice, after charging the time that the last one took. */
static size_t take_slice(struct ncref_prefault *prefault, uint64_t spent_us, char **slice)
{
    ncref_engine_lock();
    *slice = prefault->next;
    size_t left = (size_t)(prefault->end - *slice);
    size_t size = ncref_min(left, (size_t)(next_multiple(*slice + 1, SLICE_BYTES) - *slice));
    prefault->next += size;
    bool gives_up = prefault->huge_credit_us > 0 && spent_us >= prefault->huge_credit_us;
    if (prefault->huge_credit_us > 0)
        prefault->huge_credit_us =
            gives_up ? 0
                     : ncref_min(prefault->huge_credit_us - spent_us + SMALL_PAGES_SLICE_US,
                                 4 * HUGE_PAGES_CREDIT_US);
    ncref_engine_unlock();
    if (gives_up)
        madvise(*slice, left, MADV_NOHUGEPAGE);
    return size;
}

static void run(struct ncref_job *job)
{
    struct ncref_prefault_job *own = NCREF_CONTAINER_OF(job, struct ncref_prefault_job, job);
    struct ncref_prefault *prefault = own->prefault;
    char *slice;
    size_t size = take_slice(prefault, own->spent_us, &slice);
    uint64_t began_us = ncref_now_us();
    if (size > 0 && prefault->call->status == NC_NOERR &&
        madvise(slice, size, MADV_POPULATE_WRITE) == 0) {
        own->spent_us = ncref_now_us() - began_us;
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
    prefault->next = next_multiple(start, page);
    prefault->end = next_multiple(start + bytes + 1, page) - page;
    bool tries_huge =
        bytes >= LEAST_HUGE_BUFFER_BYTES &&
        madvise(prefault->next, page, MADV_POPULATE_WRITE) == 0 &&
        madvise(prefault->next, (size_t)(prefault->end - prefault->next), MADV_HUGEPAGE) == 0;
    prefault->huge_credit_us = tries_huge ? HUGE_PAGES_CREDIT_US : 0;
    size_t count = ncref_min(ncref_setting(NCREF_SETTING_THREADS), NCREF_COUNT_OF(prefault->jobs));
    for (size_t i = 0; i < count; i++) {
        prefault->jobs[i] = (struct ncref_prefault_job){.job.run = run, .prefault = prefault};
        call->pending++;
        ncref_pool_submit(&prefault->jobs[i].job, NCREF_DEMAND);
    }
}
