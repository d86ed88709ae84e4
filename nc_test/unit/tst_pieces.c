/* A chunk that lies in scattered pieces of a file reads as if they were one run, whole or in part.
 */
#include "check.h"

#include "model/build.h"
#include "read/reader.h"
#include "settings/capture.h"

#include <unistd.h>

#define CHUNK 100000 /* large enough that the engine reads parts of it */
#define PIECES 40
#define GAP 13

static struct ncref_error err;

#define MUST(call) REQUIRE(CHECK_OK((call), &err))

static int values[2 * CHUNK];

/* Writes the pieces of a chunk in reverse. Their lengths differ, and split some of the values. */
static void write_chunk(FILE *file, const int *chunk, struct ncref_range *pieces)
{
    size_t end = CHUNK * sizeof *chunk;
    for (size_t i = PIECES; i-- > 0;) {
        size_t start = i * i * 251;
        REQUIRE(fseek(file, GAP, SEEK_CUR) == 0);
        pieces[i] = (struct ncref_range){(uint64_t)ftell(file), end - start};
        REQUIRE(fwrite((const char *)chunk + start, 1, end - start, file) == end - start);
        end = start;
    }
}

static struct ncref_dataset *build(const char *path, FILE *file)
{
    const struct ncref_settings *settings = NULL;
    struct ncref_dataset *dataset = NULL;
    struct ncref_dim *dim = NULL;
    struct ncref_var *var = NULL;
    MUST(ncref_settings_capture(&settings, &err));
    MUST(ncref_dataset_new(&dataset, &err));
    MUST(ncref_dataset_set_source(dataset, "/a.dmrpp", "a test", settings, &err));
    struct ncref_group *root = dataset->groups[0];
    MUST(ncref_dataset_add_dim(dataset, root, "x", NCREF_COUNT_OF(values), false, &dim, &err));
    MUST(ncref_dataset_add_var(dataset, root, "v", NC_INT, 1, &dim, &var, &err));

    struct ncref_layout_spec spec = {.rank = 1,
                                     .shape = &dim->length,
                                     .chunk = &(uint64_t){CHUNK},
                                     .dtype = ncref_dtype_of(NC_INT, false)};
    struct ncref_layout *layout = NULL;
    struct ncref_chunk_index *index = NULL;
    MUST(ncref_layout_new(&spec, &layout, &err));
    MUST(ncref_var_add_array(dataset, var, layout, &(struct ncref_placement){0}, &index, &err));
    for (size_t chunk = 0; chunk < 2; chunk++) {
        struct ncref_range pieces[PIECES];
        write_chunk(file, values + chunk * CHUNK, pieces);
        struct ncref_ref ref = {
            .kind = NCREF_REF_PIECES, .target = path, .pieces = pieces, .piece_count = PIECES};
        MUST(ncref_index_put(index, chunk, &ref, &err));
    }
    ncref_dataset_seal(dataset);
    return dataset;
}

static void check_slice(const struct ncref_dataset *dataset, size_t start, size_t count)
{
    static int got[NCREF_COUNT_OF(values)];
    struct ncref_reader *reader = NULL;
    struct ncref_slab slab = {.start = &start, .count = &count};
    MUST(ncref_reader_new(dataset, &reader, &err));
    MUST(ncref_read(reader, dataset->vars[0], &slab, NC_INT, got, &err));
    ncref_reader_free(reader);
    CHECK_BYTES(got, values + start, count * sizeof *got);
}

int main(void)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(values); i++)
        values[i] = (int)i * 7919;
    char path[] = "/tmp/tst_pieces.XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    REQUIRE(file != NULL);
    struct ncref_dataset *dataset = build(path, file);
    REQUIRE(fclose(file) == 0);

    check_slice(dataset, 0, NCREF_COUNT_OF(values));
    for (size_t start = 0; start < NCREF_COUNT_OF(values); start += 9973) {
        check_slice(dataset, start, 1);
        check_slice(dataset, start, (NCREF_COUNT_OF(values) - start) / 3);
    }
    ncref_dataset_free(dataset);
    CHECK_INT(unlink(path), 0);
    return check_summary();
}
