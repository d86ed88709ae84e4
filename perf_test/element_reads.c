/* Regression test: reading one element after another must not cost a chunk each.
 *
 * netCDF-C once cut its default cache from 64 to 16 MiB, and a loop over a variable stored as one
 * 20 MB chunk went from nothing to 57 ms a read. Each walk here is judged by its counts of fetches
 * and decodes, and by its time beside that of a tiny variable in the same run. A control starves
 * the cache, to show that both judges would notice. */
#include "nc_test/unit/check.h"
#include "ncref.h"

#include <libdeflate.h>
#include <math.h>
#include <netcdf.h>
#include <time.h>
#include <unistd.h>

#define ROWS 13811
#define COLUMNS 360

/* A read that decodes its chunk costs as much as some 100,000 that do not, and a walk has one in
 * 360. */
#define WIDEST_TIME_RATIO 15
#define TRIALS 5
#define WARM_UP_ROWS 2

struct variable {
    const char *name;
    size_t rows; /* all in each chunk */
    size_t chunks;
};

static const struct variable tiny = {"tiny", 100, 1};
static const struct variable one_chunk = {"one_chunk", ROWS, 1};
static const struct variable above_default = {"above_default", 4 * ROWS, 1};
static const struct variable side_by_side = {"side_by_side", ROWS, 5};

struct walk {
    uint64_t fetches;
    uint64_t decodes;
    double seconds_per_read;
};

static float value_at(size_t row, size_t column)
{
    size_t chunk = column / COLUMNS;
    return (float)(chunk * 100000 + row % 1000 * 10 + column % 7);
}

static void write_chunk(const struct variable *variable, size_t chunk, FILE *set, FILE *data)
{
    size_t bytes = variable->rows * COLUMNS * sizeof(float);
    float *values = malloc(bytes);
    void *deflated = malloc(bytes);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    REQUIRE(values && deflated && compressor);
    for (size_t i = 0; i < variable->rows * COLUMNS; i++)
        values[i] = value_at(i / COLUMNS, chunk * COLUMNS + i % COLUMNS);
    size_t size = libdeflate_zlib_compress(compressor, values, bytes, deflated, bytes);
    fprintf(set, ",\"%s/0.%zu\":[\"chunks.bin\",%ld,%zu]", variable->name, chunk, ftell(data),
            size);
    REQUIRE(size > 0 && fwrite(deflated, 1, size, data) == size);
    libdeflate_free_compressor(compressor);
    free(deflated);
    free(values);
}

static void write_set(void)
{
    const struct variable *variables[] = {&tiny, &one_chunk, &above_default, &side_by_side};
    FILE *set = fopen("set.json", "w");
    FILE *data = fopen("chunks.bin", "wb");
    REQUIRE(set && data);
    fputs("{\".zgroup\":{\"zarr_format\":2}", set);
    for (size_t i = 0; i < sizeof variables / sizeof(void *); i++) {
        const struct variable *variable = variables[i];
        fprintf(set,
                ",\"%s/.zarray\":{\"zarr_format\":2,\"shape\":[%zu,%zu],\"chunks\":[%zu,%d],"
                "\"dtype\":\"%cf4\",\"order\":\"C\",\"compressor\":{\"id\":\"zlib\"}}",
                variable->name, variable->rows, variable->chunks * COLUMNS, variable->rows, COLUMNS,
                __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<');
        for (size_t chunk = 0; chunk < variable->chunks; chunk++)
            write_chunk(variable, chunk, set, data);
    }
    fputs("}", set);
    REQUIRE(fclose(set) == 0 && fclose(data) == 0);
}

/* The process's own processor time, so that a busy machine does not count. */
static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Returns the time of one read. */
static double read_rows(int ncid, int varid, size_t columns, size_t first_row, size_t rows)
{
    size_t wrong = 0;
    double start = cpu_seconds();
    for (size_t row = first_row; row < first_row + rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            float value = -1;
            int status = nc_get_var1_float(ncid, varid, (size_t[]){row, column}, &value);
            wrong += status != NC_NOERR || value != value_at(row, column);
        }
    }
    double seconds = cpu_seconds() - start;
    CHECK_UINT(wrong, 0);
    return seconds / (double)(rows * columns);
}

/* `cache_bytes` is null to leave the cache as it comes. */
static struct walk walk(const struct variable *variable, const size_t *cache_bytes,
                        size_t rows_per_trial)
{
    int ncid;
    int varid;
    REQUIRE(nc_open("set.json", NC_NOWRITE, &ncid) == NC_NOERR);
    REQUIRE(nc_inq_varid(ncid, variable->name, &varid) == NC_NOERR);
    if (cache_bytes)
        CHECK_INT(nc_set_var_chunk_cache(ncid, varid, *cache_bytes, 1, 0.75F), NC_NOERR);
    struct ncref_stats before;
    struct ncref_stats after;
    CHECK_INT(ncref_inq_stats(&before), NC_NOERR);

    size_t columns = variable->chunks * COLUMNS;
    read_rows(ncid, varid, columns, 0, WARM_UP_ROWS);
    struct walk result = {.seconds_per_read = INFINITY};
    for (size_t trial = 0; trial < TRIALS; trial++) {
        size_t first_row = WARM_UP_ROWS + trial * rows_per_trial;
        result.seconds_per_read = fmin(result.seconds_per_read,
                                       read_rows(ncid, varid, columns, first_row, rows_per_trial));
    }

    CHECK_INT(ncref_inq_stats(&after), NC_NOERR);
    CHECK_INT(nc_close(ncid), NC_NOERR);
    result.fetches = after.chunks_fetched - before.chunks_fetched;
    result.decodes = after.chunks_decoded - before.chunks_decoded;
    printf("%-14s %-8s %10.1f ns a read, %3ju fetches, %3ju decodes\n", variable->name,
           cache_bytes ? "starved" : "default", result.seconds_per_read * 1e9,
           (uintmax_t)result.fetches, (uintmax_t)result.decodes);
    return result;
}

static bool is_fast(struct walk result, struct walk baseline)
{
    return result.seconds_per_read < WIDEST_TIME_RATIO * baseline.seconds_per_read;
}

/* A cache that has to grow learns so by fetching a chunk a second time. */
static bool is_frugal(struct walk result, const struct variable *variable)
{
    uint64_t most = variable->chunks == 1 ? 1 : 2 * variable->chunks;
    return result.fetches >= variable->chunks && result.fetches <= most && result.decodes <= most;
}

static void check_walks(void)
{
    const size_t one_byte = 1;
    struct walk baseline = walk(&tiny, NULL, 10);

    const struct variable *variables[] = {&one_chunk, &above_default, &side_by_side};
    for (size_t i = 0; i < sizeof variables / sizeof(void *); i++) {
        struct walk result = walk(variables[i], NULL, 10);
        CHECK(is_fast(result, baseline));
        CHECK(is_frugal(result, variables[i]));
    }

    /* The chunk last read is exempt from its variable's limit. */
    struct walk exempt = walk(&one_chunk, &one_byte, 10);
    CHECK(is_fast(exempt, baseline));
    CHECK(is_frugal(exempt, &one_chunk));

    struct walk control = walk(&side_by_side, &one_byte, 1);
    CHECK(!is_fast(control, baseline));
    CHECK(!is_frugal(control, &side_by_side));
}

int main(void)
{
    /* The defaults of this build are under test, but not the share of this machine's memory. */
    CHECK_INT(ncref_set("CACHE_TOTAL", "1G"), NC_NOERR);
    char folder[] = "element_reads.XXXXXX";
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0);
    write_set();
    check_walks();
    CHECK(unlink("set.json") == 0 && unlink("chunks.bin") == 0);
    CHECK(chdir("..") == 0 && rmdir(folder) == 0);
    return check_summary();
}
