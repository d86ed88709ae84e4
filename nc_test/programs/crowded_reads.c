/* crowded_reads SET SEED: threads share two opens of a set and mix loops with random reads.
 *
 * Each variable is 3-D and holds its elements' positions. A read may fail, but must never be wrong.
 * Prints how many reads succeeded and how many failed. */
#include "nc_test/unit/check.h"

#include <netcdf.h>
#include <pthread.h>

#define THREADS 4
#define LOOPS 25
#define MOST_READS 20

static int ncids[2];
static atomic_int successes;
static atomic_int failures;

static size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

static void read_and_check(int ncid, int varid, const size_t *shape, const size_t *start,
                           const size_t *count)
{
    size_t total = count[0] * count[1] * count[2];
    int *values = malloc(total * sizeof *values);
    REQUIRE(values);
    bool has_failed = nc_get_vara_int(ncid, varid, start, count, values) != NC_NOERR;
    size_t wrong = 0;
    for (size_t i = 0; !has_failed && i < total; i++) {
        size_t t = start[0] + i / count[2] / count[1];
        size_t y = start[1] + i / count[2] % count[1];
        wrong += (size_t)values[i] != (t * shape[1] + y) * shape[2] + start[2] + i % count[2];
    }
    CHECK_UINT(wrong, 0);
    *(has_failed ? &failures : &successes) += 1;
    free(values);
}

static void run_loop(unsigned *seed)
{
    int ncid = ncids[below(seed, 2)];
    int variables;
    int dimids[3];
    REQUIRE(nc_inq_nvars(ncid, &variables) == NC_NOERR);
    int varid = (int)below(seed, (size_t)variables);
    REQUIRE(nc_inq_vardimid(ncid, varid, dimids) == NC_NOERR);
    size_t shape[3];
    size_t start[3];
    size_t count[3];
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(nc_inq_dimlen(ncid, dimids[axis], &shape[axis]) == NC_NOERR);
        size_t counts[] = {1, 1 + below(seed, shape[axis] / 4 + 1), shape[axis]};
        count[axis] = counts[below(seed, axis == 0 ? 2 : 3)];
        start[axis] = below(seed, shape[axis] - count[axis] + 1);
    }
    size_t axis = below(seed, 4) % 3;
    size_t step = below(seed, 5) - 1; /* wraps around to go backwards */
    for (size_t reads = below(seed, MOST_READS); reads-- > 0; start[axis] += step) {
        if (start[axis] > shape[axis] - count[axis])
            break;
        read_and_check(ncid, varid, shape, start, count);
    }
    if (below(seed, 20) == 0)
        CHECK_INT(nc_set_var_chunk_cache(ncid, varid, below(seed, 100000), 1, 0), NC_NOERR);
}

static void *run_thread(void *seed)
{
    for (int i = 0; i < LOOPS; i++)
        run_loop(seed);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    for (int i = 0; i < 2; i++)
        REQUIRE(nc_open(argv[1], NC_NOWRITE, &ncids[i]) == NC_NOERR);
    pthread_t threads[THREADS];
    unsigned seeds[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        seeds[i] = (unsigned)strtoul(argv[2], NULL, 10) * THREADS + i;
        REQUIRE(pthread_create(&threads[i], NULL, run_thread, &seeds[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++)
        CHECK_INT(nc_close(ncids[i]), NC_NOERR);
    printf("%d %d\n", successes, failures);
    return check_summary();
}
