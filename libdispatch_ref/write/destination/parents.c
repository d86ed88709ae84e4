/* Checks the stores that a destination may be a member of. */
#include "write/destination/steps.h"

#include "io/location.h"
#include "io/url.h"
#include "model/batch.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Each folder above is asked for the first two, and the nearest for all three. */
static const char *const names[] = {"zarr.json", ".zmetadata", ".zgroup"};

static size_t name_count(const char *member)
{
    return NCREF_COUNT_OF(names) - (strchr(member, '/') != NULL);
}

/* `member` is the destination's path inside the folder that replied. */
static int check_reply(const char *location, const char *member, const char *name,
                       const struct ncref_request *reply, bool *is_group, struct ncref_error *err)
{
    /* Many users may write below one prefix and read nothing above it. */
    int forbidden = ncref_location_is_local(location) ? NCREF_EFETCH : NCREF_EDENIED;
    if (reply->outcome == NCREF_GOT_ERROR && reply->error.code != forbidden)
        return NCREF_FAIL(err, reply->error.code, "%s", reply->error.text);
    struct ncref_item *document = NULL;
    struct ncref_inventory parent = {0};
    NCREF_TRY(ncref_reply_parse(reply, &document, err));
    *is_group |= document && !ncref_json_member(document, "shape");
    int status = ncref_inventory_add(&parent, name, document) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < parent.in_consolidated.count && status == NC_NOERR; i++)
        if (ncref_key_is_within(parent.in_consolidated.entries[i].key, member))
            status = NCREF_FAIL(
                err, NC_EPERM,
                "%s is described in the consolidated metadata of %s, which would then "
                "be wrong; choose another destination, or replace that whole store",
                ncref_location_shown(location).text, ncref_location_shown(reply->location).text);
    ncref_inventory_reset(&parent);
    ncref_json_free(document);
    return status;
}

static int check(const struct ncref_destination *destination, const char *location,
                 struct ncref_key_batch *batch, struct ncref_error *err)
{
    /* Each slash in this part ends a folder above the destination. */
    const char *path =
        ncref_location_is_local(location) ? location + 1 : ncref_url_split(location).path.start;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *folder = strndup(location, (size_t)(slash - location));
        int status = folder ? NC_NOERR : NCREF_FAIL_MEMORY(err);
        for (size_t i = 0; i < name_count(slash + 1) && status == NC_NOERR; i++)
            status = ncref_key_batch_add(batch, folder, names[i], &ncref_document_request, err);
        free(folder);
        NCREF_TRY(status);
    }
    if (batch->count == 0)
        return NC_NOERR;
    /* Each reply has its own failure. */
    (void)ncref_io_run(destination->settings, batch->requests, batch->count, err);

    const struct ncref_request *reply = batch->requests;
    bool is_group[4] = {false}; /* of the nearest folder, by Zarr format */
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        is_group[2] = is_group[3] = false;
        for (size_t i = 0; i < name_count(slash + 1); i++)
            NCREF_TRY(check_reply(location, slash + 1, names[i], reply++, &is_group[i == 0 ? 3 : 2],
                                  err));
    }
    int format = destination->output->zarr_format;
    int other_format = format == 2 ? 3 : 2;
    if (is_group[other_format] && !is_group[format])
        return NCREF_FAIL(err, NC_EPERM,
                          "%s lies in a Zarr v%d group, whose readers would not see it; use "
                          "--zarr %d, or choose another destination",
                          ncref_location_shown(location).text, other_format, other_format);
    return NC_NOERR;
}

/* The absolute path of the symbolic link that `typed` names, or null if it names none. */
static char *link_named(const char *typed)
{
    char *copies[] = {strdup(typed), strdup(typed)};
    char *folder = copies[0] ? realpath(dirname(copies[0]), NULL) : NULL;
    char *link = folder && copies[1] ? ncref_format("%s/%s", folder, basename(copies[1])) : NULL;
    free(copies[0]);
    free(copies[1]);
    free(folder);
    struct stat info;
    if (link && lstat(link, &info) == 0 && S_ISLNK(info.st_mode))
        return link;
    free(link);
    return NULL;
}

int ncref_destination_check_parents(const struct ncref_destination *destination,
                                    struct ncref_error *err)
{
    char *locations[] = {destination->paths[NCREF_FINAL], link_named(destination->typed)};
    int status = NC_NOERR;
    for (size_t i = 0; i < NCREF_COUNT_OF(locations) && locations[i] && status == NC_NOERR; i++) {
        struct ncref_key_batch batch = {0};
        status = check(destination, locations[i], &batch, err);
        ncref_key_batch_reset(&batch);
    }
    free(locations[1]);
    return status;
}
