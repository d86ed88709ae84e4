#include "io/http/wire/cookies.h"

#include "base/checked.h"
#include "base/rcfile.h"
#include "io/user.h"

#include <string.h>

/* libcurl sends a Set-Cookie line that has no domain to every host. */
static bool names_its_host(struct ncref_slice line)
{
    if (!ncref_slice_starts_with(line, "Set-Cookie:"))
        return memchr(line.start, '\t', line.size) != NULL; /* Netscape's form */
    (void)ncref_slice_take(&line, ';');
    while (line.size > 0) {
        struct ncref_slice attribute = ncref_slice_trimmed(ncref_slice_take(&line, ';'));
        if (ncref_slice_is(ncref_slice_take(&attribute, '='), "domain") && attribute.size > 0)
            return true;
    }
    return false;
}

void ncref_cookies_load(CURL *easy, CURLSH *share)
{
    static const char *const keys[] = {"HTTP.COOKIEJAR", "HTTP.COOKIE_JAR", "HTTP.COOKIEFILE",
                                       "HTTP.COOKIE_FILE"};
    const char *path = NULL;
    for (size_t i = 0; !path && i < NCREF_COUNT_OF(keys); i++)
        path = ncref_rc_get(keys[i], NULL);
    struct ncref_buf text = {0};
    if (path && ncref_read_user_file(path, NULL, &text)) {
        ncref_curl.easy_setopt(easy, CURLOPT_SHARE, share);
        char *rest = text.data;
        for (const char *line; (line = strsep(&rest, "\r\n"));)
            if (names_its_host(ncref_slice_of(line)))
                ncref_curl.easy_setopt(easy, CURLOPT_COOKIELIST, line);
    }
    ncref_buf_reset(&text);
}
