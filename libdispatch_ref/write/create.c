#include "write/create.h"

#include "base/json_tree.h"
#include "base/parallel.h"
#include "base/strided.h"
#include "io/location.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"
#include "write/puts/boxes.h"
#include "write/puts/paths.h"

#include <stdlib.h>
#include <unistd.h>

/* A larger array keeps the chunks that it got before its length was known. */
#define MOST_REFITTED_BYTES (4 * NCREF_MIB)

struct ncref_create {
    const struct ncref_dataset *dataset;
    char *typed;
    pid_t owner;
    struct ncref_plan_options options;
    struct ncref_output output; /* as of the last sync */
    struct ncref_destination destination;
    struct ncref_put_cache cache;
    struct ncref_put_paths paths;
    bool must_go; /* the destination is prepared, and no sync has begun to show it */
};

bool ncref_create_is_inherited(const struct ncref_create *create)
{
    return create->owner != getpid();
}

static int check(struct ncref_create *create, struct ncref_error *err)
{
    if (ncref_create_is_inherited(create))
        return NCREF_FAIL(err, NC_EPERM, "only the process that created a store can write it");
    return ncref_put_cache_check(&create->cache, err);
}

static int parse_settings(const struct ncref_settings *settings, struct ncref_plan_options *options,
                          struct ncref_error *err)
{
    const char *codec = settings->write_codec;
    const char *shards = settings->write_shards;
    struct ncref_copy_options given = {.codec = codec && *codec ? codec : NULL,
                                       .shards = shards && *shards ? shards : NULL};
    int status = ncref_plan_options_parse(&given, options, err);
    if (status != NCREF_EUSAGE)
        return status;
    ncref_error_prefix(err, "WRITE_CODEC and WRITE_SHARDS take what ncref copy does");
    return err->code = NC_EINVAL;
}

/* Fills the output, which may hold an earlier description. */
static int describe(struct ncref_create *create, bool is_final, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = create->dataset;
    struct ncref_output *output = &create->output;
    ncref_output_reset(output);
    *output = (struct ncref_output){.zarr_format = 3};
    for (size_t i = 0; i < dataset->group_count; i++) {
        struct ncref_documents documents = {0};
        int status = ncref_export_group(dataset->groups[i], output->zarr_format, &documents, err);
        struct ncref_item *superblock =
            ncref_json_member(documents.attributes, NCREF_NCZARR_SUPERBLOCK);
        if (superblock && !is_final &&
            !ncref_json_put(superblock, NCREF_UNCLOSED, ncref_json_new_bool(true)))
            status = NCREF_FAIL_MEMORY(err);
        NCREF_TRY(ncref_output_add_group(output, &documents, status, err));
    }
    for (size_t i = 0; i < dataset->var_count; i++) {
        struct ncref_put_array *array = ncref_put_paths_array(&create->paths, dataset->vars[i]);
        if (!array)
            return NCREF_FAIL_MEMORY(err);
        NCREF_TRY(ncref_put_array_describe(array, &create->options, is_final, output, err));
    }
    return ncref_output_seal(output, err);
}

static int take_first_step(void *destination, size_t step, struct ncref_error *err)
{
    return step == 0 ? ncref_destination_check_parents(destination, err)
                     : ncref_destination_lock(destination, err);
}

static int start(struct ncref_create *create, struct ncref_error *err)
{
    struct ncref_destination *destination = &create->destination;
    NCREF_TRY(parse_settings(destination->settings, &create->options, err));
    NCREF_TRY(describe(create, false, err));
    NCREF_TRY(ncref_destination_init(destination, err));
    /* As in a copy, the steps share their round trips in a bucket. */
    size_t threads = ncref_location_is_local(destination->paths[NCREF_FINAL]) ? 1 : 2;
    NCREF_TRY(ncref_parallel_for(2, threads, take_first_step, destination, err));
    NCREF_TRY(ncref_destination_prepare(destination, err));
    create->must_go = true;
    return ncref_put_cache_init(&create->cache, destination, err);
}

int ncref_create_open(const char *destination, bool clobbers, const struct ncref_settings *settings,
                      const struct ncref_dataset *dataset, const struct ncref_observer *observer,
                      struct ncref_create **create, struct ncref_error *err)
{
    struct ncref_create *made = *create = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->dataset = dataset;
    made->typed = strdup(destination);
    made->owner = getpid();
    made->paths.cache = &made->cache;
    made->destination = (struct ncref_destination){.typed = made->typed,
                                                   .output = &made->output,
                                                   .observer = observer,
                                                   .overwrites = clobbers,
                                                   .grows = true,
                                                   .settings = settings};
    int status = made->typed ? start(made, err) : NCREF_FAIL_MEMORY(err);
    if (status != NC_NOERR) {
        ncref_create_abort(made);
        *create = NULL;
    }
    return status;
}

static int find_array(struct ncref_create *create, const struct ncref_var *var,
                      struct ncref_put_array **array, struct ncref_error *err)
{
    NCREF_TRY(check(create, err));
    *array = ncref_put_paths_array(&create->paths, var);
    return *array ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_create_set_storage(struct ncref_create *create, const struct ncref_var *var,
                             const uint64_t *chunk, bool has_filters, struct ncref_error *err)
{
    struct ncref_put_array *array = NULL;
    NCREF_TRY(find_array(create, var, &array, err));
    if (array->output)
        return NC_NOERR;
    array->is_chunked = chunk != NULL;
    array->has_filters = has_filters;
    if (chunk)
        memcpy(array->chunk, chunk, (size_t)var->rank * sizeof *chunk);
    return NC_NOERR;
}

static struct ncref_region box_of(const struct ncref_var *var, const size_t *start,
                                  const size_t *count)
{
    struct ncref_region box = {.rank = var->rank};
    for (int axis = 0; axis < var->rank; axis++) {
        box.first[axis] = start[axis];
        box.end[axis] = start[axis] + count[axis];
    }
    return box;
}

int ncref_create_put(struct ncref_create *create, const struct ncref_var *var, const size_t *start,
                     const size_t *count, const void *values, struct ncref_error *err)
{
    struct ncref_put_array *array = NULL;
    NCREF_TRY(find_array(create, var, &array, err));
    struct ncref_region box = box_of(var, start, count);
    if (ncref_region_size(&box) == 0)
        return NC_NOERR;
    if (!array->output)
        NCREF_TRY(ncref_put_array_fix(array, &create->options, false, err));
    int status = ncref_put_paths_settle(&create->paths, array, err);
    if (status == NC_NOERR)
        status = ncref_box_put(&create->cache, array, &box, values, err);
    return ncref_put_cache_note(&create->cache, status, err);
}

static void free_strings(const struct ncref_var *var, char **strings, size_t count)
{
    for (size_t i = 0; var->type == NC_STRING && i < count; i++) {
        free(strings[i]);
        strings[i] = NULL;
    }
}

static int get_fill(const struct ncref_var *var, size_t count, void *values,
                    struct ncref_error *err)
{
    union ncref_value fill = ncref_var_fill(var);
    if (var->type != NC_STRING) {
        ncref_repeat(values, count, &fill, ncref_type_size(var->type));
        return NC_NOERR;
    }
    for (size_t i = 0; i < count; i++) {
        if (!(((char **)values)[i] = strdup(fill.text))) {
            free_strings(var, values, i);
            return NCREF_FAIL_MEMORY(err);
        }
    }
    return NC_NOERR;
}

int ncref_create_get(struct ncref_create *create, const struct ncref_var *var, const size_t *start,
                     const size_t *count, void *values, struct ncref_error *err)
{
    struct ncref_put_array *array = NULL;
    NCREF_TRY(find_array(create, var, &array, err));
    struct ncref_region box = box_of(var, start, count);
    if (!array->output || ncref_region_size(&box) == 0)
        return get_fill(var, ncref_region_size(&box), values, err);
    return ncref_put_cache_note(&create->cache,
                                ncref_box_get(&create->cache, array, &box, values, err), err);
}

/* A short record variable that is still all in memory gets the chunks that fit its final length. */
static int refit(struct ncref_create *create, struct ncref_put_array *array,
                 struct ncref_error *err)
{
    struct ncref_region all = ncref_put_array_extent(array);
    uint64_t bytes = ncref_volume(all.rank, all.end, array->output->value_size);
    const uint64_t *object =
        array->storage.has_shards ? array->storage.shard : array->storage.chunk;
    bool overhangs = false;
    for (int axis = 0; axis < all.rank; axis++)
        overhangs |= array->limit[axis] > all.end[axis] && object[axis] > all.end[axis];
    if (!overhangs || array->has_sent || bytes > MOST_REFITTED_BYTES)
        return NC_NOERR;
    struct ncref_block values = {0};
    NCREF_TRY(ncref_block_resize(&values, bytes, err));
    int status = ncref_box_get(&create->cache, array, &all, values.data, err);
    if (status == NC_NOERR && !array->has_sent) { /* the get may have needed the room */
        ncref_put_cache_discard(&create->cache, array);
        ncref_put_array_unfix(array);
        status = ncref_put_array_fix(array, &create->options, true, err);
        if (status == NC_NOERR)
            status = ncref_box_put(&create->cache, array, &all, values.data, err);
    }
    free_strings(array->var, (void *)values.data, ncref_region_size(&all));
    ncref_block_reset(&values);
    return status;
}

static int set_written(void *context, const uint64_t *at, struct ncref_error *err)
{
    (void)err;
    const struct ncref_output_array *array = context;
    ncref_output_set_written(array, ncref_grid_number(array->stored->rank, array->object_grid, at));
    return NC_NOERR;
}

static int show(struct ncref_create *create, bool is_final, struct ncref_error *err)
{
    struct ncref_put_paths *paths = &create->paths;
    NCREF_TRY(ncref_put_paths_settle(paths, NULL, err));
    NCREF_TRY(ncref_put_cache_flush(&create->cache, is_final, err));
    /* In a bucket, the marker's round trips pass while the last objects go up. */
    if (ncref_location_is_local(create->destination.folder.location))
        NCREF_TRY(ncref_sender_drain(&create->cache.sender, err));
    NCREF_TRY(ncref_destination_mark(&create->destination, err));
    NCREF_TRY(ncref_sender_drain(&create->cache.sender, err));
    for (size_t i = 0; i < paths->count; i++) {
        struct ncref_put_array *array = paths->arrays[i];
        struct ncref_output_array *described = create->output.arrays.entries[i].value;
        NCREF_TRY(ncref_put_array_each(array, set_written, described, err));
        array->is_shown = true;
        memcpy(array->shown, described->stored->shape, sizeof array->shown);
    }
    create->must_go = false;
    if (is_final)
        return ncref_destination_publish(&create->destination, err);
    NCREF_TRY(ncref_destination_show(&create->destination, err));
    create->cache.sender.uploads.folder = create->destination.folder; /* no longer staged */
    return NC_NOERR;
}

int ncref_create_sync(struct ncref_create *create, struct ncref_error *err)
{
    NCREF_TRY(check(create, err));
    NCREF_TRY(describe(create, false, err));
    return ncref_put_cache_note(&create->cache, show(create, false, err), err);
}

static int finish(struct ncref_create *create, struct ncref_error *err)
{
    NCREF_TRY(check(create, err));
    NCREF_TRY(ncref_put_paths_settle(&create->paths, NULL, err));
    for (size_t i = 0; i < create->paths.count; i++)
        if (create->paths.arrays[i] && create->paths.arrays[i]->output)
            NCREF_TRY(refit(create, create->paths.arrays[i], err));
    NCREF_TRY(describe(create, true, err));
    return show(create, true, err);
}

int ncref_create_close(struct ncref_create *create, struct ncref_error *err)
{
    if (ncref_create_is_inherited(create))
        return NC_NOERR;
    int status = finish(create, err);
    ncref_create_abort(create);
    return status;
}

void ncref_create_abort(struct ncref_create *create)
{
    if (!create || ncref_create_is_inherited(create))
        return;
    ncref_put_cache_reset(&create->cache);
    if (create->must_go)
        ncref_destination_abandon(&create->destination);
    ncref_destination_reset(&create->destination);
    ncref_put_paths_reset(&create->paths);
    ncref_output_reset(&create->output);
    ncref_plan_options_reset(&create->options);
    free(create->typed);
    free(create);
}
