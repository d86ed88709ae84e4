#include "io/http/kinds/get.h"
#include "io/http/web/web.h"

#include <string.h>

static void append_last_part(const char *location, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(location);
    const char *slash = memrchr(url.path.start, '/', url.path.size);
    struct ncref_slice part = url.path;
    if (slash)
        part = (struct ncref_slice){slash, (size_t)(part.start + part.size - slash)};
    if (ncref_url_is_web(&url))
        ncref_url_unescape(part, out);
    else
        ncref_buf_append(out, part.start, part.size);
}

/* A redirect may end at a login page that is itself missing. */
static bool still_names_the_object(const struct ncref_call *call)
{
    struct ncref_buf asked_name = {0};
    struct ncref_buf name = {0};
    append_last_part(call->location, &asked_name);
    append_last_part(call->url, &name);
    bool is_same = !asked_name.failed && !name.failed && strcmp(asked_name.data, name.data) == 0;
    ncref_buf_reset(&asked_name);
    ncref_buf_reset(&name);
    return is_same;
}

bool ncref_proves_absence(const struct ncref_call *call, const struct ncref_reply *reply)
{
    if (reply->status != 404)
        return false;
    /* Not so NoSuchBucket, nor Azure's ResourceNotFound, which also hides a private container. */
    if (reply->code[0])
        return ncref_reply_has_code(reply, "NoSuchKey,BlobNotFound");
    /* Earthdata's gateway turns any failure of its bucket into a 404 page. */
    if (ncref_is_earthdata(call))
        return false;
    return call->redirects == 0 || still_names_the_object(call);
}
