#include "sources/zarr/ancestors.h"

#include "io/url.h"
#include "model/batch.h"
#include "sources/zarr/root.h"

#include <stdlib.h>
#include <string.h>

/* Takes the last part off the location's path. False if it has none. */
static bool go_up(char *location)
{
    struct ncref_slice path = ncref_url_split(location).path;
    size_t size = path.size;
    while (size > 0 && path.start[size - 1] == '/')
        size--;
    if (size == 0)
        return false;
    while (size > 0 && path.start[size - 1] != '/')
        size--;
    const char *query = path.start + path.size;
    memmove(location + (path.start - location) + size, query, strlen(query) + 1);
    return true;
}

static int fetch_group(const struct ncref_settings *settings, const char *folder,
                       struct ncref_node *group, bool *is_group, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    const struct ncref_request request = {
        .span = NCREF_SPAN_WHOLE, .length = NCREF_MAX_DOCUMENT_BYTES, .flags = NCREF_MAY_BE_ABSENT};
    int status = ncref_key_batch_add(&batch, folder, ".zgroup", &request, err);
    if (status == NC_NOERR)
        status = ncref_key_batch_add(&batch, folder, ".zattrs", &request, err);
    if (status == NC_NOERR)
        status = ncref_io_run(settings, batch.requests, batch.count, err);
    bool is_there = status == NC_NOERR && batch.requests[0].outcome == NCREF_GOT_BYTES;
    if (is_there && batch.requests[1].outcome == NCREF_GOT_BYTES)
        status = ncref_json_parse(batch.requests[1].body.data, batch.requests[1].body.size,
                                  &group->attributes, err);
    *is_group = is_there && status == NC_NOERR;
    ncref_key_batch_reset(&batch);
    return status == NC_ENOMEM ? status : NC_NOERR;
}

int ncref_ancestors_fetch(const struct ncref_settings *settings, const char *folder,
                          bool (*is_root)(const struct ncref_node *group),
                          struct ncref_ancestors *ancestors, struct ncref_error *err)
{
    char *location = strdup(folder);
    int status = location ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (bool goes_on = true; status == NC_NOERR && goes_on && go_up(location);) {
        struct ncref_node group = {0};
        status = NCREF_RESERVE(ancestors->groups, ancestors->capacity, ancestors->count + 1)
                     ? fetch_group(settings, location, &group, &goes_on, err)
                     : NCREF_FAIL_MEMORY(err);
        if (status == NC_NOERR && goes_on) {
            ancestors->groups[ancestors->count++] = group;
            goes_on = !is_root(&group);
        }
    }
    free(location);
    return status;
}

void ncref_ancestors_reset(struct ncref_ancestors *ancestors)
{
    for (size_t i = 0; i < ancestors->count; i++)
        ncref_json_free(ancestors->groups[i].attributes);
    free(ancestors->groups);
    *ancestors = (struct ncref_ancestors){0};
}
