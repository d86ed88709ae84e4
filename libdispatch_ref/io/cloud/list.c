/* Listing a prefix page by page. S3 and GCS speak one dialect, Azure another. */
#include "io/cloud/bucket.h"
#include "io/cloud/services.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct dialect {
    const char *marker_parameter;
    const char *fixed_parameters; /* which sort between "delimiter" and "prefix" */
    const char *root;
    const char *object; /* these are below the root */
    const char *name;
    const char *size;
    const char *etag;
    const char *kind; /* or null */
    const char *folder;
    const char *marker;
};

static const struct dialect s3_dialect = {
    .marker_parameter = "continuation-token",
    .fixed_parameters = "encoding-type=url&list-type=2",
    .root = "/ListBucketResult",
    .object = "/Contents",
    .name = "/Contents/Key",
    .size = "/Contents/Size",
    .etag = "/Contents/ETag",
    .folder = "/CommonPrefixes/Prefix",
    .marker = "/NextContinuationToken",
};

static const struct dialect azure_dialect = {
    .marker_parameter = "marker",
    .fixed_parameters = "comp=list&restype=container",
    .root = "/EnumerationResults",
    .object = "/Blobs/Blob",
    .name = "/Blobs/Blob/Name",
    .size = "/Blobs/Blob/Properties/Content-Length",
    .etag = "/Blobs/Blob/Properties/Etag",
    .kind = "/Blobs/Blob/Properties/ResourceType",
    .folder = "/Blobs/BlobPrefix/Name",
    .marker = "/NextMarker",
};

struct listing {
    const struct ncref_settings *settings;
    const struct dialect *dialect;
    enum ncref_depth depth;
    ncref_folder_visitor *visit;
    void *context;
    struct ncref_error *err;
    int status;
    struct ncref_buf bucket;
    struct ncref_buf prefix;
    struct ncref_buf marker; /* of the next page; empty after the last */

    bool is_escaped;
    bool is_next_name_escaped; /* Azure does that to a name that XML cannot hold */
    bool is_truncated;
    struct ncref_buf name;
    uint64_t size;
    char etag[128];
    bool is_directory; /* in a hierarchical namespace, Azure lists each as an empty blob */
};

void ncref_bucket_split(const char *folder, struct ncref_buf *bucket, struct ncref_buf *prefix)
{
    struct ncref_url url = ncref_url_split(folder);
    if (ncref_azure_path_has_container(&url) && url.path.size > 0) {
        struct ncref_slice rest = {url.path.start + 1, url.path.size - 1};
        size_t size = 1 + ncref_slice_take(&rest, '/').size;
        url.path = (struct ncref_slice){url.path.start + size, url.path.size - size};
    }
    ncref_buf_append(bucket, folder, (size_t)(url.path.start - folder));
    if (url.query.size > 0)
        ncref_buf_printf(bucket, "?%.*s", NCREF_SLICE_ARGS(url.query));
    while (url.path.size > 0 && url.path.start[url.path.size - 1] == '/')
        url.path.size--;
    ncref_buf_puts(prefix, "");
    if (url.path.size > 0)
        ncref_buf_printf(prefix, "%.*s/", (int)url.path.size - 1, url.path.start + 1);
}

static void set_name(struct listing *listing, const char *text)
{
    ncref_buf_truncate(&listing->name, 0);
    if (listing->is_next_name_escaped) {
        listing->is_next_name_escaped = false;
        ncref_url_unescape(ncref_slice_of(text), &listing->name);
        return;
    }
    ncref_buf_puts(&listing->name, listing->is_escaped ? "" : text);
    /* S3 escapes as forms do, with '+' for a space. */
    for (struct ncref_slice rest = ncref_slice_of(text); listing->is_escaped && rest.size > 0;) {
        struct ncref_slice word = ncref_slice_take(&rest, '+');
        ncref_url_unescape(word, &listing->name);
        ncref_buf_puts(&listing->name, word.start[word.size] == '+' ? " " : "");
    }
}

static void report(struct listing *listing, bool is_folder)
{
    struct ncref_buf *name = &listing->name;
    if (name->failed)
        listing->status = NCREF_FAIL_MEMORY(listing->err);
    if (listing->status != NC_NOERR || name->size <= listing->prefix.size ||
        memcmp(name->data, listing->prefix.data, listing->prefix.size) != 0)
        return;
    bool ends_as_folder = name->data[name->size - 1] == '/';
    if (ends_as_folder && !is_folder) /* an empty object that stands for a folder in a browser */
        return;
    ncref_buf_truncate(name, name->size - ends_as_folder);
    struct ncref_folder_entry entry = {.name = name->data + listing->prefix.size,
                                       .size = is_folder ? 0 : listing->size,
                                       .is_folder = is_folder,
                                       .etag = is_folder ? "" : listing->etag};
    if (entry.name[0] != '\0')
        listing->status = listing->visit(listing->context, &entry, listing->err);
}

static void on_element(void *context, const char *path, const char *text)
{
    struct listing *listing = context;
    const struct dialect *dialect = listing->dialect;
    path += 1 + strcspn(path + 1, "/");
    if (strcmp(path, dialect->name) == 0) {
        set_name(listing, text);
    } else if (strcmp(path, dialect->size) == 0) {
        listing->size = strtoull(text, NULL, 10);
    } else if (strcmp(path, dialect->etag) == 0) {
        snprintf(listing->etag, sizeof listing->etag, "%s", text);
    } else if (dialect->kind && strcmp(path, dialect->kind) == 0) {
        listing->is_directory = strcmp(text, "directory") == 0;
    } else if (strcmp(path, dialect->object) == 0) {
        if (!listing->is_directory)
            report(listing, false);
        listing->is_directory = false;
        listing->etag[0] = '\0';
    } else if (strcmp(path, dialect->folder) == 0) {
        set_name(listing, text);
        report(listing, true);
    } else if (strcmp(path, dialect->marker) == 0) {
        ncref_buf_puts(&listing->marker, text);
    } else if (strcmp(path, "/Blobs/Blob/Name/@Encoded") == 0 ||
               strcmp(path, "/Blobs/BlobPrefix/Name/@Encoded") == 0) {
        listing->is_next_name_escaped = strcmp(text, "true") == 0;
    } else if (strcmp(path, "/IsTruncated") == 0) {
        listing->is_truncated = strcmp(text, "true") == 0;
    }
}

static void append_query(const struct listing *listing, struct ncref_buf *query)
{
    if (listing->marker.size > 0) {
        ncref_buf_printf(query, "%s=", listing->dialect->marker_parameter);
        ncref_url_escape(ncref_slice_of(listing->marker.data), NCREF_ESCAPE_VALUE, query);
        ncref_buf_puts(query, "&");
    }
    ncref_buf_printf(query,
                     "%s%s&prefix=", listing->depth == NCREF_CHILDREN ? "delimiter=%2F&" : "",
                     listing->dialect->fixed_parameters);
    ncref_url_escape(ncref_slice_of(listing->prefix.data), NCREF_ESCAPE_VALUE, query);
}

static int read_page(struct listing *listing, const struct ncref_buf *page)
{
    char encoding[8];
    struct ncref_buf earlier = listing->marker;
    listing->marker = (struct ncref_buf){0};
    listing->is_truncated = false;
    listing->is_escaped =
        ncref_xml_find(page, "/ListBucketResult/EncodingType", encoding, sizeof encoding) &&
        strcmp(encoding, "url") == 0;
    bool is_read = ncref_xml_walk(page, on_element, listing) && !listing->marker.failed;
    bool is_stuck = listing->marker.size == 0
                        ? listing->is_truncated
                        : earlier.size > 0 && strcmp(earlier.data, listing->marker.data) == 0;
    ncref_buf_reset(&earlier);
    NCREF_TRY(listing->status);
    if (!is_read || is_stuck)
        return NCREF_FAIL(listing->err, NCREF_EFETCH, "%s: cannot list: %s",
                          ncref_location_shown(listing->bucket.data).text,
                          is_read ? "the server does not say where the next page starts"
                                  : "the reply is not well-formed XML");
    return NC_NOERR;
}

static int list_page(struct listing *listing)
{
    if (listing->bucket.failed || listing->prefix.failed)
        return NCREF_FAIL_MEMORY(listing->err);
    struct ncref_buf query = {0};
    append_query(listing, &query);
    struct ncref_exchange exchange = {.location = listing->bucket.data,
                                      .action = "list",
                                      .query = query.data,
                                      .root = listing->dialect->root};
    int status = query.failed ? NCREF_FAIL_MEMORY(listing->err)
                              : ncref_cloud_run(listing->settings, &exchange, listing->err);
    if (status == NC_NOERR)
        status = read_page(listing, &exchange.answer);
    ncref_exchange_reset(&exchange);
    ncref_buf_reset(&query);
    return status;
}

int ncref_bucket_list(const struct ncref_settings *settings, const char *folder,
                      enum ncref_depth depth, ncref_folder_visitor *visit, void *context,
                      struct ncref_error *err)
{
    bool is_azure = ncref_url_split(folder).scheme == NCREF_SCHEME_AZURE;
    struct listing listing = {.settings = settings,
                              .dialect = is_azure ? &azure_dialect : &s3_dialect,
                              .depth = depth,
                              .visit = visit,
                              .context = context,
                              .err = err};
    ncref_bucket_split(folder, &listing.bucket, &listing.prefix);
    int status;
    do
        status = list_page(&listing);
    while (status == NC_NOERR && listing.marker.size > 0);
    ncref_buf_reset(&listing.bucket);
    ncref_buf_reset(&listing.prefix);
    ncref_buf_reset(&listing.marker);
    ncref_buf_reset(&listing.name);
    return status;
}
