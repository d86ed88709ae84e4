/* Zarr v3's "bytes" codec after a codec that changes values. Straight after the array, it needs no
 * stage: there it is the byte order of the data type. */
#include "plugins/registry.h"

int ncref_endian_check(const struct ncref_item *parameters, bool is_needed, struct ncref_error *err)
{
    const struct ncref_item *endian = ncref_json_member(parameters, "endian");
    const char *text = ncref_json_text(endian);
    bool is_known = text && (strcmp(text, "little") == 0 || strcmp(text, "big") == 0);
    if (is_known || (!is_needed && (!endian || ncref_json_is_null(endian))))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EBROKEN, "\"endian\" must be \"little\" or \"big\"");
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    (void)config;
    const char *endian = ncref_json_member_text(setup->parameters, "endian");
    size_t size = setup->flow.element_size;
    NCREF_TRY(ncref_endian_check(setup->parameters, size > 1 && ncref_dtype_is_number(setup->dtype),
                                 err));
    setup->is_identity = size == 1 || !endian || strcmp(endian, "big") != 0;
    if (!setup->is_identity && !ncref_dtype_is_number(setup->dtype))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "only numbers can be big-endian here");
    return NC_NOERR;
}

static int swap(struct ncref_pass *pass, struct ncref_error *err)
{
    size_t element_size = pass->element_size;
    if (pass->in_size % element_size != 0)
        return NCREF_FAIL_DAMAGED(err);
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size, err));
    ncref_swap_bytes(pass->out, pass->in, pass->in_size / element_size, element_size);
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_endian = {
    .name = "bytes",
    .configure = configure,
    .decode = swap,
    .encode = swap,
};
