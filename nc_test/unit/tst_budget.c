/* A reader with a budget of its own stays within it and reads nothing ahead, unlike any other. */
#include "check.h"

#include "base/stats.h"
#include "model/build.h"
#include "read/reader.h"
#include "settings/capture.h"

#include <unistd.h>

#define STEPS 64
#define POINTS 16384
#define STEP_BYTES (POINTS * sizeof(int))
#define BUDGET_BYTES (8 * STEP_BYTES)

static struct ncref_error err;
static int values[STEPS][POINTS];

#define MUST(call) REQUIRE(CHECK_OK((call), &err))

/* One variable, with a chunk for each step in the file at `path`. */
static struct ncref_dataset *build(const char *path)
{
    const struct ncref_settings *settings = NULL;
    struct ncref_dataset *dataset = NULL;
    struct ncref_dim *dims[2] = {0};
    struct ncref_var *var = NULL;
    MUST(ncref_settings_override("CACHE_TOTAL", "1G", &err));
    MUST(ncref_settings_capture(&settings, &err));
    MUST(ncref_dataset_new(&dataset, &err));
    MUST(ncref_dataset_set_source(dataset, "/set.json", "a test", settings, &err));
    MUST(ncref_dataset_add_dim(dataset, dataset->groups[0], "time", STEPS, true, &dims[0], &err));
    MUST(ncref_dataset_add_dim(dataset, dataset->groups[0], "x", POINTS, false, &dims[1], &err));
    MUST(ncref_dataset_add_var(dataset, dataset->groups[0], "v", NC_INT, 2, dims, &var, &err));

    struct ncref_layout_spec spec = {.rank = 2,
                                     .shape = var->shape,
                                     .chunk = (uint64_t[]){1, POINTS},
                                     .dtype = ncref_dtype_of(NC_INT, false)};
    struct ncref_layout *layout = NULL;
    struct ncref_chunk_index *index = NULL;
    MUST(ncref_layout_new(&spec, &layout, &err));
    MUST(ncref_var_add_array(dataset, var, layout, NULL, &index, &err));
    struct ncref_ref ref = {.kind = NCREF_REF_RANGE, .target = path, .length = STEP_BYTES};
    for (uint64_t step = 0; step < STEPS; step++, ref.offset += STEP_BYTES)
        MUST(ncref_index_put(index, step, &ref, &err));
    ncref_dataset_seal(dataset);
    return dataset;
}

/* Reads step by step and then all at once, frees the reader, and gives the process's counters. */
static struct ncref_stats read_twice(struct ncref_reader *reader, const struct ncref_var *var)
{
    static int got[STEPS][POINTS];
    for (size_t steps = 1; steps <= STEPS; steps *= STEPS) {
        memset(got, 0, sizeof got);
        for (size_t first = 0; first < STEPS; first += steps) {
            struct ncref_slab slab = {.start = (size_t[]){first, 0},
                                      .count = (size_t[]){steps, POINTS}};
            MUST(ncref_read(reader, var, &slab, NC_INT, got[first], &err));
        }
        CHECK_BYTES(got, values, sizeof values);
    }
    ncref_reader_free(reader);
    struct ncref_stats stats;
    ncref_stats_get(&stats);
    CHECK_UINT(stats.cache_bytes, 0);
    return stats;
}

int main(void)
{
    for (int i = 0; i < STEPS * POINTS; i++)
        values[i / POINTS][i % POINTS] = i;
    char path[] = "/tmp/tst_budget.XXXXXX";
    int file = mkstemp(path);
    REQUIRE(file >= 0 && write(file, values, sizeof values) == sizeof values && close(file) == 0);
    struct ncref_dataset *dataset = build(path);

    struct ncref_reader *reader = NULL;
    MUST(ncref_reader_new_with_budget(dataset, BUDGET_BYTES, &reader, &err));
    struct ncref_stats stats = read_twice(reader, dataset->vars[0]);
    CHECK(stats.cache_peak_bytes <= BUDGET_BYTES);
    CHECK(stats.chunks_evicted >= STEPS);
    CHECK_UINT(stats.chunks_ahead, 0);

    MUST(ncref_reader_new(dataset, &reader, &err));
    stats = read_twice(reader, dataset->vars[0]);
    CHECK(stats.cache_peak_bytes > BUDGET_BYTES);
    CHECK(stats.chunks_ahead > 0);

    ncref_dataset_free(dataset);
    CHECK(unlink(path) == 0);
    return check_summary();
}
