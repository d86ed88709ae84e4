/* A data set that is built in memory reads as it was built, and so does the set that it exports. */
#include "check.h"

#include "model/build.h"
#include "model/fingerprint.h"
#include "open/open.h"
#include "read/reader.h"
#include "read/state.h"
#include "settings/capture.h"
#include "write/set/set.h"

#include <unistd.h>

#define STEPS 9
#define FILL (-1.0F)

static struct ncref_error err;

#define MUST(call) REQUIRE(CHECK_OK((call), &err))

static struct ncref_var *add_var(struct ncref_dataset *dataset, const char *name, nc_type type)
{
    struct ncref_var *var = NULL;
    MUST(ncref_dataset_add_var(dataset, dataset->groups[1], name, type, 1, dataset->dims, &var,
                               &err));
    return var;
}

/* Appends an array of big-endian shorts that are packed with `scale`. Only its first chunk, of the
 * numbers 1, 2, 3 and so on, is stored. Any other reads as the number 50. */
static void add_packed(struct ncref_dataset *dataset, struct ncref_var *var, uint64_t length,
                       uint64_t chunk, uint64_t skipped, float scale)
{
    struct ncref_layout_spec spec = {
        .rank = 1, .shape = &length, .chunk = &chunk, .dtype = ncref_dtype_of(NC_SHORT, true)};
    struct ncref_layout *layout = NULL;
    MUST(ncref_layout_new(&spec, &layout, &err));
    struct ncref_attrs attrs = {0};
    MUST(ncref_attrs_put(&attrs, "scale_factor", NC_FLOAT, 1, &scale, &err));
    union ncref_value absent = {0};
    memcpy(&absent, &(short){50}, sizeof(short));
    struct ncref_placement placement = {
        .skipped = skipped, .packed_attrs = &attrs, .absent = &absent};
    struct ncref_chunk_index *index = NULL;
    MUST(ncref_var_add_array(dataset, var, layout, &placement, &index, &err));
    ncref_attrs_reset(&attrs);

    static const uint8_t numbers[] = {0, 1, 0, 2, 0, 3, 0, 4};
    struct ncref_ref ref = {.kind = NCREF_REF_INLINE, .bytes = numbers, .length = 2 * chunk};
    MUST(ncref_index_put(index, 0, &ref, &err));
    CHECK_INT(ncref_index_put(index, length, &ref, &err), NCREF_EBROKEN);
}

static const float unpacked[STEPS] = {0.5F, 1, 25, 25, FILL, FILL, 20, 30, 40};
static const char *const words[STEPS] = {"a", "", "caf\xC3\xA9", "d", "e", "f", "g", "h", "i"};

static struct ncref_dataset *build(const struct ncref_settings *settings)
{
    struct ncref_dataset *dataset = NULL;
    struct ncref_group *group = NULL;
    struct ncref_dim *time = NULL;
    MUST(ncref_dataset_new(&dataset, &err));
    MUST(ncref_dataset_set_source(dataset, "/set.json", "a test", settings, &err));
    MUST(ncref_dataset_add_group(dataset, dataset->groups[0], "g", &group, &err));
    MUST(ncref_dataset_add_dim(dataset, dataset->groups[0], "time", STEPS, true, &time, &err));

    struct ncref_var *var = add_var(dataset, "unpacked", NC_FLOAT);
    MUST(ncref_attrs_put(&var->attrs, "_FillValue", NC_FLOAT, 1, &(float){FILL}, &err));
    add_packed(dataset, var, 4, 2, 0, 0.5F);
    MUST(ncref_var_add_gap(var, &(uint64_t){2}, 2, &err));
    add_packed(dataset, var, 4, 4, 1, 10);
    MUST(ncref_var_put_values(dataset, add_var(dataset, "words", NC_STRING), words, &err));

    MUST(ncref_dataset_put_fingerprint(dataset, "/a.nc", "earlier", &err));
    MUST(ncref_dataset_put_fingerprint(dataset, "/a.nc", "later", &err));
    MUST(ncref_dataset_keep_record(dataset, ncref_json_new_string("steps"), &dataset->join.steps,
                                   &err));
    ncref_dataset_seal(dataset);
    return dataset;
}

static void check_dataset(const struct ncref_dataset *dataset)
{
    REQUIRE(CHECK_UINT(dataset->var_count, 2) && CHECK_UINT(dataset->group_count, 2));
    CHECK_UINT(dataset->index_count, 3);
    CHECK_UINT(dataset->groups[0]->attrs.count, 0);
    CHECK_UINT(dataset->fingerprints.count, 1);
    CHECK_STR(ncref_map_get(&dataset->fingerprints, "/a.nc"), "later");
    CHECK_STR(ncref_json_text(dataset->join.steps), "steps");

    struct ncref_reader *reader = NULL;
    struct ncref_slab all = {.start = &(size_t){0}, .count = &(size_t){STEPS}};
    float numbers[STEPS];
    char *texts[STEPS];
    MUST(ncref_reader_new(dataset, &reader, &err));
    MUST(ncref_read(reader, dataset->vars[0], &all, NC_FLOAT, numbers, &err));
    MUST(ncref_read(reader, dataset->vars[1], &all, NC_STRING, texts, &err));
    /* A join keeps thousands of readers that have made only such reads. */
    for (size_t i = 0; i < dataset->var_count; i++)
        CHECK(ncref_cache_peek(&reader->cache, dataset->vars[i])->stream == NULL);
    ncref_reader_free(reader);
    CHECK_BYTES(numbers, unpacked, sizeof unpacked);
    for (size_t i = 0; i < STEPS; i++) {
        CHECK_STR(texts[i], words[i]);
        free(texts[i]);
    }
}

/* Returns the set's text. */
static char *write_set(const struct ncref_dataset *dataset, const char *path)
{
    MUST(ncref_set_write(dataset, path, &(struct ncref_set_options){0}, &err));
    FILE *file = fopen(path, "re");
    char *text = NULL;
    REQUIRE(file && getdelim(&text, &(size_t){0}, '\0', file) > 0 && fclose(file) == 0);
    return text;
}

int main(void)
{
    const struct ncref_settings *settings = NULL;
    MUST(ncref_settings_capture(&settings, &err));
    struct ncref_dataset *built = build(settings);
    check_dataset(built);

    char folder[] = "/tmp/tst_build.XXXXXX";
    char path[sizeof folder + sizeof "/set.json"];
    REQUIRE(mkdtemp(folder) != NULL);
    snprintf(path, sizeof path, "%s/set.json", folder);
    struct ncref_dataset *parsed = NULL;
    char *first = write_set(built, path);
    MUST(ncref_open(path, &(struct ncref_open_options){.settings = settings}, &parsed, &err));
    check_dataset(parsed);
    CHECK(strstr(first, "g/gone") == NULL); /* what a scan left out is no part of a set */
    char *second = write_set(parsed, path);
    CHECK_STR(second, first);

    CHECK(unlink(path) == 0 && rmdir(folder) == 0);
    free(first);
    free(second);
    ncref_dataset_free(parsed);
    ncref_dataset_free(built);
    return check_summary();
}
