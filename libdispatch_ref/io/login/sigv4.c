#include "io/login/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Uploads carry a cheaper checksum, in a header that is signed. */
#define PAYLOAD "UNSIGNED-PAYLOAD"

static const struct dialect {
    const char *name;
    const char *scope_end;
    const char *header_prefix;
    const char *date_header;
    const char *payload_header; /* null where the body must be signed too */
} dialects[] = {
    [NCREF_SIGN_FOR_S3] = {"AWS4", "s3/aws4_request", "x-amz-", "x-amz-date",
                           "x-amz-content-sha256"},
    [NCREF_SIGN_FOR_STS] = {"AWS4", "sts/aws4_request", "x-amz-", "x-amz-date", NULL},
    [NCREF_SIGN_FOR_GCS] = {"GOOG4", "storage/goog4_request", "x-goog-", "x-goog-date",
                            "x-goog-content-sha256"},
};

struct digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

static struct digest hmac(const void *key, size_t key_size, struct ncref_slice text, bool *failed)
{
    struct digest digest = {0};
    *failed |= !HMAC(EVP_sha256(), key, (int)key_size, (const unsigned char *)text.start, text.size,
                     digest.bytes, NULL);
    return digest;
}

static void append_hex(const struct digest *digest, struct ncref_buf *out)
{
    char *text = ncref_buf_extend(out, 2 * sizeof digest->bytes);
    for (size_t i = 0; text && i < sizeof digest->bytes; i++) {
        text[2 * i] = "0123456789abcdef"[digest->bytes[i] >> 4];
        text[2 * i + 1] = "0123456789abcdef"[digest->bytes[i] & 15];
    }
}

/* The key changes once a day, and takes four HMACs to derive. */
static struct digest signing_key(const char *dialect_name, const char *secret,
                                 struct ncref_slice scope, bool *failed)
{
    static char *known_source;
    static struct digest known_key;
    char *source = ncref_format("%s%s%.*s", dialect_name, secret, NCREF_SLICE_ARGS(scope));
    *failed |= !source;
    if (source && (!known_source || strcmp(source, known_source) != 0)) {
        size_t secret_size = strlen(source) - scope.size;
        known_key = hmac(source, secret_size, ncref_slice_take(&scope, '/'), failed);
        while (scope.size > 0)
            known_key =
                hmac(known_key.bytes, sizeof known_key, ncref_slice_take(&scope, '/'), failed);
        free(known_source);
        known_source = *failed ? NULL : strdup(source);
    }
    free(source);
    return known_key;
}

static int compare_names(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    size_t a_size = strcspn(a, ":");
    size_t b_size = strcspn(b, ":");
    int order = memcmp(a, b, a_size < b_size ? a_size : b_size);
    return order ? order : NCREF_ORDER(a_size, b_size);
}

/* Appends the signed headers to `request` and their names to `names`. */
static void append_headers(const char *prefix, const struct ncref_url *url,
                           const struct ncref_headers *headers, struct ncref_buf *request,
                           struct ncref_buf *names)
{
    static const char host_line[] = "host:";
    const char *lines[NCREF_MAX_HEADERS + 1] = {host_line};
    size_t count = 1;
    for (size_t i = 0; i < headers->count; i++) {
        const char *line = headers->text.data + headers->starts[i];
        if (strncmp(line, prefix, strlen(prefix)) == 0 ||
            strncmp(line, "content-", strlen("content-")) == 0)
            lines[count++] = line;
    }
    qsort((void *)lines, count, sizeof *lines, compare_names);
    for (size_t i = 0; i < count; i++) {
        struct ncref_slice value = ncref_slice_of(lines[i]);
        struct ncref_slice name = ncref_slice_take(&value, ':');
        value = lines[i] == host_line ? url->host : ncref_slice_trimmed(value);
        ncref_buf_printf(request, "%.*s:%.*s\n", NCREF_SLICE_ARGS(name), NCREF_SLICE_ARGS(value));
        ncref_buf_printf(names, "%s%.*s", i > 0 ? ";" : "", NCREF_SLICE_ARGS(name));
    }
}

/* The URL is already in its canonical form. */
static struct digest hash_request(const struct dialect *dialect, const struct ncref_call *call,
                                  const struct ncref_headers *headers, struct ncref_buf *names)
{
    struct ncref_url url = ncref_url_split(call->url);
    struct ncref_buf request = {0};
    struct digest digest = {0};
    ncref_buf_printf(&request, "%s\n%.*s\n%.*s\n", call->method ? call->method : "GET",
                     NCREF_SLICE_ARGS(url.path), NCREF_SLICE_ARGS(url.query));
    append_headers(dialect->header_prefix, &url, headers, &request, names);
    ncref_buf_printf(&request, "\n%s\n", ncref_slice_of(names->data).start);
    if (dialect->payload_header) {
        ncref_buf_puts(&request, PAYLOAD);
    } else {
        request.failed |= !SHA256(call->body, call->body_size, digest.bytes);
        append_hex(&digest, &request);
    }
    names->failed |=
        request.failed || !SHA256((unsigned char *)request.data, request.size, digest.bytes);
    ncref_buf_reset(&request);
    return digest;
}

void ncref_sigv4_sign(enum ncref_sigv4_service service, const struct ncref_sigv4_keys *keys,
                      const struct ncref_call *call, struct ncref_headers *headers)
{
    const struct dialect *dialect = &dialects[service];
    if (keys->token)
        ncref_headers_add(headers, "x-amz-security-token", keys->token);
    char stamp[sizeof "20000101T000000Z"] = "";
    time_t now = time(NULL);
    struct tm parts;
    (void)strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    ncref_headers_add(headers, dialect->date_header, stamp);
    if (dialect->payload_header)
        ncref_headers_add(headers, dialect->payload_header, PAYLOAD);
    if (headers->text.failed)
        return;

    struct ncref_buf names = {0};
    struct ncref_buf scope = {0};
    struct ncref_buf text = {0};
    struct digest digest = hash_request(dialect, call, headers, &names);
    ncref_buf_printf(&scope, "%.8s/%s/%s", stamp, keys->region, dialect->scope_end);
    ncref_buf_printf(&text, "%s-HMAC-SHA256\n%s\n%s\n", dialect->name, stamp,
                     ncref_slice_of(scope.data).start);
    append_hex(&digest, &text);
    bool failed = names.failed || scope.failed;
    struct digest key =
        signing_key(dialect->name, keys->secret, ncref_slice_of(scope.data), &failed);
    digest = hmac(key.bytes, sizeof key, ncref_slice_of(text.data), &failed);

    ncref_buf_truncate(&text, 0);
    ncref_buf_printf(&text,
                     "%s-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=", dialect->name,
                     keys->id, ncref_slice_of(scope.data).start, ncref_slice_of(names.data).start);
    append_hex(&digest, &text);
    ncref_headers_add(headers, "authorization", ncref_slice_of(text.data).start);
    headers->text.failed |= failed || text.failed;
    ncref_buf_reset(&names);
    ncref_buf_reset(&scope);
    ncref_buf_reset(&text);
}
