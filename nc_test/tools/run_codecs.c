/* Runs chunks through an array's codecs, for tests that compare them with other implementations.
 *
 * Each line of input is {"array": METADATA, "data": BASE64}, perhaps with "encode": true,
 * "portable": true, or "hdf5": [[ID, VALUE...], ...] for the array's filters. Each line of output
 * is the resulting bytes in base64, or '!' and a message. */
#include "base/base64.h"
#include "base/cpu.h"
#include "plugins/hdf5_filters.h"
#include "sources/zarr/array/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILTER_VALUES 16

static int add_hdf5_filter(struct ncref_pipeline *pipeline, const struct ncref_item *numbers,
                           struct ncref_error *err)
{
    unsigned values[MAX_FILTER_VALUES] = {0};
    size_t count = 0;
    for (const struct ncref_item *item = numbers->first; item && count < MAX_FILTER_VALUES;
         item = item->next) {
        uint64_t value = 0;
        ncref_json_to_uint64(item, &value);
        values[count++] = (unsigned)value;
    }
    struct ncref_item *codec = NULL;
    NCREF_TRY(ncref_hdf5_filter_codec((struct ncref_hdf5_filter){values[0], values + 1, count - 1},
                                      &codec, err));
    int status = ncref_pipeline_add(pipeline, ncref_json_member_text(codec, "id"), codec, err);
    ncref_json_free(codec);
    return status;
}

/* Works on exact and unaligned memory, so that sanitizers see any step outside it. */
static int decode_fixed(const struct ncref_layout *array, const uint8_t *bytes, size_t size,
                        struct ncref_block *result, struct ncref_error *err)
{
    size_t decoded_size = array->chunk_elements * array->dtype.size;
    NCREF_TRY(ncref_block_resize(result, decoded_size, err));
    uint8_t *memory = malloc(decoded_size + 1);
    if (!memory)
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_pipeline_decode_into(array->pipeline, bytes, size, memory + 1, err);
    if (status == NC_NOERR)
        memcpy(result->data, memory + 1, decoded_size);
    free(memory);
    return status;
}

static int run(const struct ncref_item *job, const struct ncref_layout *array, const uint8_t *bytes,
               size_t size, struct ncref_block *result, struct ncref_error *err)
{
    if (array->unreadable)
        return NCREF_FAIL(err, array->unreadable->code, "%s", array->unreadable->text);
    const struct ncref_item *filter = NULL;
    NCREF_JSON_EACH (filter, ncref_json_member(job, "hdf5"))
        NCREF_TRY(add_hdf5_filter(array->pipeline, filter, err));
    ncref_cpu_hide_features(ncref_json_is_true(ncref_json_member(job, "portable")));
    if (ncref_json_is_true(ncref_json_member(job, "encode")))
        return ncref_pipeline_encode(array->pipeline, bytes, size, result, err);
    if (array->dtype.kind == NCREF_KIND_VLEN)
        return ncref_pipeline_decode(array->pipeline, bytes, size, result, err);
    return decode_fixed(array, bytes, size, result, err);
}

static int serve(const struct ncref_item *job, struct ncref_block *result, struct ncref_error *err)
{
    struct ncref_layout *array = NULL;
    NCREF_TRY(ncref_array_parse(ncref_json_member(job, "array"), &array, err));
    const struct ncref_item *text = ncref_json_member(job, "data");
    struct ncref_buf data = {0};
    uint8_t *exact = NULL;
    if (text && ncref_base64_decode(text->text, ncref_json_text_size(text), &data))
        exact = malloc(data.size + 1);
    if (exact && data.size > 0)
        memcpy(exact + 1, data.data, data.size);
    int status = exact ? run(job, array, exact + 1, data.size, result, err)
                       : NCREF_FAIL(err, NC_EINVAL, "no data");
    free(exact);
    ncref_buf_reset(&data);
    ncref_layout_free(array);
    return status;
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        struct ncref_error err;
        struct ncref_block result = {0};
        struct ncref_buf text = {0};
        struct ncref_item *job = NULL;
        if (ncref_json_parse(line, (size_t)size, &job, &err) == NC_NOERR &&
            serve(job, &result, &err) == NC_NOERR)
            ncref_base64_encode(result.data, result.size, &text);
        else
            ncref_buf_printf(&text, "!%s", err.text);
        puts(text.data ? text.data : "");
        ncref_json_free(job);
        ncref_block_reset(&result);
        ncref_buf_reset(&text);
    }
    free(line);
    return EXIT_SUCCESS;
}
