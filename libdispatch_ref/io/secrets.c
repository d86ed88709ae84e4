/* Locations without their secrets, for messages and for sets. */
#include "io/secrets.h"

#include "base/checked.h"
#include "io/location.h"
#include "io/url.h"

#include <stdio.h>
#include <string.h>

#define SHOWN_PATH_END_BYTES 200

#define SECRET_NAMES                                                                               \
    "Signature,sig,token,access_token,private_token,auth,authz,api_key,api-key,apikey,"            \
    "password,passwd,pwd,secret,jwt"
/* These mean nothing without a signature, but are ordinary words where there was none. */
#define SIGNATURE_PARTS                                                                            \
    "AWSAccessKeyId,GoogleAccessId,Expires,Policy,Key-Pair-Id,A-userid,sv,ss,srt,sp,se,st,spr,"    \
    "sr,si,sip,sdd,ses,skoid,sktid,skt,ske,sks,skv,saoid,suoid,scid"

static bool is_secret(const struct ncref_url *url, struct ncref_slice parameter)
{
    struct ncref_slice name = ncref_slice_take(&parameter, '=');
    return ncref_slice_starts_with(name, "X-Amz-") || ncref_slice_starts_with(name, "X-Goog-") ||
           ncref_slice_is_among(name, SECRET_NAMES) ||
           (ncref_slice_is_among(name, SIGNATURE_PARTS) &&
            ncref_query_find(url->query, "sig,Signature", NULL));
}

/* The host and the path. What stands before '@' is kept only where it is Azure's container. */
static struct ncref_slice public_part(const struct ncref_url *url)
{
    const char *start = url->host.start;
    const char *end = url->path.start + url->path.size;
    if (url->scheme == NCREF_SCHEME_NONE || url->scheme == NCREF_SCHEME_FILE)
        return url->path;
    if (!ncref_url_has_valid_host(url)) {
        const char *at = strrchr(start, '@'); /* a password with a bare '/' ends the host early */
        if (at)
            return (struct ncref_slice){at + 1, strcspn(at + 1, "?#")};
        return (struct ncref_slice){start, strcspn(start, "?#")};
    }
    if (url->scheme == NCREF_SCHEME_AZURE)
        start = url->prefix.start + url->prefix.size;
    return (struct ncref_slice){start, (size_t)(end - start)};
}

struct ncref_shown ncref_location_shown(const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    struct ncref_slice part = public_part(&url);
    struct ncref_shown shown;
    int size = snprintf(shown.text, sizeof shown.text, "%.*s%.*s", NCREF_SLICE_ARGS(url.prefix),
                        NCREF_SLICE_ARGS(part));
    if ((size_t)size >= sizeof shown.text && part.size > SHOWN_PATH_END_BYTES) {
        size_t room = SHOWN_PATH_END_BYTES + sizeof "...";
        (void)snprintf(shown.text + sizeof shown.text - room, room, "...%.*s", SHOWN_PATH_END_BYTES,
                       part.start + part.size - SHOWN_PATH_END_BYTES);
    }
    return shown;
}

char *ncref_location_without_secrets(const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    struct ncref_buf out = {0};
    ncref_buf_printf(&out, "%.*s%.*s", NCREF_SLICE_ARGS(url.prefix),
                     NCREF_SLICE_ARGS(public_part(&url)));
    char separator = '?';
    for (struct ncref_slice rest = url.query; ncref_url_is_web(&url) && rest.size > 0;) {
        struct ncref_slice parameter = ncref_slice_take(&rest, '&');
        if (!is_secret(&url, parameter)) {
            ncref_buf_printf(&out, "%c%.*s", separator, NCREF_SLICE_ARGS(parameter));
            separator = '&';
        }
    }
    if (out.failed)
        ncref_buf_reset(&out);
    return out.data;
}

static bool has_word(struct ncref_slice name, const char *word)
{
    for (size_t at = 0; at < name.size; at++)
        if (ncref_slice_starts_with((struct ncref_slice){name.start + at, name.size - at}, word))
            return true;
    return false;
}

bool ncref_parameter_names_object(const struct ncref_url *url, struct ncref_slice parameter)
{
    struct ncref_slice name = ncref_slice_take(&parameter, '=');
    return ncref_url_is_web(url) && name.size > 0 && !is_secret(url, name) &&
           !has_word(name, "token") && !has_word(name, "signature");
}

static bool may_be_secret(struct ncref_slice name)
{
    static const char *const words[] = {"key",  "token", "secret", "pass",   "auth",
                                        "cred", "sign",  "ticket", "session"};
    for (size_t i = 0; i < NCREF_COUNT_OF(words); i++)
        if (has_word(name, words[i]))
            return true;
    return false;
}

int ncref_location_check_query(const char *location, const char *allowed, struct ncref_error *err)
{
    for (struct ncref_slice query = ncref_url_split(location).query; query.size > 0;) {
        struct ncref_slice value = ncref_slice_take(&query, '&');
        struct ncref_slice name = ncref_slice_take(&value, '=');
        if (value.size > 0 && may_be_secret(name) &&
            !(allowed && ncref_slice_is_among(name, allowed)))
            return NCREF_FAIL(err, NCREF_EUSAGE,
                              "%s: its parameter \"%.*s\" may be a secret, which every reader of "
                              "the output would see; name the source without it and give the login "
                              "in ~/.netrc or .ncrc, or store it with --keep-query %.*s",
                              ncref_location_shown(location).text, NCREF_SLICE_ARGS(name),
                              NCREF_SLICE_ARGS(name));
    }
    return NC_NOERR;
}
