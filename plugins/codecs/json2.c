/* json2: a JSON list of the items, nested by axis, then the dtype and the shape.
 *
 * Null is the empty string. An item that is no string, such as a record of a compound type that
 * Kerchunk embedded, becomes its JSON text. */
#include "plugins/registry.h"
#include "plugins/strings.h"

static int append_item(struct ncref_pass *pass, const struct ncref_item *item,
                       struct ncref_error *err)
{
    if (ncref_json_is_string(item))
        return ncref_strings_append(pass, item->text, ncref_json_text_size(item), err);
    if (ncref_json_is_null(item))
        return ncref_strings_append(pass, "", 0, err);
    struct ncref_buf text = {0};
    ncref_json_print(item, &text);
    int status = text.failed ? NCREF_FAIL_MEMORY(err)
                             : ncref_strings_append(pass, text.data, text.size, err);
    ncref_buf_reset(&text);
    return status;
}

/* Appends the items `depth` lists below those from `first` up to `end`. */
static int append_items(struct ncref_pass *pass, const struct ncref_item *first,
                        const struct ncref_item *end, int depth, struct ncref_error *err)
{
    for (const struct ncref_item *item = first; item != end; item = item->next) {
        if (depth > 0 && !ncref_json_is_array(item))
            return NCREF_FAIL(err, NCREF_ECORRUPT, "the items do not have the declared shape");
        NCREF_TRY(depth > 0 ? append_items(pass, item->first, NULL, depth - 1, err)
                            : append_item(pass, item, err));
    }
    return NC_NOERR;
}

static int append_document(struct ncref_pass *pass, const struct ncref_item *list,
                           struct ncref_error *err)
{
    int length = ncref_json_is_array(list) ? ncref_json_count(list) : 0;
    const struct ncref_item *dtype = ncref_json_at(list, length - 2);
    if (!dtype || !ncref_json_is_array(dtype->next))
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the list does not end with a dtype and a shape");
    NCREF_TRY(ncref_strings_start(pass, err));
    return append_items(pass, list->first, dtype, ncref_json_count(dtype->next) - 1, err);
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    struct ncref_item *list = NULL;
    int status = ncref_json_parse(pass->in, pass->in_size, &list, err);
    if (status == NCREF_EBROKEN)
        status = err->code = NCREF_ECORRUPT;
    if (status == NC_NOERR)
        status = append_document(pass, list, err);
    ncref_json_free(list);
    return status;
}

const struct ncref_codec ncref_codec_json2 = {
    .name = "json2",
    .decode = decode,
    .decodes_to_strings = true,
};
