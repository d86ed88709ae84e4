#include "io/http/wire/options.h"

#include "base/checked.h"
#include "base/rcfile.h"
#include "io/http/wire/tls.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>

#define RECEIVE_BUFFER_BYTES 65536L
#define SEND_BUFFER_BYTES 524288L
/* With connections of both HTTP/1.1 and HTTP/2 to one host, libcurl 7.88 gives requests each
 * other's replies. This is the oldest version that was tried and keeps them apart. */
#define LEAST_CURL_FOR_HTTP2 0x080e00

long ncref_rc_number(const char *key, const char *url)
{
    const char *value = ncref_rc_get(key, url);
    long number = value ? strtol(value, NULL, 10) : 0;
    return number > 0 && number < INT32_MAX ? number : 0;
}

static bool is_switched_off(const char *key, const char *origin)
{
    const char *value = ncref_rc_get(key, origin);
    return value && strcmp(value, "0") == 0;
}

static const char *chosen_bundle(const char *origin, const char *ca_bundle)
{
    static const char *const variables[] = {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                                            "SSL_CERT_FILE"};
    const char *bundle = ncref_rc_get("HTTP.SSL.CAINFO", origin);
    if (!bundle)
        bundle = ca_bundle;
    for (size_t i = 0; !bundle && i < NCREF_COUNT_OF(variables); i++)
        bundle = ncref_env(variables[i]);
    return bundle;
}

static const char *chosen_folder(const char *origin)
{
    const char *folder = ncref_rc_get("HTTP.SSL.CAPATH", origin);
    return folder ? folder : ncref_env("SSL_CERT_DIR");
}

static void apply_authorities(CURL *easy, struct ncref_origin *origin, const char *ca_bundle,
                              bool may_share)
{
    const char *bundle = chosen_bundle(origin->name, ca_bundle);
    const char *folder = chosen_folder(origin->name);
    if (!bundle)
        ncref_curl.easy_getinfo(easy, CURLINFO_CAINFO, &bundle);
    if ((!bundle && !folder) || (may_share && ncref_tls_share(easy, origin, bundle, folder)))
        return;
    ncref_curl.easy_setopt(easy, CURLOPT_CAINFO, bundle);
    /* With a folder set, even its default one, libcurl parses the bundle for each connection. */
    ncref_curl.easy_setopt(easy, CURLOPT_CAPATH, folder);
}

static void apply_tls(CURL *easy, struct ncref_origin *origin, const char *ca_bundle,
                      const char *proxy)
{
    const char *name = origin->name;
    bool is_unchecked = is_switched_off("HTTP.SSL.VALIDATE", name);
    bool checks_peer = !is_unchecked && !is_switched_off("HTTP.SSL.VERIFYPEER", name);
    /* libcurl would give a proxy that speaks TLS the host's authorities and session too. */
    bool has_tls_proxy = proxy && ncref_slice_starts_with(ncref_slice_of(proxy), "https:");
    apply_authorities(easy, origin, ca_bundle, checks_peer && !has_tls_proxy);
    if (!checks_peer)
        ncref_curl.easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
    if (is_unchecked || is_switched_off("HTTP.SSL.VERIFYHOST", name))
        ncref_curl.easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    /* A client certificate gives no server anything that it could use elsewhere. */
    ncref_curl.easy_setopt(easy, CURLOPT_SSLCERT, ncref_rc_get("HTTP.SSL.CERTIFICATE", name));
    ncref_curl.easy_setopt(easy, CURLOPT_SSLKEY, ncref_rc_get("HTTP.SSL.KEY", name));
    /* Without a password, OpenSSL would ask for one, and read it from the host program's input. */
    const char *password = ncref_rc_get("HTTP.SSL.KEYPASSWORD", name);
    ncref_curl.easy_setopt(easy, CURLOPT_KEYPASSWD, password ? password : "");
}

/* A proxy that itself speaks TLS has its own options in libcurl. */
static void apply_proxy_authorities(CURL *easy, const char *proxy)
{
    const char *bundle = chosen_bundle(proxy, NULL);
    const char *folder = chosen_folder(proxy);
    if (bundle)
        ncref_curl.easy_setopt(easy, CURLOPT_PROXY_CAINFO, bundle);
    if (folder)
        ncref_curl.easy_setopt(easy, CURLOPT_PROXY_CAPATH, folder);
}

/* Returns the proxy, or null. Both options are always set, or libcurl would call getenv for each
 * request. */
static const char *apply_proxy(CURL *easy, const struct ncref_origin *origin)
{
    const char *proxy = ncref_rc_get("HTTP.PROXY.SERVER", origin->name);
    if (!proxy)
        proxy = ncref_rc_get("HTTP.PROXY_SERVER", origin->name);
    if (!proxy)
        proxy = origin->is_secure ? ncref_env_either("https_proxy", "HTTPS_PROXY")
                                  : ncref_env("http_proxy");
    if (!proxy)
        proxy = ncref_env_either("all_proxy", "ALL_PROXY");
    const char *exceptions = proxy ? ncref_env_either("no_proxy", "NO_PROXY") : NULL;
    ncref_curl.easy_setopt(easy, CURLOPT_PROXY, proxy ? proxy : "");
    ncref_curl.easy_setopt(easy, CURLOPT_NOPROXY, exceptions ? exceptions : "");
    ncref_curl.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (proxy)
        apply_proxy_authorities(easy, proxy);
    return proxy;
}

void ncref_options_apply(CURL *easy, struct ncref_origin *origin, const char *ca_bundle)
{
    const char *agent = ncref_rc_get("HTTP.USERAGENT", origin->name);
    ncref_curl.easy_setopt(easy, CURLOPT_USERAGENT, agent ? agent : "ncref/" NCREF_VERSION);
    ncref_curl.easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    ncref_curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    ncref_curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* never wait for an abandoned look-up */
    ncref_curl.easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    ncref_curl.easy_setopt(easy, CURLOPT_COOKIEFILE, ""); /* switches cookies on */
    ncref_curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    ncref_curl.easy_setopt(easy, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_BYTES);
    ncref_curl.easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, SEND_BUFFER_BYTES);
    ncref_curl.easy_setopt(easy, CURLOPT_TIMEOUT, ncref_rc_number("HTTP.TIMEOUT", origin->name));
    const char *proxy = apply_proxy(easy, origin);
    origin->may_use_proxy = proxy != NULL;
    origin->may_use_http2 =
        !proxy && ncref_curl.version_info(CURLVERSION_FIRST)->version_num >= LEAST_CURL_FOR_HTTP2;
    if (origin->is_secure)
        apply_tls(easy, origin, ca_bundle, proxy);
}
