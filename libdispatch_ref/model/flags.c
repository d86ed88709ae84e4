#include "model/flags.h"

#include "model/types.h"

void ncref_flags_add_meaning(struct ncref_flags *flags, const char *name)
{
    ncref_buf_puts(&flags->meanings, flags->meanings.size > 0 ? " " : "");
    /* CF separates meanings by blanks, so those inside a name become underscores. */
    for (; *name; name++)
        ncref_buf_append(&flags->meanings, *name == ' ' ? "_" : name, 1);
}

int ncref_flags_put(const struct ncref_flags *flags, nc_type type, struct ncref_attrs *attrs,
                    struct ncref_error *err)
{
    if (flags->values.failed || flags->meanings.failed)
        return NCREF_FAIL_MEMORY(err);
    if (flags->values.size == 0 || ncref_attrs_find(attrs, "flag_values"))
        return NC_NOERR;
    NCREF_TRY(ncref_attrs_put(attrs, "flag_values", type,
                              flags->values.size / ncref_type_size(type), flags->values.data, err));
    return ncref_attrs_put(attrs, "flag_meanings", NC_CHAR, flags->meanings.size,
                           flags->meanings.data, err);
}

void ncref_flags_reset(struct ncref_flags *flags)
{
    ncref_buf_reset(&flags->values);
    ncref_buf_reset(&flags->meanings);
}
