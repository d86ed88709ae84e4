/* Builds chains of codecs and runs chunks through them. */
#include "plugins/pipeline.h"

#include "plugins/registry.h"
#include "plugins/strings.h"
#include "plugins/workspace.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_STAGES 16

struct stage {
    const struct ncref_codec *codec;
    void *config;
    struct ncref_item *parameters;
    struct ncref_flow decoded;
    bool is_identity;
};

struct ncref_pipeline {
    const struct ncref_dtype *dtype;
    uint64_t element_count;
    struct ncref_flow elements;
    struct ncref_flow encoded;
    struct stage *stages; /* in the order of encoding */
    size_t length;
    size_t capacity;
    size_t working_count; /* stages that are not identities */
};

/* Where a run's result goes: one of the two. */
struct destination {
    uint8_t *memory;
    struct ncref_block *block;
};

enum direction { DECODE, ENCODE };

static int fail_too_large(uint64_t element_count, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN,
                      "a chunk of %" PRIu64 " elements is larger than the limit of %zu GiB",
                      element_count, NCREF_MAX_CHUNK_BYTES / NCREF_GIB);
}

int ncref_pipeline_new(const struct ncref_dtype *dtype, uint64_t element_count,
                       struct ncref_pipeline **pipeline, struct ncref_error *err)
{
    bool is_vlen = dtype->kind == NCREF_KIND_VLEN;
    uint64_t size = 0;
    if (!NCREF_MUL_FITS(element_count, is_vlen ? sizeof(uint32_t) : dtype->size, &size) ||
        size > (is_vlen ? NCREF_MAX_STRINGS_BYTES : INT64_MAX))
        return fail_too_large(element_count, err);
    struct ncref_flow flow = {size, true, dtype->size, dtype->kind};
    if (is_vlen)
        flow = (struct ncref_flow){NCREF_MAX_STRINGS_BYTES, false, 1, dtype->kind};
    *pipeline = malloc(sizeof **pipeline);
    if (!*pipeline)
        return NCREF_FAIL_MEMORY(err);
    **pipeline = (struct ncref_pipeline){
        .dtype = dtype, .element_count = element_count, .elements = flow, .encoded = flow};
    return NC_NOERR;
}

static void reset_stage(struct stage *stage)
{
    if (stage->config && stage->codec->release)
        stage->codec->release(stage->config);
    free(stage->config);
    ncref_json_free(stage->parameters);
}

void ncref_pipeline_free(struct ncref_pipeline *pipeline)
{
    if (!pipeline)
        return;
    for (size_t i = 0; i < pipeline->length; i++)
        reset_stage(&pipeline->stages[i]);
    free(pipeline->stages);
    free(pipeline);
}

static int configure_stage(struct ncref_pipeline *pipeline, struct stage *stage,
                           struct ncref_error *err)
{
    bool meets_strings = pipeline->length == 0 && pipeline->dtype->kind == NCREF_KIND_VLEN;
    if (stage->codec->decodes_to_strings != meets_strings)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "%s",
                          meets_strings ? "it cannot decode to objects"
                                        : "it must come first, in an array of strings");
    struct ncref_setup setup = {.parameters = stage->parameters,
                                .dtype = pipeline->dtype,
                                .element_count = pipeline->element_count,
                                .flow = pipeline->encoded,
                                .is_identity = !stage->codec->decode};
    if (stage->codec->defaults)
        memcpy(stage->config, stage->codec->defaults, stage->codec->config_size);
    if (stage->codec->configure)
        NCREF_TRY(stage->codec->configure(stage->config, &setup, err));
    else if (!setup.is_identity)
        ncref_setup_compresses(&setup);
    if (setup.flow.size > 2 * NCREF_MAX_CHUNK_BYTES) {
        if (setup.flow.is_exact)
            return NCREF_FAIL(err, NCREF_EBROKEN, "its chunks are larger than the limit");
        setup.flow.size = 2 * NCREF_MAX_CHUNK_BYTES;
    }
    stage->is_identity = setup.is_identity;
    pipeline->encoded = setup.flow;
    return NC_NOERR;
}

int ncref_pipeline_add_codec(struct ncref_pipeline *pipeline, const struct ncref_codec *codec,
                             const struct ncref_item *parameters, struct ncref_error *err)
{
    /* Only a chunk without codecs may be larger, since that is read in pieces. */
    if (pipeline->elements.size > NCREF_MAX_CHUNK_BYTES)
        return fail_too_large(pipeline->element_count, err);
    if (pipeline->length == MAX_STAGES)
        return NCREF_FAIL(err, NCREF_EBROKEN, "more than %d codecs", MAX_STAGES);
    if (!NCREF_RESERVE(pipeline->stages, pipeline->capacity, pipeline->length + 1))
        return NCREF_FAIL_MEMORY(err);
    struct stage stage = {.codec = codec,
                          .config = calloc(1, codec->config_size + 1),
                          .parameters = parameters ? ncref_json_copy(parameters) : NULL,
                          .decoded = pipeline->encoded};
    int status = stage.config && (stage.parameters || !parameters)
                     ? configure_stage(pipeline, &stage, err)
                     : NCREF_FAIL_MEMORY(err);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "codec %s", codec->name);
        reset_stage(&stage);
        return status;
    }
    pipeline->stages[pipeline->length++] = stage;
    pipeline->working_count += !stage.is_identity;
    return NC_NOERR;
}

int ncref_pipeline_add(struct ncref_pipeline *pipeline, const char *name,
                       const struct ncref_item *parameters, struct ncref_error *err)
{
    const struct ncref_codec *codec = NULL;
    NCREF_TRY(ncref_codec_find(name, &codec, err));
    return ncref_pipeline_add_codec(pipeline, codec, parameters, err);
}

int ncref_pipeline_resize(const struct ncref_pipeline *pipeline, uint64_t element_count,
                          struct ncref_pipeline **resized, struct ncref_error *err)
{
    *resized = NULL;
    NCREF_TRY(ncref_pipeline_new(pipeline->dtype, element_count, resized, err));
    for (size_t i = 0; i < pipeline->length; i++)
        NCREF_TRY(ncref_pipeline_add_codec(*resized, pipeline->stages[i].codec,
                                           pipeline->stages[i].parameters, err));
    return NC_NOERR;
}

size_t ncref_pipeline_length(const struct ncref_pipeline *pipeline)
{
    return pipeline->length;
}

const char *ncref_pipeline_name(const struct ncref_pipeline *pipeline, size_t position)
{
    return pipeline->stages[position].codec->name;
}

const struct ncref_item *ncref_pipeline_parameters(const struct ncref_pipeline *pipeline,
                                                   size_t position)
{
    return pipeline->stages[position].parameters;
}

bool ncref_pipeline_encoded_size(const struct ncref_pipeline *pipeline, uint64_t *size)
{
    *size = pipeline->encoded.size;
    return pipeline->encoded.is_exact;
}

static int check_size(const struct ncref_flow *expected, size_t size, struct ncref_error *err)
{
    if (expected->is_exact ? size == expected->size : size <= expected->size)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECORRUPT,
                      "the chunk holds %zu bytes, where %s%" PRIu64 " are expected", size,
                      expected->is_exact ? "" : "at most ", expected->size);
}

static int run_stage(const struct stage *stage, enum direction direction, struct ncref_pass *pass,
                     struct ncref_error *err)
{
    ncref_codec_run *run = direction == DECODE ? stage->codec->decode : stage->codec->encode;
    if (!run)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "ncref only reads this codec");
    pass->config = stage->config;
    pass->parameters = stage->parameters;
    pass->element_size = stage->decoded.element_size;
    pass->expected = direction == DECODE ? stage->decoded : (struct ncref_flow){.size = SIZE_MAX};
    NCREF_TRY(run(pass, err));
    return check_size(&pass->expected, pass->out_size, err);
}

/* Stages write to two scratch blocks in turn, and the last one to the destination. */
static int run_stages(const struct ncref_pipeline *pipeline, enum direction direction,
                      const uint8_t *bytes, size_t size, struct destination to,
                      struct ncref_error *err)
{
    struct ncref_block scratch[2] = {{0}};
    size_t turn = 0;
    size_t remaining = pipeline->working_count;
    bool is_in_place = false;
    int status = NC_NOERR;
    for (size_t i = 0; remaining > 0; i++) {
        const struct stage *stage =
            &pipeline->stages[direction == ENCODE ? i : pipeline->length - 1 - i];
        if (stage->is_identity)
            continue;
        struct ncref_pass pass = {.in = bytes, .in_size = size};
        if (--remaining == 0) {
            pass.caller_memory = to.memory;
            pass.block = to.block;
        } else {
            if (!scratch[turn].data)
                scratch[turn] = ncref_workspace_borrow();
            scratch[turn].size = 0;
            pass.block = &scratch[turn];
        }
        status = run_stage(stage, direction, &pass, err);
        if (status != NC_NOERR) {
            ncref_error_prefix(err, "%s", stage->codec->name);
            break;
        }
        is_in_place = !pass.forwarded;
        turn ^= is_in_place;
        bytes = is_in_place ? pass.out : pass.forwarded;
        size = pass.out_size;
    }
    if (status == NC_NOERR && to.block)
        status = ncref_block_resize(to.block, size, err);
    if (status == NC_NOERR && !is_in_place && size > 0)
        memcpy(to.block ? to.block->data : to.memory, bytes, size);
    ncref_workspace_return(&scratch[1]);
    ncref_workspace_return(&scratch[0]);
    return status;
}

static int decode(const struct ncref_pipeline *pipeline, const uint8_t *bytes, size_t size,
                  struct destination to, struct ncref_error *err)
{
    if (pipeline->encoded.is_exact || pipeline->working_count == 0)
        NCREF_TRY(check_size(&pipeline->encoded, size, err));
    return run_stages(pipeline, DECODE, bytes, size, to, err);
}

int ncref_pipeline_decode_into(const struct ncref_pipeline *pipeline, const uint8_t *bytes,
                               size_t size, void *elements, struct ncref_error *err)
{
    if (!pipeline->elements.is_exact)
        return NCREF_FAIL(err, NC_EINTERNAL, "strings have no fixed size");
    return decode(pipeline, bytes, size, (struct destination){.memory = elements}, err);
}

int ncref_pipeline_decode(const struct ncref_pipeline *pipeline, const uint8_t *bytes, size_t size,
                          struct ncref_block *elements, struct ncref_error *err)
{
    int status = decode(pipeline, bytes, size, (struct destination){.block = elements}, err);
    if (status == NC_NOERR && pipeline->dtype->kind == NCREF_KIND_VLEN)
        status = ncref_strings_check(elements->data, elements->size, pipeline->element_count, err);
    if (status != NC_NOERR)
        ncref_block_reset(elements);
    return status;
}

static bool looks_whole(const struct ncref_pipeline *pipeline, const uint8_t *bytes, size_t *size)
{
    struct ncref_pass pass = {.forwarded = bytes, .out_size = *size};
    struct ncref_flow expected = pipeline->encoded;
    struct ncref_error unused;
    for (size_t i = pipeline->length; i-- > 0;) {
        const struct stage *stage = &pipeline->stages[i];
        if (stage->is_identity)
            continue;
        if (stage->codec->measure && stage->decoded.is_exact) {
            size_t used = stage->codec->measure(pass.forwarded, pass.out_size, stage->decoded.size);
            if (used > 0 && pass.out_size == *size) /* and no checksum covers the spare bytes */
                *size = used;
            return used > 0;
        }
        if (!stage->codec->is_checksum)
            break;
        pass = (struct ncref_pass){.in = pass.forwarded, .in_size = pass.out_size};
        if (run_stage(stage, DECODE, &pass, &unused) != NC_NOERR)
            return false;
        expected = stage->decoded;
    }
    return expected.is_exact && pass.out_size == expected.size;
}

int ncref_pipeline_check(const struct ncref_pipeline *pipeline, const uint8_t *bytes, size_t *size,
                         struct ncref_error *err)
{
    if (looks_whole(pipeline, bytes, size))
        return NC_NOERR;
    struct ncref_block elements = {0};
    int status = ncref_pipeline_decode(pipeline, bytes, *size, &elements, err);
    ncref_block_reset(&elements);
    return status;
}

int ncref_pipeline_encode(const struct ncref_pipeline *pipeline, const void *elements, size_t size,
                          struct ncref_block *bytes, struct ncref_error *err)
{
    NCREF_TRY(check_size(&pipeline->elements, size, err));
    bytes->size = 0;
    int status =
        run_stages(pipeline, ENCODE, elements, size, (struct destination){.block = bytes}, err);
    if (status != NC_NOERR)
        ncref_block_reset(bytes);
    return status;
}
