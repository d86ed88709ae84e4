#include "io/http/web/web.h"

#include "base/base64.h"
#include "base/rcfile.h"
#include "io/user.h"

#include <string.h>

#define EARTHDATA_DOMAINS "earthdata.nasa.gov,earthdatacloud.nasa.gov,eosdis.nasa.gov"
#define EARTHDATA_LOGIN_ORIGIN "https://urs.earthdata.nasa.gov"

static int address(struct ncref_call *call, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    ncref_url_for_wire(&url, out);
    return NC_NOERR;
}

static bool is_in_domains(struct ncref_slice name, const char *domains)
{
    for (struct ncref_slice rest = ncref_slice_of(domains); rest.size > 0;) {
        struct ncref_slice domain = ncref_slice_trimmed(ncref_slice_take(&rest, ','));
        if (domain.size == 0 || domain.size > name.size)
            continue;
        const char *tail = name.start + name.size - domain.size;
        if (strncasecmp(tail, domain.start, domain.size) == 0 &&
            (tail == name.start || tail[-1] == '.'))
            return true;
    }
    return false;
}

bool ncref_is_earthdata(const struct ncref_call *call)
{
    if (!call->host->origin.is_secure)
        return false;
    struct ncref_url url = ncref_url_split(call->host->origin.name);
    const char *added = call->settings->earthdata_hosts;
    struct ncref_slice name = ncref_url_host_name(&url);
    return is_in_domains(name, EARTHDATA_DOMAINS) || is_in_domains(name, added) ||
           is_in_domains(url.host, added);
}

/* A .netrc entry names no port, so it would follow a redirect to another service on its machine. */
static bool is_other_service_on_machine(const struct ncref_call *call, const struct ncref_url *url)
{
    if (ncref_call_is_at_first_host(call))
        return false;
    struct ncref_url first = ncref_url_split(call->first_host->origin.name);
    struct ncref_slice name = ncref_url_host_name(url);
    bool is_upgrade = !call->first_host->origin.is_secure && call->host->origin.is_secure &&
                      name.size == url->host.size;
    return !is_upgrade && ncref_slices_are_same(name, ncref_url_host_name(&first));
}

/* The .ncrc value that may go to `url`. One that names no host is for typed origins only. */
static const char *rc_secret(const char *key, const char *url)
{
    const char *value = ncref_rc_get(key, url);
    if (!value || value != ncref_rc_get(key, NULL))
        return value;
    struct ncref_url parts = ncref_url_split(url);
    return ncref_typed_fragment(&parts) ? value : NULL;
}

static bool append_rc_password(const char *url, struct ncref_buf *out)
{
    const char *both = rc_secret("HTTP.CREDENTIALS.USERPASSWORD", url);
    const char *password = both ? NULL : rc_secret("HTTP.CREDENTIALS.PASSWORD", url);
    const char *user = password ? rc_secret("HTTP.CREDENTIALS.USER", url) : NULL;
    if (password && !user)
        user = rc_secret("HTTP.CREDENTIALS.USERNAME", url);
    if (both)
        ncref_buf_puts(out, both);
    else if (user)
        ncref_buf_printf(out, "%s:%s", user, password);
    return both || user;
}

static bool append_netrc_password(const struct ncref_call *call, const struct ncref_url *url,
                                  struct ncref_buf *out)
{
    struct ncref_slice name = ncref_url_host_name(url);
    const char *login = ncref_netrc_find(name);
    if (login && (is_other_service_on_machine(call, url) ||
                  (!call->host->origin.is_secure && is_in_domains(name, EARTHDATA_DOMAINS))))
        return false;
    if (!login) {
        login = ncref_netrc_find(ncref_slice_of(""));
        if (!login || !ncref_call_is_at_first_host(call) || !ncref_typed_fragment(url))
            return false;
    }
    ncref_buf_puts(out, login);
    return true;
}

static const char *bearer_token(const struct ncref_call *call)
{
    const char *own = call->host->settings.bearer_token;
    if (own && (call->host->origin.is_secure || !call->was_secure))
        return own;
    return ncref_is_earthdata(call) ? ncref_env("EARTHDATA_TOKEN") : NULL;
}

/* Appends the "user:password" that belongs to the next attempt's origin. */
static bool append_password(const struct ncref_call *call, const struct ncref_url *url,
                            struct ncref_buf *out)
{
    if (call->was_secure && !call->host->origin.is_secure)
        return false;
    if (ncref_call_is_at_first_host(call) && strchr(call->location, '@')) {
        struct ncref_slice user = ncref_url_split(call->location).user;
        if (user.size > 0) {
            ncref_url_unescape(user, out);
            ncref_buf_puts(out, memchr(user.start, ':', user.size) ? "" : ":");
            return true;
        }
    }
    /* A data host gets the token in place of any password. One that still sends us on to the login
     * host has refused it. */
    if (strcmp(call->host->origin.name, EARTHDATA_LOGIN_ORIGIN) == 0) {
        const char *user = ncref_env("EARTHDATA_USERNAME");
        const char *password = ncref_env("EARTHDATA_PASSWORD");
        if (user && password) {
            ncref_buf_printf(out, "%s:%s", user, password);
            return true;
        }
    } else if (bearer_token(call)) {
        return false;
    }
    return append_rc_password(call->url, out) || append_netrc_password(call, url, out);
}

static bool has_password(const struct ncref_call *call)
{
    struct ncref_url url = ncref_url_split(call->url);
    struct ncref_buf password = {0};
    bool has_one = append_password(call, &url, &password);
    ncref_buf_reset(&password);
    return has_one;
}

/* By S3, CloudFront, GCS or Azure. */
static bool is_signed(const struct ncref_url *url)
{
    return ncref_query_find(url->query, "X-Amz-Signature,Signature,X-Goog-Signature,sig", NULL);
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    struct ncref_url url = ncref_url_split(call->url);
    /* A signed URL is refused if it comes with a second authorisation. */
    if (is_signed(&url))
        return;
    struct ncref_buf password = {0};
    struct ncref_buf value = {0};
    const char *token;
    if (append_password(call, &url, &password)) {
        ncref_buf_puts(&value, "Basic ");
        ncref_base64_encode(password.data, password.size, &value);
        ncref_headers_add(headers, "authorization", value.failed ? "" : value.data);
        headers->text.failed |= password.failed || value.failed;
    } else if ((token = bearer_token(call))) {
        ncref_headers_add_bearer(headers, token);
    }
    ncref_buf_reset(&value);
    ncref_buf_reset(&password);
}

static const char *advice(const struct ncref_call *call)
{
    struct ncref_url url = ncref_url_split(call->url);
    bool sent_password = has_password(call);
    ncref_netrc_expire(); /* the user may now fix it and try again */
    if (call->host->settings.bearer_token && !sent_password && !is_signed(&url))
        return "check this host's NCREF.BEARER_TOKEN in .ncrc";
    if (ncref_is_earthdata(call))
        return "check EARTHDATA_TOKEN, EARTHDATA_PASSWORD or the entry for urs.earthdata.nasa.gov "
               "in ~/.netrc, and that your Earthdata profile has approved this archive";
    if (sent_password)
        return "the login that was sent for this host is wrong or lacks permission";
    return url.query.size > 0 ? "if the URL is signed, it may have expired"
                              : "if the host needs a login, add it to ~/.netrc";
}

const struct ncref_service ncref_web_service = {
    .address = address,
    .authorize = authorize,
    .advice = advice,
    .has_password = has_password,
    .is_earthdata = ncref_is_earthdata,
};
