#include "write/puts/object.h"

#include "base/strided.h"
#include "model/elements.h"
#include "model/values.h"

#include <stdlib.h>

/* About what malloc adds to each string. */
#define STRING_OVERHEAD_BYTES 24

static const struct ncref_output_array *output_of(const struct ncref_put_chunk *chunk)
{
    return chunk->object->array->output;
}

static char **strings_of(const struct ncref_put_chunk *chunk)
{
    return (void *)chunk->values.data;
}

struct ncref_put_object *ncref_put_object_new(struct ncref_put_array *array, const uint64_t *at)
{
    const struct ncref_sharding *sharding = array->output->stored->sharding;
    size_t slot_count = sharding ? sharding->slot_count : 1;
    struct ncref_put_object *object = calloc(1, sizeof *object + slot_count * sizeof(void *));
    if (!object)
        return NULL;
    object->array = array;
    object->slot_count = slot_count;
    memcpy(object->at, at, (size_t)array->var->rank * sizeof *at);
    return object;
}

struct ncref_put_chunk *ncref_put_object_chunk(struct ncref_put_object *object, size_t slot)
{
    struct ncref_put_chunk **chunk = &object->chunks[slot];
    if (!*chunk && (*chunk = calloc(1, sizeof **chunk)))
        (*chunk)->object = object;
    return *chunk;
}

void ncref_put_object_free(struct ncref_put_object *object, struct ncref_spool *spool)
{
    for (size_t slot = 0; slot < object->slot_count; slot++) {
        struct ncref_put_chunk *chunk = object->chunks[slot];
        if (!chunk)
            continue;
        ncref_put_chunk_await(chunk);
        ncref_put_chunk_drop_values(chunk);
        ncref_put_chunk_drop_bytes(chunk, spool);
        free(chunk);
    }
    free(object->key);
    free(object);
}

size_t ncref_put_chunk_cost(const struct ncref_put_chunk *chunk)
{
    return chunk->values.capacity + chunk->text_bytes + chunk->bytes.capacity;
}

void ncref_put_chunk_drop_values(struct ncref_put_chunk *chunk)
{
    for (size_t i = 0; chunk->text_bytes > 0 && i < chunk->values.size / sizeof(char *); i++)
        free(strings_of(chunk)[i]);
    chunk->text_bytes = 0;
    ncref_block_reset(&chunk->values);
}

void ncref_put_chunk_drop_bytes(struct ncref_put_chunk *chunk, struct ncref_spool *spool)
{
    if (chunk->bytes.data)
        ncref_block_reset(&chunk->bytes);
    ncref_spool_release(spool, &chunk->spooled);
}

static int encode_strings(struct ncref_put_chunk *chunk, struct ncref_error *err)
{
    struct ncref_block filled = {0};
    NCREF_TRY(ncref_block_resize(&filled, chunk->values.size, err));
    char **strings = (void *)filled.data;
    for (size_t i = 0; i < filled.size / sizeof *strings; i++)
        strings[i] = strings_of(chunk)[i] ? strings_of(chunk)[i] : chunk->object->array->fill.text;
    int status = ncref_encode_elements(output_of(chunk), strings, &chunk->bytes, err);
    ncref_block_reset(&filled);
    return status;
}

static void run_packing(struct ncref_job *job)
{
    struct ncref_put_chunk *chunk = NCREF_CONTAINER_OF(job, struct ncref_put_chunk, job);
    const struct ncref_output_array *output = output_of(chunk);
    struct ncref_error err;
    int status = output->is_text
                     ? encode_strings(chunk, &err)
                     : ncref_encode_elements(output, chunk->values.data, &chunk->bytes, &err);
    ncref_uploads_note(chunk->uploads, status, &err);
    if (!chunk->keeps_values)
        ncref_put_chunk_drop_values(chunk);
    chunk->is_changed = false;
    chunk->is_packing = false;
    ncref_pool_notify();
}

/* Writing a local file is the pool's work too, and goes first since it frees memory. */
void ncref_put_chunk_pack(struct ncref_put_chunk *chunk, bool keeps_values,
                          struct ncref_uploads *uploads)
{
    chunk->is_packing = true;
    chunk->keeps_values = keeps_values;
    chunk->uploads = uploads;
    chunk->job.run = run_packing;
    ncref_pool_submit(&chunk->job, NCREF_AHEAD);
}

static bool is_packed(const void *chunk)
{
    return !((const struct ncref_put_chunk *)chunk)->is_packing;
}

void ncref_put_chunk_await(const struct ncref_put_chunk *chunk)
{
    if (chunk->is_packing)
        ncref_pool_help_until(is_packed, chunk);
}

/* False without memory. */
static bool set_string(struct ncref_put_chunk *chunk, size_t position, const char *text)
{
    char **string = &strings_of(chunk)[position];
    char *copy = strdup(text);
    if (!copy)
        return false;
    if (*string)
        chunk->text_bytes -= strlen(*string) + STRING_OVERHEAD_BYTES;
    free(*string);
    *string = copy;
    chunk->text_bytes += strlen(copy) + STRING_OVERHEAD_BYTES;
    return true;
}

static int decode_strings(struct ncref_put_chunk *chunk, const struct ncref_block *bytes,
                          struct ncref_error *err)
{
    struct ncref_layout *stored = output_of(chunk)->stored;
    struct ncref_segment segment = {
        .layout = stored, .translation = &(struct ncref_translation){.dtype = &stored->dtype}};
    struct ncref_block decoded = {0};
    int status = ncref_values_decode(chunk->object->array->var, &segment, 0, bytes->data,
                                     bytes->size, &decoded, err);
    for (size_t i = 0; status == NC_NOERR && i < stored->chunk_elements; i++)
        if (!set_string(chunk, i, ((char **)decoded.data)[i]))
            status = NCREF_FAIL_MEMORY(err);
    ncref_block_reset(&decoded);
    return status;
}

static int decode(struct ncref_put_chunk *chunk, const struct ncref_spool *spool,
                  struct ncref_error *err)
{
    const struct ncref_output_array *output = output_of(chunk);
    struct ncref_block read = {0};
    const struct ncref_block *bytes = chunk->bytes.data ? &chunk->bytes : &read;
    int status = bytes == &read ? ncref_spool_read(spool, chunk->spooled, &read, err) : NC_NOERR;
    if (status == NC_NOERR)
        status = output->is_text ? decode_strings(chunk, bytes, err)
                                 : ncref_pipeline_decode_into(output->stored->pipeline, bytes->data,
                                                              bytes->size, chunk->values.data, err);
    ncref_block_reset(&read);
    return status;
}

int ncref_put_chunk_unpack(struct ncref_put_chunk *chunk, bool will_be_replaced,
                           const struct ncref_spool *spool, struct ncref_error *err)
{
    const struct ncref_output_array *output = output_of(chunk);
    if (chunk->values.data)
        return NC_NOERR;
    size_t count = output->stored->chunk_elements;
    NCREF_TRY(ncref_block_resize(&chunk->values, count * output->value_size, err));
    bool has_bytes = chunk->bytes.data || chunk->spooled.length > 0;
    if (output->is_text)
        memset(chunk->values.data, 0, chunk->values.size);
    else if (!has_bytes && !will_be_replaced)
        ncref_repeat(chunk->values.data, count, &chunk->object->array->fill, output->value_size);
    int status = has_bytes && !will_be_replaced ? decode(chunk, spool, err) : NC_NOERR;
    if (status != NC_NOERR)
        ncref_put_chunk_drop_values(chunk);
    return status;
}

static void copy_numbers(const struct ncref_region *part, size_t size, void *to,
                         const struct ncref_region *to_box, const void *from,
                         const struct ncref_region *from_box)
{
    uint64_t count[NCREF_MAX_RANK];
    uint64_t to_shape[NCREF_MAX_RANK];
    uint64_t from_shape[NCREF_MAX_RANK];
    for (int axis = 0; axis < part->rank; axis++) {
        count[axis] = part->end[axis] - part->first[axis];
        to_shape[axis] = to_box->end[axis] - to_box->first[axis];
        from_shape[axis] = from_box->end[axis] - from_box->first[axis];
    }
    struct ncref_strided copy;
    ncref_strided_init_box(&copy, size, part->rank, count, to_shape, from_shape);
    ncref_strided_copy(&copy, (char *)to + ncref_region_offset(to_box, part->first) * size,
                       (const char *)from + ncref_region_offset(from_box, part->first) * size);
}

int ncref_put_chunk_write(struct ncref_put_chunk *chunk, const struct ncref_put_overlap *overlap,
                          const void *values, struct ncref_error *err)
{
    const struct ncref_output_array *output = output_of(chunk);
    if (!output->is_text) {
        copy_numbers(&overlap->part, output->value_size, chunk->values.data, &overlap->own, values,
                     overlap->box);
        return NC_NOERR;
    }
    uint64_t at[NCREF_MAX_RANK];
    for (bool has_next = ncref_region_start(&overlap->part, at); has_next;
         has_next = ncref_region_next(&overlap->part, NULL, at)) {
        const char *text = ((const char *const *)values)[ncref_region_offset(overlap->box, at)];
        if (!set_string(chunk, ncref_region_offset(&overlap->own, at), text ? text : ""))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

int ncref_put_chunk_read(const struct ncref_put_chunk *chunk,
                         const struct ncref_put_overlap *overlap, void *values,
                         struct ncref_error *err)
{
    const struct ncref_output_array *output = output_of(chunk);
    if (!output->is_text) {
        copy_numbers(&overlap->part, output->value_size, values, overlap->box, chunk->values.data,
                     &overlap->own);
        return NC_NOERR;
    }
    uint64_t at[NCREF_MAX_RANK];
    for (bool has_next = ncref_region_start(&overlap->part, at); has_next;
         has_next = ncref_region_next(&overlap->part, NULL, at)) {
        const char *text = strings_of(chunk)[ncref_region_offset(&overlap->own, at)];
        char *copy = strdup(text ? text : chunk->object->array->fill.text);
        if (!copy)
            return NCREF_FAIL_MEMORY(err);
        ((char **)values)[ncref_region_offset(overlap->box, at)] = copy;
    }
    return NC_NOERR;
}
