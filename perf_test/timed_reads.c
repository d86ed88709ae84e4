/* timed_reads PLAN all|last CALLS FILE...: an ordinary netCDF program that opens the files, makes
 * the first CALLS reads of a plan on each in turn, and closes them.
 * benchmark/plan.py describes the plan and what is printed. */
#include <netcdf.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#include "nc_test/programs/must.h"

enum { MAX_RANK = 4, MAX_LINE = 1024 };

struct loop {
    char variable[32];
    bool as_double;
    bool is_strided;
    size_t repeats;
    size_t rank;
    size_t elements;
    size_t start[MAX_RANK];
    size_t count[MAX_RANK];
    ptrdiff_t stride[MAX_RANK];
    ptrdiff_t step[MAX_RANK];
};

struct reading {
    void *values;
    size_t last_size; /* of the values that the latest call gave */
    bool checks_all;
    unsigned long checksum;
    double checking_seconds;
    double first_call_end;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void parse_loop(char *line, struct loop *loop)
{
    int used = 0;
    MUST(sscanf(line, "%31s%n", loop->variable, &used) == 1 ? NC_NOERR : NC_EINVAL);
    line += used;
    loop->as_double = strtol(line, &line, 10);
    loop->repeats = strtoul(line, &line, 10);
    loop->rank = strtoul(line, &line, 10);
    MUST(loop->rank > MAX_RANK ? NC_EMAXDIMS : NC_NOERR);
    loop->elements = 1;
    for (size_t dim = 0; dim < loop->rank; dim++) {
        loop->start[dim] = strtoul(line, &line, 10);
        loop->count[dim] = strtoul(line, &line, 10);
        loop->stride[dim] = strtol(line, &line, 10);
        loop->step[dim] = strtol(line, &line, 10);
        loop->elements *= loop->count[dim];
        loop->is_strided |= loop->stride[dim] != 1;
    }
}

static struct loop *load_plan(const char *path, size_t *loop_count)
{
    char line[MAX_LINE];
    FILE *file = fopen(path, "r");
    MUST(file && fgets(line, sizeof line, file) ? NC_NOERR : NC_EIO);
    *loop_count = strtoul(line, NULL, 10);
    struct loop *loops = must_allocate(*loop_count, sizeof *loops);
    for (size_t i = 0; i < *loop_count; i++) {
        MUST(fgets(line, sizeof line, file) ? NC_NOERR : NC_EIO);
        parse_loop(line, &loops[i]);
    }
    fclose(file);
    return loops;
}

static int read_once(int ncid, int varid, const struct loop *loop, void *values)
{
    if (loop->is_strided && loop->as_double)
        return nc_get_vars_double(ncid, varid, loop->start, loop->count, loop->stride, values);
    if (loop->is_strided)
        return nc_get_vars(ncid, varid, loop->start, loop->count, loop->stride, values);
    if (loop->as_double)
        return nc_get_vara_double(ncid, varid, loop->start, loop->count, values);
    return nc_get_vara(ncid, varid, loop->start, loop->count, values);
}

static void add_to_checksum(struct reading *reading)
{
    double began = now();
    reading->checksum = crc32_z(reading->checksum, reading->values, reading->last_size);
    reading->checking_seconds += now() - began;
}

static void run_loop(int ncid, struct loop loop, size_t calls, struct reading *reading)
{
    int varid;
    nc_type type;
    size_t size;
    MUST(nc_inq_varid(ncid, loop.variable, &varid));
    MUST(nc_inq_vartype(ncid, varid, &type));
    MUST(nc_inq_type(ncid, loop.as_double ? NC_DOUBLE : type, NULL, &size));
    reading->last_size = loop.elements * size;
    for (; calls > 0; calls--) {
        MUST(read_once(ncid, varid, &loop, reading->values));
        if (reading->first_call_end == 0)
            reading->first_call_end = now();
        if (reading->checks_all)
            add_to_checksum(reading);
        for (size_t dim = 0; dim < loop.rank; dim++)
            loop.start[dim] += (size_t)loop.step[dim];
    }
}

static void run_plan(int ncid, const struct loop *loops, size_t loop_count, size_t calls_left,
                     struct reading *reading)
{
    for (size_t i = 0; i < loop_count && calls_left > 0; i++) {
        size_t calls = loops[i].repeats < calls_left ? loops[i].repeats : calls_left;
        run_loop(ncid, loops[i], calls, reading);
        calls_left -= calls;
    }
}

int main(int argc, char **argv)
{
    MUST(argc < 5 ? NC_EINVAL : NC_NOERR);
    size_t loop_count, most_elements = 0, file_count = (size_t)argc - 4;
    struct loop *loops = load_plan(argv[1], &loop_count);
    for (size_t i = 0; i < loop_count; i++)
        most_elements = loops[i].elements > most_elements ? loops[i].elements : most_elements;
    /* A large block comes untouched from the kernel, so its page faults are timed. */
    struct reading reading = {.values = must_allocate(most_elements, sizeof(double)),
                              .checks_all = strcmp(argv[2], "all") == 0};
    int *ncids = must_allocate(file_count, sizeof *ncids);

    double began = now();
    for (size_t i = 0; i < file_count; i++)
        MUST(nc_open(argv[4 + i], NC_NOWRITE, &ncids[i]));
    for (size_t i = 0; i < file_count; i++)
        run_plan(ncids[i], loops, loop_count, strtoul(argv[3], NULL, 10), &reading);
    for (size_t i = 0; i < file_count; i++)
        MUST(nc_close(ncids[i]));
    double rest = now() - reading.first_call_end - reading.checking_seconds;

    if (!reading.checks_all)
        add_to_checksum(&reading);
    printf("%.9f %.9f %lu\n", reading.first_call_end - began, rest, reading.checksum);
    free(ncids);
    free(reading.values);
    free(loops);
    return EXIT_SUCCESS;
}
