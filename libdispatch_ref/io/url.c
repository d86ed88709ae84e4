#include "io/url.h"

#include "base/checked.h"

#include <openssl/crypto.h>
#include <string.h>

#define MAX_HOST_BYTES 260

static const struct {
    const char *prefix;
    enum ncref_scheme scheme;
} schemes[] = {
    {"https://", NCREF_SCHEME_HTTPS}, {"http://", NCREF_SCHEME_HTTP},
    {"s3://", NCREF_SCHEME_S3},       {"s3a://", NCREF_SCHEME_S3},
    {"gs://", NCREF_SCHEME_GS},       {"gcs://", NCREF_SCHEME_GS},
    {"az://", NCREF_SCHEME_AZURE},    {"abfs://", NCREF_SCHEME_AZURE},
    {"abfss://", NCREF_SCHEME_AZURE}, {"file://", NCREF_SCHEME_FILE},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_alphanumeric(char c)
{
    return is_digit(c) || (ncref_ascii_lower(c) >= 'a' && ncref_ascii_lower(c) <= 'z');
}

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static enum ncref_scheme split_scheme(const char *text, struct ncref_slice *prefix)
{
    size_t size = 0;
    while (is_alphanumeric(text[size]) || is_one_of(text[size], "+-.") ||
           (text[size] == ':' && text[size + 1] != '/')) /* fsspec's "cache::s3://" */
        size++;
    *prefix = (struct ncref_slice){text, 0};
    if (size == 0 || strncmp(text + size, "://", 3) != 0)
        return NCREF_SCHEME_NONE;
    prefix->size = size + 3;
    for (size_t i = 0; i < NCREF_COUNT_OF(schemes); i++)
        if (ncref_slice_is(*prefix, schemes[i].prefix))
            return schemes[i].scheme;
    return NCREF_SCHEME_OTHER;
}

static void split_query(struct ncref_url *url)
{
    struct ncref_slice query = url->path;
    if (ncref_url_is_web(url) || url->scheme == NCREF_SCHEME_OTHER) {
        query = ncref_slice_take(&url->path, '#');
        url->path = ncref_slice_take(&query, '?');
        url->query = query;
    } else if (url->scheme == NCREF_SCHEME_AZURE) {
        struct ncref_slice path = ncref_slice_take(&query, '?');
        if (ncref_query_find(query, "sig", NULL)) {
            url->path = path;
            url->query = query;
        }
    }
}

struct ncref_url ncref_url_split(const char *text)
{
    struct ncref_url url = {.user = {text, 0}, .host = {text, 0}, .query = {text, 0}};
    url.scheme = split_scheme(text, &url.prefix);
    const char *rest = text + url.prefix.size;
    if (url.scheme != NCREF_SCHEME_NONE && url.scheme != NCREF_SCHEME_FILE) {
        url.host = (struct ncref_slice){rest, strcspn(rest, "/?#")};
        const char *at = memrchr(rest, '@', url.host.size);
        rest += url.host.size;
        if (at) {
            url.user = (struct ncref_slice){url.host.start, (size_t)(at - url.host.start)};
            url.host = (struct ncref_slice){at + 1, (size_t)(rest - at - 1)};
        }
    }
    url.path = ncref_slice_of(rest);
    split_query(&url);
    return url;
}

bool ncref_url_is_web(const struct ncref_url *url)
{
    return url->scheme == NCREF_SCHEME_HTTP || url->scheme == NCREF_SCHEME_HTTPS;
}

struct ncref_slice ncref_url_host_name(const struct ncref_url *url)
{
    size_t end = url->host.size;
    while (end > 0 && is_digit(url->host.start[end - 1]))
        end--;
    if (end > 0 && url->host.start[end - 1] == ':')
        return (struct ncref_slice){url->host.start, end - 1};
    return url->host;
}

static bool is_name(struct ncref_slice name, bool may_be_international)
{
    for (size_t i = 0; i < name.size; i++) {
        char c = name.start[i];
        if (!is_alphanumeric(c) && !is_one_of(c, "-._") &&
            !(may_be_international && (unsigned char)c >= 0x80))
            return false;
    }
    return true;
}

static bool is_ipv6_literal(struct ncref_slice name)
{
    return name.size > 2 && name.start[0] == '[' && name.start[name.size - 1] == ']' &&
           strspn(name.start + 1, "0123456789abcdefABCDEF:.") == name.size - 2;
}

/* Ceph's TENANT:BUCKET. It is not HOST:PORT, nor KEY:SECRET@ with a '/' in the secret, which
 * messages would then show. */
static bool is_tenants_bucket(const struct ncref_url *url)
{
    struct ncref_slice bucket = url->host;
    struct ncref_slice tenant = ncref_slice_take(&bucket, ':');
    return url->scheme == NCREF_SCHEME_S3 && bucket.size > 0 && is_name(tenant, false) &&
           is_name(bucket, false) && ncref_url_host_name(url).size == url->host.size &&
           !memchr(url->path.start, '@', url->path.size);
}

bool ncref_url_has_valid_host(const struct ncref_url *url)
{
    if (url->host.size == 0 || url->host.size > MAX_HOST_BYTES)
        return false;
    if (ncref_url_is_web(url)) {
        struct ncref_slice name = ncref_url_host_name(url);
        return name.size > 0 && (is_name(name, true) || is_ipv6_literal(name));
    }
    bool user_fits = url->scheme == NCREF_SCHEME_AZURE || url->user.size == 0;
    return user_fits && is_name(url->user, false) &&
           (is_name(url->host, false) || is_tenants_bucket(url)) &&
           is_alphanumeric(url->host.start[0]) && (url->path.size == 0 || *url->path.start == '/');
}

struct ncref_url_origin ncref_url_origin(const struct ncref_url *url)
{
    struct ncref_slice host = url->host;
    struct ncref_slice name = ncref_url_host_name(url);
    struct ncref_slice port = {host.start + name.size, host.size - name.size};
    if (ncref_slice_is(port, url->scheme == NCREF_SCHEME_HTTPS ? ":443" : ":80"))
        host = name;

    struct ncref_url_origin origin;
    size_t size = 0;
    for (size_t i = 0; i < url->prefix.size && size + 1 < sizeof origin.text; i++)
        origin.text[size++] = ncref_ascii_lower(url->prefix.start[i]);
    for (size_t i = 0; i < host.size && size + 1 < sizeof origin.text; i++)
        origin.text[size++] = ncref_ascii_lower(host.start[i]);
    origin.text[size] = '\0';
    return origin;
}

bool ncref_query_find(struct ncref_slice query, const char *names, struct ncref_slice *value)
{
    while (query.size > 0) {
        struct ncref_slice parameter = ncref_slice_take(&query, '&');
        if (ncref_slice_is_among(ncref_slice_take(&parameter, '='), names)) {
            if (value)
                *value = parameter;
            return true;
        }
    }
    return false;
}

/* The byte that a %XX at this position stands for, or -1. */
static int escape_at(struct ncref_slice text, size_t i)
{
    if (text.start[i] != '%' || i + 2 >= text.size)
        return -1;
    int high = OPENSSL_hexchar2int((unsigned char)text.start[i + 1]);
    int low = OPENSSL_hexchar2int((unsigned char)text.start[i + 2]);
    return high < 0 || low < 0 ? -1 : 16 * high + low;
}

static bool needs_escape(struct ncref_slice text, size_t i, enum ncref_escaping escaping)
{
    char c = text.start[i];
    if (is_alphanumeric(c) || c == '-' || c == '.' || c == '_' || c == '~')
        return false;
    if (c == '/')
        return escaping == NCREF_ESCAPE_VALUE;
    return escaping != NCREF_ESCAPE_ILLEGAL ||
           !(is_one_of(c, "!$&'()*+,;=:@?[]") || escape_at(text, i) >= 0);
}

void ncref_url_escape(struct ncref_slice text, enum ncref_escaping escaping, struct ncref_buf *out)
{
    size_t copied = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!needs_escape(text, i, escaping))
            continue;
        ncref_buf_append(out, text.start + copied, i - copied);
        ncref_buf_printf(out, "%%%02X", (unsigned char)text.start[i]);
        copied = i + 1;
    }
    ncref_buf_append(out, text.start + copied, text.size - copied);
}

void ncref_url_unescape(struct ncref_slice text, struct ncref_buf *out)
{
    ncref_buf_puts(out, "");
    for (size_t i = 0; i < text.size; i++) {
        int escaped = escape_at(text, i);
        ncref_buf_append(out, escaped > 0 ? &(char){(char)escaped} : &text.start[i], 1);
        i += escaped > 0 ? 2 : 0;
    }
}

void ncref_url_for_wire(const struct ncref_url *url, struct ncref_buf *out)
{
    ncref_buf_puts(out, ncref_url_origin(url).text);
    ncref_url_escape(url->path.size ? url->path : ncref_slice_of("/"), NCREF_ESCAPE_ILLEGAL, out);
    if (url->query.size > 0) {
        ncref_buf_puts(out, "?");
        ncref_url_escape(url->query, NCREF_ESCAPE_ILLEGAL, out);
    }
}

void ncref_query_add(struct ncref_buf *query, const char *name, const char *value)
{
    if (!value)
        return;
    ncref_buf_printf(query, "%s%s=", query->size > 0 ? "&" : "", name);
    ncref_url_escape(ncref_slice_of(value), NCREF_ESCAPE_VALUE, query);
}
