/* Kerchunk's record_member: packed records, of which one field is kept. */
#include "plugins/registry.h"

#include "base/strided.h"

#include <stdio.h>

struct member {
    size_t record_size;
    size_t offset;
    size_t size;
};

/* numpy's "V4,<f8" for the fields f0 and f1, the only form that Kerchunk can take from JSON. */
static int parse_record(const struct ncref_item *description, struct ncref_dtype *record,
                        struct ncref_error *err)
{
    if (!ncref_json_is_string(description))
        return ncref_dtype_parse(description, record, err);
    struct ncref_item *fields = ncref_json_new_array();
    size_t count = 0;
    for (const char *text = description->text; *text != '\0'; text += *text == ',') {
        char name[sizeof "f18446744073709551615"];
        (void)snprintf(name, sizeof name, "f%zu", count++);
        size_t size = strcspn(text, ",");
        struct ncref_item *field =
            ncref_json_pushed(ncref_json_new_array(), ncref_json_new_string(name));
        fields =
            ncref_json_pushed(fields, ncref_json_pushed(field, ncref_json_new_text(text, size)));
        text += size;
    }
    int status = fields ? ncref_dtype_parse(fields, record, err) : NCREF_FAIL_MEMORY(err);
    ncref_json_free(fields);
    return status;
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct member *member = config;
    const char *name = ncref_json_member_text(setup->parameters, "member");
    struct ncref_dtype record;
    NCREF_TRY(parse_record(ncref_json_member(setup->parameters, "dtype"), &record, err));
    for (size_t i = 0; name && i < record.field_count; i++) {
        const struct ncref_field *field = &record.fields[i];
        if (strcmp(field->name, name) != 0)
            continue;
        *member = (struct member){record.size, field->offset,
                                  ncref_volume(field->rank, field->shape, field->dtype.size)};
    }
    ncref_dtype_reset(&record);
    if (member->size == 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"member\" names no field of \"dtype\"");
    struct ncref_flow *flow = &setup->flow;
    if (flow->size % member->size != 0 ||
        !NCREF_MUL_FITS(flow->size / member->size, member->record_size, &flow->size))
        return NCREF_FAIL(err, NCREF_EBROKEN, "the field does not fit the chunk");
    flow->element_size = member->record_size;
    return NC_NOERR;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct member *member = pass->config;
    size_t count = pass->in_size / member->record_size;
    NCREF_TRY(ncref_pass_reserve(pass, count * member->size, err));
    struct ncref_strided copy;
    ncref_strided_init(&copy, member->size, member->record_size);
    ncref_strided_add(&copy, count, 1, 1);
    ncref_strided_copy(&copy, pass->out, pass->in + member->offset);
    return NC_NOERR;
}

const struct ncref_codec ncref_codec_record_member = {
    .name = "record_member",
    .config_size = sizeof(struct member),
    .configure = configure,
    .decode = decode,
};
