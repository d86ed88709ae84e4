#include "plugins/checksum.h"

#define SUM_BYTES sizeof(uint32_t)

int ncref_checksum_configure(void *config, struct ncref_checksum defaults,
                             struct ncref_setup *setup, struct ncref_error *err)
{
    struct ncref_checksum *checksum = config;
    *checksum = defaults;
    const char *location = ncref_json_member_text(setup->parameters, "location");
    if (location) {
        checksum->is_at_start = strcmp(location, "start") == 0;
        if (!checksum->is_at_start && strcmp(location, "end") != 0)
            return NCREF_FAIL(err, NCREF_EBROKEN, "\"location\" must be \"start\" or \"end\"");
    }
    setup->flow.size += SUM_BYTES;
    return NC_NOERR;
}

int ncref_checksum_decode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    const struct ncref_checksum *checksum = config;
    if (pass->in_size < SUM_BYTES)
        return NCREF_FAIL_DAMAGED(err);
    size_t size = pass->in_size - SUM_BYTES;
    size_t offset = checksum->is_at_start ? SUM_BYTES : 0;
    uint64_t stored = ncref_load_le(pass->in + (checksum->is_at_start ? 0 : size), SUM_BYTES);
    if (stored != checksum->sum(pass->in + offset, size))
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the checksum does not match the data");
    ncref_pass_forward(pass, offset, size);
    return NC_NOERR;
}

int ncref_checksum_encode(const void *config, struct ncref_pass *pass, struct ncref_error *err)
{
    const struct ncref_checksum *checksum = config;
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size + SUM_BYTES, err));
    memcpy(pass->out + (checksum->is_at_start ? SUM_BYTES : 0), pass->in, pass->in_size);
    ncref_store_le(pass->out + (checksum->is_at_start ? 0 : pass->in_size),
                   checksum->sum(pass->in, pass->in_size), SUM_BYTES);
    return NC_NOERR;
}
