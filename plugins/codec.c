/* Services for codecs: memory for their output, and their parameters. */
#include "plugins/codec.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_GUESS_RATIO 4
#define FIRST_GUESS_BYTES 4096
/* Room for the headers of a compressor that fails to shrink its input. */
#define FRAMING_BYTES (64 * NCREF_KIB)

int ncref_pass_reserve(struct ncref_pass *pass, uint64_t size, struct ncref_error *err)
{
    if (size > pass->expected.size)
        return NCREF_FAIL(err, NCREF_ECORRUPT,
                          "the data decodes to %" PRIu64 " bytes, where %s%" PRIu64 " are expected",
                          size, pass->expected.is_exact ? "" : "at most ", pass->expected.size);
    if (!pass->caller_memory)
        NCREF_TRY(ncref_block_resize(pass->block, size, err));
    pass->out = pass->caller_memory ? pass->caller_memory : pass->block->data;
    pass->out_size = size;
    return NC_NOERR;
}

int ncref_pass_grow(struct ncref_pass *pass, struct ncref_error *err)
{
    uint64_t limit = pass->expected.size;
    if (pass->out && pass->out_size == limit)
        return NCREF_FAIL(err, NCREF_ECORRUPT,
                          "the data decodes to more than the %" PRIu64 " bytes expected", limit);
    if (pass->expected.is_exact)
        return ncref_pass_reserve(pass, limit, err);
    uint64_t guess =
        ncref_max(2 * pass->out_size, FIRST_GUESS_RATIO * pass->in_size + FIRST_GUESS_BYTES);
    return ncref_pass_reserve(pass, ncref_min(guess, limit), err);
}

void ncref_setup_compresses(struct ncref_setup *setup)
{
    setup->flow.size += setup->flow.size / 2 + FRAMING_BYTES;
    setup->flow.is_exact = false;
    setup->flow.element_size = 1;
}

/* NCZarr writes its numbers as strings. */
static bool to_integer(const struct ncref_item *item, int64_t *value)
{
    if (ncref_json_is_bool(item)) {
        *value = ncref_json_is_true(item);
        return true;
    }
    if (!ncref_json_is_string(item))
        return ncref_json_to_int64(item, value);
    char *end = NULL;
    *value = strtoll(item->text, &end, 10);
    return end != item->text && *end == '\0';
}

int ncref_setup_integer(const struct ncref_setup *setup, const char *name, int64_t min, int64_t max,
                        int64_t *value, struct ncref_error *err)
{
    const struct ncref_item *item = ncref_json_member(setup->parameters, name);
    bool is_given = item && !ncref_json_is_null(item);
    if ((is_given && !to_integer(item, value)) || *value < min || *value > max)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "\"%s\" must be an integer from %" PRId64 " to %" PRId64, name, min, max);
    return NC_NOERR;
}

int ncref_pass_level(const struct ncref_pass *pass, const char *name, int min, int max,
                     int fallback)
{
    int64_t level = 0;
    if (!to_integer(ncref_json_member(pass->parameters, name), &level) || level < min)
        return fallback;
    return level > max ? max : (int)level;
}

int ncref_setup_number_type(const struct ncref_setup *setup, struct ncref_dtype *type,
                            struct ncref_error *err)
{
    const struct ncref_flow *flow = &setup->flow;
    *type = (struct ncref_dtype){.kind = flow->kind, .size = flow->element_size};
    bool is_number = flow->kind == NCREF_KIND_INT || flow->kind == NCREF_KIND_UINT ||
                     flow->kind == NCREF_KIND_FLOAT;
    if (!is_number || !flow->is_exact || flow->size / type->size != setup->element_count ||
        setup->dtype->big_endian)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "it takes only integers and floats");
    return NC_NOERR;
}
