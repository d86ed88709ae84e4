#include "write/destination/parents.h"

#include "base/checked.h"
#include "io/location.h"
#include "io/url.h"
#include "model/batch.h"
#include "write/destination/members.h"
#include "write/output/keys.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Each folder above is asked for the first two, and the nearest for all three. */
static const char *const names[] = {"zarr.json", ".zmetadata", ".zgroup"};

static size_t name_count(const char *member)
{
    return NCREF_COUNT_OF(names) - (strchr(member, '/') != NULL);
}

/* Whether the consolidated metadata has the path, or anything inside it. */
static bool describes(const struct ncref_members *members, const char *path)
{
    size_t size = strlen(path);
    for (size_t i = 0; i < members->in_consolidated.count; i++) {
        const char *listed = members->in_consolidated.entries[i].key;
        if (strncmp(listed, path, size) == 0 && (listed[size] == '\0' || listed[size] == '/'))
            return true;
    }
    return false;
}

/* `member` is the destination's path inside the folder that replied. */
static int check_reply(const char *destination, const char *member, const char *name,
                       const struct ncref_request *reply, bool *is_group, struct ncref_error *err)
{
    /* Many users may write below one prefix and read nothing above it. */
    int forbidden = ncref_location_is_local(destination) ? NCREF_EFETCH : NCREF_EDENIED;
    if (reply->outcome == NCREF_GOT_ERROR && reply->error.code != forbidden)
        return NCREF_FAIL(err, reply->error.code, "%s", reply->error.text);
    struct ncref_item *document = NULL;
    struct ncref_members members = {0};
    NCREF_TRY(ncref_reply_parse(reply, &document, err));
    *is_group |= document && !ncref_json_member(document, "shape");
    ncref_members_read(&members, name, document);
    int status = members.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (describes(&members, member))
        status = NCREF_FAIL(err, NC_EPERM,
                            "%s is described in the consolidated metadata of %s, which would then "
                            "be wrong; choose another destination, or replace that whole store",
                            ncref_location_shown(destination).text,
                            ncref_location_shown(reply->location).text);
    ncref_members_reset(&members);
    ncref_json_free(document);
    return status;
}

/* `path` is the part of the destination in which each slash ends a folder above it. */
static int fetch_and_check(const struct ncref_settings *settings, const char *destination,
                           const char *path, int zarr_format, struct ncref_key_batch *batch,
                           struct ncref_error *err)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *folder = strndup(destination, (size_t)(slash - destination));
        int status = folder ? NC_NOERR : NCREF_FAIL_MEMORY(err);
        for (size_t i = 0; i < name_count(slash + 1) && status == NC_NOERR; i++)
            status = ncref_key_batch_add(batch, folder, names[i], &ncref_document_request, err);
        free(folder);
        NCREF_TRY(status);
    }
    (void)ncref_io_run(settings, batch->requests, batch->count,
                       err); /* each reply has its own failure */

    const struct ncref_request *reply = batch->requests;
    bool is_group[4] = {false}; /* of the nearest folder, by Zarr format */
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        is_group[2] = is_group[3] = false;
        for (size_t i = 0; i < name_count(slash + 1); i++)
            NCREF_TRY(check_reply(destination, slash + 1, names[i], reply++,
                                  &is_group[i == 0 ? 3 : 2], err));
    }
    int other_format = zarr_format == 2 ? 3 : 2;
    if (is_group[other_format] && !is_group[zarr_format])
        return NCREF_FAIL(err, NC_EPERM,
                          "%s lies in a Zarr v%d group, whose readers would not see it; use "
                          "--zarr %d, or choose another destination",
                          ncref_location_shown(destination).text, other_format, other_format);
    return NC_NOERR;
}

static int check(const struct ncref_settings *settings, const char *destination, int zarr_format,
                 struct ncref_error *err)
{
    const char *path = ncref_location_is_local(destination)
                           ? destination + 1
                           : ncref_url_split(destination).path.start;
    struct ncref_key_batch batch = {0};
    int status = fetch_and_check(settings, destination, path, zarr_format, &batch, err);
    ncref_key_batch_reset(&batch);
    return status;
}

int ncref_parents_check(const struct ncref_settings *settings, const char *destination,
                        const char *typed, int zarr_format, struct ncref_error *err)
{
    NCREF_TRY(check(settings, destination, zarr_format, err));
    char *copies[] = {strdup(typed), strdup(typed)};
    char *folder = copies[0] ? realpath(dirname(copies[0]), NULL) : NULL;
    char *link = folder && copies[1] ? ncref_format("%s/%s", folder, basename(copies[1])) : NULL;
    struct stat info;
    bool is_link = link && lstat(link, &info) == 0 && S_ISLNK(info.st_mode);
    int status = is_link ? check(settings, link, zarr_format, err) : NC_NOERR;
    free(copies[0]);
    free(copies[1]);
    free(folder);
    free(link);
    return status;
}
