/* play_reads SET OUTPUT: makes the calls that its input lists, one a line.
 *
 *   read VARIABLE START COUNT [START COUNT]...   appends the values to OUTPUT as doubles
 *   cache VARIABLE BYTES                         nc_set_var_chunk_cache
 *   reopen                                       opens the set again and leaves the last one open
 *   close                                        closes them all
 *   stats                                        prints ncref's counters as JSON
 *
 * A read that fails prints its status. */
#include "nc_test/unit/check.h"
#include "ncref.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <netcdf.h>

static int ncids[1000];
static size_t open_count;

static void open_set(const char *path)
{
    REQUIRE(open_count < sizeof ncids / sizeof *ncids);
    REQUIRE(nc_open(path, NC_NOWRITE, &ncids[open_count++]) == NC_NOERR);
}

static void close_sets(void)
{
    while (open_count > 0)
        REQUIRE(nc_close(ncids[--open_count]) == NC_NOERR);
}

static int take_variable(char **line)
{
    int varid;
    REQUIRE(nc_inq_varid(ncids[open_count - 1], strsep(line, " \n"), &varid) == NC_NOERR);
    return varid;
}

static void read_slab(char *line, FILE *output)
{
    int ncid = ncids[open_count - 1];
    int varid = take_variable(&line);
    int rank;
    REQUIRE(nc_inq_varndims(ncid, varid, &rank) == NC_NOERR);
    size_t start[NC_MAX_VAR_DIMS];
    size_t count[NC_MAX_VAR_DIMS];
    size_t total = 1;
    for (int axis = 0; axis < rank; axis++) {
        start[axis] = strtoull(line, &line, 10);
        count[axis] = strtoull(line, &line, 10);
        total *= count[axis];
    }
    double *values = malloc(total * sizeof *values);
    REQUIRE(values);
    int status = nc_get_vara_double(ncid, varid, start, count, values);
    if (status == NC_NOERR)
        REQUIRE(fwrite(values, sizeof *values, total, output) == total);
    else
        printf("{\"status\": %d}\n", status);
    free(values);
}

static void limit_cache(char *line)
{
    int varid = take_variable(&line);
    REQUIRE(nc_set_var_chunk_cache(ncids[open_count - 1], varid, strtoull(line, NULL, 10), 1, 0) ==
            NC_NOERR);
}

static void print_stats(void)
{
    int (*inq_stats)(struct ncref_stats *);
    *(void **)&inq_stats = dlsym(RTLD_DEFAULT, "ncref_inq_stats");
    struct ncref_stats stats;
    REQUIRE(inq_stats && inq_stats(&stats) == NC_NOERR);
    printf("{\"requests\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"fetched\": %" PRIu64
           ", \"ahead\": %" PRIu64 ", \"decoded\": %" PRIu64 ", \"cache\": %" PRIu64
           ", \"peak\": %" PRIu64 "}\n",
           stats.requests, stats.bytes_fetched, stats.chunks_fetched, stats.chunks_ahead,
           stats.chunks_decoded, stats.cache_bytes, stats.cache_peak_bytes);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    FILE *output = fopen(argv[2], "wb");
    REQUIRE(output);
    open_set(argv[1]);
    char text[1024];
    while (fgets(text, sizeof text, stdin)) {
        char *line = text;
        const char *verb = strsep(&line, " \n");
        if (strcmp(verb, "read") == 0)
            read_slab(line, output);
        else if (strcmp(verb, "cache") == 0)
            limit_cache(line);
        else if (strcmp(verb, "reopen") == 0)
            open_set(argv[1]);
        else if (strcmp(verb, "close") == 0)
            close_sets();
        else
            print_stats();
    }
    close_sets();
    return fclose(output) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
