#include "copy/destination/parents.h"

#include "base/json_tree.h"
#include "copy/destination/files.h"
#include "io/location.h"
#include "io/url.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct parent {
    const char *destination;
    const char *folder;
    const char *member; /* the destination's path inside it */
    bool is_group[4];   /* by Zarr format */
};

/* Whether a key is the path, lies inside it, or is a v3 group that lists it in turn. */
static bool lists(const struct ncref_item *consolidated, const char *path)
{
    const struct ncref_item *documents = ncref_json_member(consolidated, "metadata");
    if (!ncref_json_is_object(documents))
        return false;
    const struct ncref_item *document;
    size_t path_size = strlen(path);
    NCREF_JSON_EACH (document, documents) {
        const char *key = document->name;
        size_t key_size = strlen(key);
        if (strncmp(key, path, path_size) == 0 && (key[path_size] == '\0' || key[path_size] == '/'))
            return true;
        if (strncmp(key, path, key_size) == 0 && path[key_size] == '/' &&
            lists(ncref_json_member(document, "consolidated_metadata"), path + key_size + 1))
            return true;
    }
    return false;
}

static int check_document(void *context, const char *key, const struct ncref_item *document,
                          struct ncref_error *err)
{
    struct parent *parent = context;
    bool is_v3 = strcmp(key, "zarr.json") == 0;
    parent->is_group[is_v3 ? 3 : 2] |= document && !ncref_json_member(document, "shape");
    if (!lists(is_v3 ? ncref_json_member(document, "consolidated_metadata") : document,
               parent->member))
        return NC_NOERR;
    return NCREF_FAIL(err, NC_EPERM,
                      "%s is described in the consolidated metadata of %s/%s, which would then be "
                      "wrong; choose another destination, or replace that whole store",
                      ncref_location_shown(parent->destination).text,
                      ncref_location_shown(parent->folder).text, key);
}

/* Many users may write below one prefix and read nothing above it. */
static int check_parent(struct parent *parent, int zarr_format, struct ncref_error *err)
{
    char v3[] = "zarr.json";
    char v2[] = ".zmetadata";
    char group[] = ".zgroup";
    char *names[] = {v3, v2, group};
    bool is_direct = !strchr(parent->member, '/');
    struct ncref_keys keys = {.folder = parent->folder, .keys = names, .count = is_direct ? 3 : 2};
    int status = ncref_keys_read_json(&keys, check_document, parent, err);
    bool is_closed =
        status == (ncref_location_is_local(parent->folder) ? NCREF_EFETCH : NCREF_EDENIED);
    if (status != NC_NOERR)
        return is_closed ? NC_NOERR : status;
    int other_format = zarr_format == 2 ? 3 : 2;
    if (is_direct && parent->is_group[other_format] && !parent->is_group[zarr_format])
        return NCREF_FAIL(err, NC_EPERM,
                          "%s lies in a Zarr v%d group, whose readers would not see it; use "
                          "--zarr %d, or choose another destination",
                          ncref_location_shown(parent->destination).text, other_format,
                          other_format);
    return NC_NOERR;
}

int ncref_parents_check(const char *destination, int zarr_format, struct ncref_error *err)
{
    const char *path = ncref_location_is_local(destination)
                           ? destination + 1
                           : ncref_url_split(destination).path.start;
    int status = NC_NOERR;
    for (const char *slash = strchr(path, '/'); slash && status == NC_NOERR;
         slash = strchr(slash + 1, '/')) {
        char *folder = strndup(destination, (size_t)(slash - destination));
        struct parent parent = {.destination = destination, .folder = folder, .member = slash + 1};
        status = folder ? check_parent(&parent, zarr_format, err) : NCREF_FAIL_MEMORY(err);
        free(folder);
    }
    return status;
}

int ncref_parents_check_link(const char *typed, int zarr_format, struct ncref_error *err)
{
    char *copies[] = {strdup(typed), strdup(typed)};
    char *folder = copies[0] ? realpath(dirname(copies[0]), NULL) : NULL;
    char *link = folder && copies[1] ? ncref_format("%s/%s", folder, basename(copies[1])) : NULL;
    struct stat info;
    int status = link && lstat(link, &info) == 0 && S_ISLNK(info.st_mode)
                     ? ncref_parents_check(link, zarr_format, err)
                     : NC_NOERR;
    free(copies[0]);
    free(copies[1]);
    free(folder);
    free(link);
    return status;
}
