#include "verify/target_file.h"

#include "io/local/descriptor.h"
#include "io/location.h"
#include "open/probe.h"
#include "sources/scan/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PART_BYTES (64 * NCREF_MIB)
#define HEAD_BYTES (4 * NCREF_MIB)

static int by_offset(const void *a, const void *b)
{
    const struct ncref_stored_chunk *left = a;
    const struct ncref_stored_chunk *right = b;
    return NCREF_ORDER(left->range.offset, right->range.offset);
}

static int scan(struct ncref_target_file *file, struct ncref_hdf5_helpers *helpers,
                struct ncref_error *err)
{
    struct ncref_scan_options options = {.only_locate = true, .helpers = helpers};
    NCREF_TRY(ncref_probe_scan(&file->input, &options, &file->dataset, err));
    const struct ncref_dataset *dataset = file->dataset;
    if (dataset == NULL)
        return NC_NOERR;
    file->references.lists_chunks = true;
    for (size_t i = 0; i < dataset->index_count; i++)
        NCREF_TRY(
            ncref_target_list_gather(&file->references, dataset->indexes[i], NULL, NULL, err));
    if (file->references.by_name.count > 0) {
        file->chunks = file->references.by_name.entries[0].value;
        qsort(file->chunks->items, file->chunks->count, sizeof *file->chunks->items, by_offset);
    }
    return ncref_array_vars_init(&file->array_vars, dataset, err);
}

int ncref_target_file_scan(struct ncref_target_file *file,
                           const struct ncref_verification *verification,
                           struct ncref_checked_target *target, struct ncref_hdf5_helpers *helpers,
                           struct ncref_error *err)
{
    const struct ncref_dataset *set = verification->dataset;
    struct ncref_input *input = &file->input;
    file->is_only = verification->references.by_name.count == 1;
    int status = ncref_target_location(set, &target->chunks->ref, &file->location, err);
    if (status == NC_NOERR)
        status = ncref_input_open(input, file->location, set->settings,
                                  ncref_location_is_local(file->location) ? 0 : HEAD_BYTES, err);
    struct ncref_request head = {.location = input->location,
                                 .span = NCREF_SPAN_START,
                                 .pin = &input->pin,
                                 .settings = input->settings,
                                 .body = input->head,
                                 .identity = input->identity};
    NCREF_TRY(ncref_check_target(verification, target, status == NC_NOERR ? &head : NULL, err));
    if (target->state == NCREF_TARGET_OK)
        file->failure.code = scan(file, helpers, &file->failure);
    return NC_NOERR;
}

static int open_path(const struct ncref_target_file *file, const char *path,
                     struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NCREF_FAIL(err, NCREF_EFETCH, "%s: %s", path, strerror(errno));
    int status = ncref_netcdf_open(netcdf, descriptor, file->dataset->var_count,
                                   file->input.settings->retry_seconds, err);
    (void)close(descriptor);
    return status;
}

static int download(struct ncref_input *input, int descriptor, struct ncref_error *err)
{
    struct ncref_block bytes = {0};
    int status = NC_NOERR;
    for (uint64_t at = 0; status == NC_NOERR && at < input->identity.size; at += PART_BYTES) {
        struct ncref_range part = {at, ncref_min(PART_BYTES, input->identity.size - at)};
        status = ncref_input_copy(input, &(struct ncref_ranges){&part, 1, 1}, &bytes, err);
        if (status == NC_NOERR && !ncref_write_at(descriptor, bytes.data, bytes.size, at))
            status = NCREF_FAIL(err, NC_EIO, "cannot download %s to TMPDIR: %s",
                                ncref_location_shown(input->location).text, strerror(errno));
    }
    ncref_block_reset(&bytes);
    return status;
}

static int open_download(struct ncref_target_file *file, const char *folder,
                         struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    char path[PATH_MAX + 1]; /* so that one which is cut short is too long to use */
    (void)snprintf(path, sizeof path, "%s/ncref-verify-XXXXXX", folder);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return NCREF_FAIL(err, NC_EIO, "cannot make a file in %s: %s", folder, strerror(errno));
    int status = download(&file->input, descriptor, err);
    if (status == NC_NOERR)
        status = open_path(file, path, netcdf, err);
    (void)unlink(path);
    (void)close(descriptor);
    return status;
}

int ncref_target_file_open(struct ncref_target_file *file, struct ncref_verification *verification,
                           struct ncref_netcdf *netcdf, struct ncref_error *err)
{
    *err = file->failure;
    int status = err->code;
    if (status == NC_NOERR && file->dataset != NULL)
        status = ncref_location_is_local(file->location)
                     ? open_path(file, file->location, netcdf, err)
                     : open_download(file, verification->options->download_folder, netcdf, err);
    /* These lie with the machine, and are no problem of the target. */
    if (status == NC_ENOMEM || status == NCREF_ECHANNEL)
        return status;
    if (status != NC_NOERR)
        ncref_report(verification, NCREF_PROBLEM, "%s", err->text);
    return NC_NOERR;
}

void ncref_target_file_reset(struct ncref_target_file *file)
{
    ncref_array_vars_reset(&file->array_vars);
    ncref_target_list_reset(&file->references);
    ncref_dataset_free(file->dataset);
    ncref_input_reset(&file->input);
    free(file->location);
    *file = (struct ncref_target_file){0};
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

bool ncref_target_file_find(const struct ncref_target_file *file, struct ncref_range range,
                            struct ncref_var_box *box)
{
    const struct ncref_stored_chunk *chunk = chunk_at(file->chunks, range.offset);
    if (chunk == NULL || ncref_range_end(range) > ncref_range_end(chunk->range))
        return false;
    const struct ncref_layout *array = chunk->index->layout;
    struct ncref_var_chunk *whole = ncref_map_get(&file->array_vars, chunk->index->name);
    if (whole == NULL || whole->var->rank != array->rank)
        return false;
    whole->stored = chunk;
    ncref_var_chunk_box(whole, box);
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
