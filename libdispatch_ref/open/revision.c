#include "open/revision.h"

#include "io/location.h"
#include "io/url.h"

#include <stdlib.h>

int ncref_name_split(const char *name, struct ncref_split_name *split, struct ncref_error *err)
{
    const char *fragment = ncref_revision_fragment(name);
    bool is_url = ncref_url_split(name).scheme != NCREF_SCHEME_NONE;
    struct ncref_buf rest = {0};
    struct ncref_buf revision = {0};
    ncref_buf_append(&rest, name, fragment ? (size_t)(fragment - name) : strlen(name));
    ncref_buf_puts(&revision, "");
    size_t revisions = 0;
    size_t others = 0;
    for (struct ncref_slice items = ncref_slice_of(fragment ? fragment + 1 : ""); items.size > 0;) {
        struct ncref_slice item = ncref_slice_take(&items, '&');
        const char *kind = ncref_revision_kind(item.start);
        if (kind) {
            revisions++;
            split->kind = kind;
            (void)ncref_slice_take(&item, '=');
            ncref_url_unescape(item, &revision);
        } else if (is_url) {
            ncref_buf_printf(&rest, "%c%.*s", others++ ? '&' : '#', NCREF_SLICE_ARGS(item));
        }
    }
    split->rest = rest.data;
    split->revision = revision.data;
    if (rest.failed || revision.failed)
        return NCREF_FAIL_MEMORY(err);
    return revisions <= 1 ? NC_NOERR
                          : NCREF_FAIL(err, NC_EURL, "%s: name only one branch, tag or snapshot",
                                       ncref_location_shown(name).text);
}

void ncref_split_name_reset(struct ncref_split_name *split)
{
    free(split->rest);
    free(split->revision);
}

/* Replaces a malloc string with one that ends in the revision, if there is any. */
static int add_revision(char **location, const struct ncref_split_name *split,
                        struct ncref_error *err)
{
    if (!split->kind)
        return NC_NOERR;
    struct ncref_buf whole = {0};
    ncref_buf_printf(&whole, "%s#%s=", *location, split->kind);
    ncref_url_escape(ncref_slice_of(split->revision), NCREF_ESCAPE_VALUE, &whole);
    if (whole.failed)
        ncref_buf_reset(&whole);
    free(*location);
    *location = whole.data;
    return *location ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_locate_with_revision(const char *name, ncref_locator *locate, const char *base,
                               char **location, struct ncref_error *err)
{
    struct ncref_split_name split = {0};
    *location = NULL;
    int status = ncref_name_split(name, &split, err);
    if (status == NC_NOERR)
        status = locate(base, split.rest, location, err);
    if (status == NC_NOERR)
        status = add_revision(location, &split, err);
    ncref_split_name_reset(&split);
    return status;
}

static int locate_as_typed(const char *base, const char *name, char **location,
                           struct ncref_error *err)
{
    (void)base;
    return ncref_location_from_user(name, location, err);
}

int ncref_source_from_user(const char *name, char **location, struct ncref_error *err)
{
    return ncref_locate_with_revision(name, locate_as_typed, NULL, location, err);
}
