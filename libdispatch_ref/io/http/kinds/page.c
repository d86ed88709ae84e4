#include "io/http/kinds/get.h"

#include "base/checked.h"
#include "io/http/web/web.h"
#include "io/location.h"

#include <string.h>

bool ncref_looks_like_page(struct ncref_slice start, bool is_labelled_html)
{
    static const char *const openings[] = {"<!doctype html", "<html>",  "<html ", "<head>",
                                           "<body>",         "<script", "<meta "};
    if (ncref_slice_starts_with(start, "\xEF\xBB\xBF"))
        start = (struct ncref_slice){start.start + 3, start.size - 3};
    start = ncref_slice_trimmed(start);
    /* Some servers label every file that they do not know as HTML, reference sets too. */
    if (is_labelled_html)
        return !ncref_slice_starts_with(start, "{");
    for (size_t i = 0; i < NCREF_COUNT_OF(openings); i++)
        if (ncref_slice_starts_with(start, openings[i]))
            return true;
    return false;
}

enum ncref_verdict ncref_fail_as_page(struct ncref_call *call)
{
    ncref_error_set(call->err, NCREF_EDENIED,
                    "the server sent a web page instead of the data, probably a login page");
    if (call->redirects > 0)
        ncref_call_explain(call, " (%s)", ncref_location_shown(call->url).text);
    ncref_call_explain(call, "; %s", call->service->advice(call));
    return NCREF_PERMANENT;
}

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
