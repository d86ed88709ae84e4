#include "verify/original.h"

#include "io/location.h"
#include "model/calendar.h"
#include "sources/scan/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PART_BYTES (64 * NCREF_MIB)
#define HEAD_BYTES (4 * NCREF_MIB)

static int download_parts(struct ncref_input *input, uint64_t *position, FILE *file,
                          struct ncref_error *err)
{
    struct ncref_range part = {*position, ncref_min(PART_BYTES, input->identity.size - *position)};
    struct ncref_block bytes = {0};
    *position += part.length;
    int status = ncref_input_copy(input, &(struct ncref_ranges){&part, 1, 1}, &bytes, err);
    if (status == NC_NOERR && (fwrite(bytes.data, bytes.size, 1, file) != 1 || fflush(file) != 0))
        status = NCREF_FAIL(err, NC_EIO, "cannot download %s to TMPDIR: %s",
                            ncref_location_shown(input->location).text, strerror(errno));
    ncref_block_reset(&bytes);
    return status;
}

static int open_path(const struct ncref_original *original, struct ncref_netcdf *netcdf,
                     const char *path, struct ncref_error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NCREF_FAIL(err, NCREF_EFETCH, "%s: %s", path, strerror(errno));
    int status = ncref_netcdf_open(netcdf, descriptor, original->dataset->var_count,
                                   original->set->settings->retry_seconds, err);
    (void)close(descriptor);
    return status;
}

static int open_download(struct ncref_original *original, struct ncref_netcdf *netcdf,
                         struct ncref_error *err)
{
    struct ncref_input *input = &original->input;
    const char *folder = getenv("TMPDIR");
    folder = folder != NULL && folder[0] != '\0' ? folder : "/tmp";
    char *path = ncref_format("%s/ncref-verify-XXXXXX", folder);
    int descriptor = path != NULL ? mkstemp(path) : -1;
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    int status = NC_NOERR;
    if (file == NULL)
        status = NCREF_FAIL(err, NC_EIO, "cannot make a file in %s: %s", folder, strerror(errno));
    for (uint64_t position = 0; status == NC_NOERR && position < input->identity.size;)
        status = download_parts(input, &position, file, err);
    if (status == NC_NOERR)
        status = open_path(original, netcdf, path, err);
    if (descriptor >= 0) {
        (void)unlink(path);
        (void)(file != NULL ? fclose(file) : close(descriptor));
    }
    free(path);
    return status;
}

static int by_offset(const void *a, const void *b)
{
    const struct ncref_stored_chunk *left = a;
    const struct ncref_stored_chunk *right = b;
    return (left->range.offset > right->range.offset) - (left->range.offset < right->range.offset);
}

static int index_chunks(struct ncref_original *original, struct ncref_error *err)
{
    for (size_t i = 0; i < original->dataset->var_count; i++) {
        struct ncref_var *var = original->dataset->vars[i];
        const char *path = var->segments[0].index->name;
        struct ncref_map_entry *entry = ncref_map_add(&original->vars, path, strlen(path));
        if (entry == NULL)
            return NCREF_FAIL_MEMORY(err);
        entry->value = var;
    }
    for (size_t i = 0; i < original->dataset->index_count; i++)
        NCREF_TRY(ncref_target_list_gather(&original->targets, original->dataset->indexes[i], NULL,
                                           NULL, err));
    if (original->targets.by_name.count > 0) {
        original->chunks = original->targets.by_name.entries[0].value;
        qsort(original->chunks->items, original->chunks->count, sizeof *original->chunks->items,
              by_offset);
    }
    return NC_NOERR;
}

const struct ncref_var *ncref_find_namesake(const struct ncref_dataset *dataset,
                                            const struct ncref_var *var)
{
    const struct ncref_group *group = ncref_dataset_find_group(dataset, var->group->path);
    return group != NULL ? ncref_map_get(&group->vars, var->name) : NULL;
}

bool ncref_have_same_units(const struct ncref_var *a, const struct ncref_var *b)
{
    const char *left = ncref_attrs_text(&a->attrs, "units");
    const char *right = ncref_attrs_text(&b->attrs, "units");
    return strcmp(left != NULL ? left : "", right != NULL ? right : "") == 0;
}

static bool has_other_time_units(const struct ncref_dataset *file, const struct ncref_dataset *set)
{
    for (size_t i = 0; i < file->var_count; i++) {
        const char *units = ncref_attrs_text(&file->vars[i]->attrs, "units");
        if (!ncref_units_are_time(units))
            continue;
        const struct ncref_var *shown = ncref_find_namesake(set, file->vars[i]);
        if (shown == NULL || !ncref_have_same_units(shown, file->vars[i]))
            return true;
    }
    return false;
}

int ncref_original_fetch_head(struct ncref_original *original, const struct ncref_dataset *set,
                              const struct ncref_ref *target, struct ncref_error *err)
{
    struct ncref_input *input = &original->input;
    *original = (struct ncref_original){.set = set, .targets.lists_chunks = true};
    NCREF_TRY(ncref_target_location(set, target, &original->location, err));
    uint64_t head_bytes = ncref_location_is_local(original->location) ? 0 : HEAD_BYTES;
    NCREF_TRY(ncref_input_open(input, original->location, set->settings, head_bytes, err));
    original->head = (struct ncref_request){.location = input->location,
                                            .span = NCREF_SPAN_START,
                                            .pin = &input->pin,
                                            .settings = input->settings,
                                            .body = input->head,
                                            .identity = input->identity};
    return NC_NOERR;
}

int ncref_original_scan(struct ncref_original *original, struct ncref_hdf5_helpers *helpers,
                        struct ncref_error *err)
{
    struct ncref_scan_options options = {.only_locate = true, .helpers = helpers};
    NCREF_TRY(ncref_scan_input(&original->input, &options, &original->dataset, err));
    if (original->dataset == NULL)
        return NCREF_FAIL(err, NC_ENOTNC, "it is not netCDF or HDF5");
    original->has_other_time_units = has_other_time_units(original->dataset, original->set);
    return index_chunks(original, err);
}

int ncref_original_open(struct ncref_original *original, struct ncref_netcdf *netcdf,
                        struct ncref_error *err)
{
    return ncref_location_is_local(original->location)
               ? open_path(original, netcdf, original->location, err)
               : open_download(original, netcdf, err);
}

void ncref_original_reset(struct ncref_original *original)
{
    ncref_map_reset(&original->vars, NULL);
    ncref_target_list_reset(&original->targets);
    ncref_dataset_free(original->dataset);
    ncref_input_reset(&original->input);
    free(original->location);
    *original = (struct ncref_original){0};
}

static const struct ncref_stored_chunk *chunk_at(const struct ncref_target_chunks *chunks,
                                                 uint64_t offset)
{
    size_t low = 0;
    for (size_t high = chunks != NULL ? chunks->count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (chunks->items[middle].range.offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &chunks->items[low - 1] : NULL;
}

/* Narrows a box to `length` of its elements from `first` on, if those form a box too. */
static bool narrow(struct ncref_var_box *box, uint64_t first, uint64_t length)
{
    for (int axis = box->var->rank - 1; axis >= 0; axis--) {
        uint64_t size = box->chunk[axis];
        uint64_t at = first % size;
        bool is_whole = at == 0 && length % size == 0;
        if (!is_whole && at + length > size)
            return false;
        box->start[axis] += at;
        box->chunk[axis] = is_whole ? size : length;
        first /= size;
        length = is_whole ? length / size : 1;
    }
    return length == 1;
}

bool ncref_original_find(const struct ncref_original *original, struct ncref_range range,
                         struct ncref_var_box *box)
{
    const struct ncref_stored_chunk *chunk = chunk_at(original->chunks, range.offset);
    if (chunk == NULL || ncref_range_end(range) > ncref_range_end(chunk->range))
        return false;
    const struct ncref_layout *array = chunk->index->layout;
    box->var = ncref_map_get(&original->vars, chunk->index->name);
    if (box->var == NULL || box->var->rank != array->rank)
        return false;
    ncref_chunk_start(array, chunk->number, box->start);
    memcpy(box->chunk, array->chunk, sizeof box->chunk);
    size_t size = array->dtype.size;
    uint64_t skipped = range.offset - chunk->range.offset;
    if (range.length != chunk->range.length &&
        (ncref_pipeline_length(array->pipeline) > 0 || skipped % size != 0 ||
         range.length % size != 0 || !narrow(box, skipped / size, range.length / size)))
        return false;
    for (int axis = 0; axis < array->rank; axis++)
        box->count[axis] = ncref_min(
            box->chunk[axis], array->shape[axis] - ncref_min(box->start[axis], array->shape[axis]));
    return true;
}
