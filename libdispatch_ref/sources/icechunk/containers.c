/* A container may name the server of its bucket. The repository chose that server, so it gets none
 * of the user's keys: its objects become plain web addresses, which any set could name as well. */
#include "sources/icechunk/containers.h"

#include "io/location.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>

#define MOST_CONTAINERS 1000
#define LONGEST_TEXT 4096
#define BY_NAME "vcc://"
#define TIGRIS_ENDPOINT "https://t3.storage.dev"

struct ncref_container {
    char *name;
    char *prefix; /* ends in '/' */
    char *root;   /* what stands for "scheme://bucket" in a target, or null to leave that */
};

int ncref_containers_use_remap(struct ncref_containers *containers,
                               const struct ncref_settings *settings, struct ncref_error *err)
{
    int status = ncref_remap_parse(settings->remap, &containers->remap, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "REMAP");
    return status;
}

void ncref_containers_reset(struct ncref_containers *containers)
{
    for (size_t i = 0; i < containers->count; i++) {
        free(containers->items[i].name);
        free(containers->items[i].prefix);
        free(containers->items[i].root);
    }
    free(containers->items);
    ncref_remap_reset(&containers->remap);
}

/* Whether s3:// leads there anyway. */
static bool is_usual_endpoint(const struct ncref_url *endpoint)
{
    static const char amazon[] = ".amazonaws.com";
    const char *chosen = ncref_env_either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    if (chosen) {
        struct ncref_url url = ncref_url_split(chosen);
        return strcmp(ncref_url_origin(&url).text, ncref_url_origin(endpoint).text) == 0;
    }
    struct ncref_slice host = endpoint->host;
    size_t size = strlen(amazon);
    return ncref_slice_starts_with(host, "s3") && host.size > size &&
           ncref_slice_is((struct ncref_slice){host.start + host.size - size, size}, amazon);
}

static void put_bucket_address(const char *endpoint, struct ncref_slice bucket,
                               bool force_path_style, struct ncref_buf *root)
{
    struct ncref_url url = ncref_url_split(endpoint);
    bool is_numeric =
        url.host.start[0] == '[' || strspn(url.host.start, "0123456789.:") >= url.host.size;
    /* A dot in the bucket's name would not fit the server's certificate. */
    bool is_in_path = force_path_style || is_numeric || memchr(bucket.start, '.', bucket.size);
    while (url.path.size > 0 && url.path.start[url.path.size - 1] == '/')
        url.path.size--;
    ncref_buf_append(root, url.prefix.start, url.prefix.size);
    if (!is_in_path)
        ncref_buf_printf(root, "%.*s.", NCREF_SLICE_ARGS(bucket));
    ncref_buf_printf(root, "%.*s%.*s", NCREF_SLICE_ARGS(url.host), NCREF_SLICE_ARGS(url.path));
    if (is_in_path)
        ncref_buf_printf(root, "/%.*s", NCREF_SLICE_ARGS(bucket));
}

static int find_root(const struct ncref_container_config *config, struct ncref_slice bucket,
                     struct ncref_buf *root, struct ncref_error *err)
{
    if (ncref_slice_is(config->store, "azure") && config->account.size > 0)
        ncref_buf_printf(root, "abfs://%.*s@%.*s.dfs.core.windows.net", NCREF_SLICE_ARGS(bucket),
                         NCREF_SLICE_ARGS(config->account));
    struct ncref_slice given = config->endpoint_url;
    if (given.size == 0 && ncref_slice_is(config->store, "tigris"))
        given = ncref_slice_of(TIGRIS_ENDPOINT);
    if (given.size == 0 || !ncref_slice_is_among(config->store, "s3,s3_compatible,tigris"))
        return NC_NOERR;
    bool has_scheme = memmem(given.start, given.size, "://", 3) != NULL;
    char *endpoint = ncref_format("%s%.*s", has_scheme ? "" : "https://", NCREF_SLICE_ARGS(given));
    if (!endpoint)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_url url = ncref_url_split(endpoint);
    int status = NC_NOERR;
    if (!ncref_url_is_web(&url) || !ncref_url_has_valid_host(&url))
        status = NCREF_FAIL(err, NCREF_EBROKEN, "a container's endpoint, %s, is no web address",
                            ncref_location_shown(endpoint).text);
    else if (is_usual_endpoint(&url))
        ncref_buf_printf(root, "s3://%.*s", NCREF_SLICE_ARGS(bucket));
    else
        put_bucket_address(endpoint, bucket, config->force_path_style, root);
    free(endpoint);
    return status;
}

int ncref_containers_add(struct ncref_containers *containers,
                         const struct ncref_container_config *config, struct ncref_error *err)
{
    /* Like Icechunk, this passes over the bare schemes that early repositories list. */
    struct ncref_slice prefix = config->url_prefix;
    const char *mark = prefix.size > 0 ? memmem(prefix.start, prefix.size, "://", 3) : NULL;
    if (!mark)
        return NC_NOERR;
    if (containers->count == MOST_CONTAINERS ||
        config->name.size + prefix.size + config->endpoint_url.size + config->account.size >
            LONGEST_TEXT)
        return NCREF_FAIL(err, NCREF_EBROKEN, "it passes the limit of %d containers of %d bytes",
                          MOST_CONTAINERS, LONGEST_TEXT);
    if (!NCREF_RESERVE(containers->items, containers->capacity, containers->count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_slice rest = {mark + 3, (size_t)(prefix.start + prefix.size - mark) - 3};
    struct ncref_buf root = {0};
    int status = find_root(config, ncref_slice_take(&rest, '/'), &root, err);
    struct ncref_container *added = &containers->items[containers->count++];
    *added = (struct ncref_container){
        .name = strndup(config->name.size > 0 ? config->name.start : "", config->name.size),
        .prefix = ncref_format("%.*s%s", NCREF_SLICE_ARGS(prefix),
                               prefix.start[prefix.size - 1] == '/' ? "" : "/"),
        .root = root.data,
    };
    return added->name && added->prefix && !root.failed ? status : NCREF_FAIL_MEMORY(err);
}

/* Appends the URL that a location stands for. */
static int expand(const struct ncref_containers *containers, struct ncref_slice location,
                  struct ncref_buf *url, struct ncref_error *err)
{
    if (ncref_slice_starts_with(location, BY_NAME)) {
        location.start += strlen(BY_NAME);
        location.size -= strlen(BY_NAME);
        struct ncref_slice name = ncref_slice_take(&location, '/');
        size_t i = 0;
        while (i < containers->count &&
               (strlen(containers->items[i].name) != name.size ||
                memcmp(containers->items[i].name, name.start, name.size) != 0))
            i++;
        if (i == containers->count || name.size == 0)
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "a chunk lies in the container \"%.*s\", which the repository's "
                              "configuration lacks",
                              NCREF_SLICE_ARGS(name));
        ncref_buf_puts(url, containers->items[i].prefix);
    }
    ncref_buf_append(url, location.start, location.size);
    return url->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

/* The root of the container with the longest prefix of `url`, or null. */
static const char *root_for(const struct ncref_containers *containers, const char *url)
{
    const char *root = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < containers->count; i++) {
        size_t size = strlen(containers->items[i].prefix);
        if (size > longest && strncmp(url, containers->items[i].prefix, size) == 0) {
            longest = size;
            root = containers->items[i].root;
        }
    }
    return root;
}

/* Icechunk's URLs have escapes, but ncref's names in buckets and on disk are plain text. */
static int put_target(const struct ncref_containers *containers, const char *url,
                      struct ncref_buf *target, struct ncref_error *err)
{
    struct ncref_url parts = ncref_url_split(url);
    const char *mark = strstr(url, "://");
    if (!mark || parts.scheme == NCREF_SCHEME_NONE)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk's location, \"%s\", is no URL",
                          ncref_location_shown(url).text);
    if (ncref_url_is_web(&parts)) {
        ncref_buf_puts(target, url);
        return NC_NOERR;
    }
    const char *slash = strchrnul(mark + 3, '/');
    struct ncref_slice path = {slash, strcspn(slash, "?#")};
    size_t start = target->size;
    if (ncref_slice_starts_with(ncref_slice_of(url), "azure://"))
        ncref_buf_printf(target, "az%.*s", (int)(slash - mark), mark);
    else if (parts.scheme != NCREF_SCHEME_FILE)
        ncref_buf_append(target, url, (size_t)(slash - url));
    else if (!memmem(path.start, path.size, "%25", 3)) /* or its escapes would be undone twice */
        ncref_buf_puts(target, "file://");
    ncref_url_unescape(path, target);

    /* The user's REMAP goes by the name that the repository shows, and has the last word. */
    const char *root = root_for(containers, url);
    const char *rest = NULL;
    if (!root || target->size == start || target->failed ||
        ncref_remap_find(&containers->remap, target->data + start, &rest))
        return NC_NOERR;
    ncref_buf_truncate(target, start);
    ncref_buf_puts(target, root);
    if (ncref_slice_starts_with(ncref_slice_of(root), "http"))
        ncref_buf_append(target, path.start, path.size);
    else
        ncref_url_unescape(path, target);
    return NC_NOERR;
}

int ncref_containers_target(const struct ncref_containers *containers, struct ncref_slice location,
                            struct ncref_buf *target, struct ncref_error *err)
{
    if (location.size == 0 || location.size > LONGEST_TEXT ||
        memchr(location.start, '\0', location.size))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "a chunk's location is empty, holds a NUL or passes %d bytes",
                          LONGEST_TEXT);
    struct ncref_buf url = {0};
    int status = expand(containers, location, &url, err);
    if (status == NC_NOERR)
        status = put_target(containers, url.data, target, err);
    ncref_buf_reset(&url);
    ncref_buf_puts(target, "");
    return status == NC_NOERR && target->failed ? NCREF_FAIL_MEMORY(err) : status;
}
