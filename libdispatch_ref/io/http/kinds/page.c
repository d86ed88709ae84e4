#include "io/http/kinds/get.h"

#include "base/checked.h"
#include "io/location.h"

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
