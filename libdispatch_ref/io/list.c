#include "io/list.h"

#include "io/cloud/bucket.h"
#include "io/local/folder.h"
#include "io/location.h"
#include "io/user.h"

bool ncref_io_can_list(const char *folder)
{
    struct ncref_url url = ncref_url_split(folder);
    return !ncref_url_is_web(&url);
}

int ncref_io_list(const struct ncref_settings *settings, const char *folder, const char *start,
                  enum ncref_depth depth, ncref_folder_visitor *visit, void *context,
                  struct ncref_error *err)
{
    if (!ncref_io_can_list(folder))
        return NCREF_FAIL(err, NC_EINVAL, "%s: a folder on a web server cannot be listed",
                          ncref_location_shown(folder).text);
    struct ncref_url url = ncref_url_split(folder);
    if (settings->remote_link && !ncref_location_is_local(folder) && !ncref_typed_fragment(&url))
        return NCREF_FAIL(err, NCREF_EBARRED,
                          "%s: a link from a URL cannot have another bucket listed; to allow it, "
                          "download %s",
                          ncref_location_shown(folder).text, settings->remote_link);
    int status = ncref_location_is_local(folder)
                     ? ncref_folder_list(folder, depth, visit, context, err)
                     : ncref_bucket_list(settings, folder, start, depth, visit, context, err);
    return status == NCREF_STOP_LISTING ? NC_NOERR : status;
}
