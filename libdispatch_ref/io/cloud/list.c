/* Listing a bucket page by page: the objects of S3 and GCS, Azure's, or unfinished uploads. */
#include "io/cloud/bucket.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdlib.h>
#include <string.h>

/* The elements whose text is kept. Those before MARKER belong to one entry, the others to a page.
 */
enum field { NAME, SIZE, TAG, KIND, MARKER, ID_MARKER, IS_TRUNCATED, FIELDS };

struct dialect {
    const char *action;
    const char *marker_parameter;
    const char *fixed_parameters; /* which sort between "delimiter" and "prefix" */
    const char *root;
    const char *entry; /* these are below the root, or null */
    const char *folder;
    const char *fields[FIELDS];
};

static const struct dialect s3_objects = {
    .action = "list",
    .marker_parameter = "continuation-token",
    .fixed_parameters = "encoding-type=url&list-type=2",
    .root = "/ListBucketResult",
    .entry = "/Contents",
    .folder = "/CommonPrefixes/Prefix",
    .fields = {[NAME] = "/Contents/Key",
               [SIZE] = "/Contents/Size",
               [TAG] = "/Contents/ETag",
               [MARKER] = "/NextContinuationToken",
               [IS_TRUNCATED] = "/IsTruncated"},
};

static const struct dialect azure_objects = {
    .action = "list",
    .marker_parameter = "marker",
    .fixed_parameters = "comp=list&restype=container",
    .root = "/EnumerationResults",
    .entry = "/Blobs/Blob",
    .folder = "/Blobs/BlobPrefix/Name",
    .fields = {[NAME] = "/Blobs/Blob/Name",
               [SIZE] = "/Blobs/Blob/Properties/Content-Length",
               [TAG] = "/Blobs/Blob/Properties/Etag",
               [KIND] = "/Blobs/Blob/Properties/ResourceType",
               [MARKER] = "/NextMarker"},
};

static const struct dialect uploads = {
    .action = "list unfinished uploads",
    .marker_parameter = "key-marker",
    .root = "/ListMultipartUploadsResult",
    .entry = "/Upload",
    .fields = {[NAME] = "/Upload/Key",
               [TAG] = "/Upload/UploadId",
               [MARKER] = "/NextKeyMarker",
               [ID_MARKER] = "/NextUploadIdMarker",
               [IS_TRUNCATED] = "/IsTruncated"},
};

struct listing {
    const struct ncref_settings *settings;
    const struct dialect *dialect;
    enum ncref_depth depth;
    const char *start; /* of the names that are wanted in the folder */
    bool omits_prefix; /* from its requests, so the server lists the whole bucket */
    ncref_folder_visitor *visit;
    void *context;
    struct ncref_error *err;

    int status;
    struct ncref_buf bucket;
    struct ncref_buf prefix;
    struct ncref_buf fields[FIELDS];
    bool is_escaped;
    bool is_next_name_escaped; /* Azure does that to a name that XML cannot hold */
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

/* Null if the element was missing or empty. */
static const char *text_of(const struct listing *listing, enum field field)
{
    return listing->fields[field].size > 0 ? listing->fields[field].data : NULL;
}

static bool is(const char *text, const char *other)
{
    return other && strcmp(text, other) == 0;
}

static void set_field(struct listing *listing, enum field field, const char *text)
{
    struct ncref_buf *out = &listing->fields[field];
    ncref_buf_truncate(out, 0);
    if (field == NAME && listing->is_next_name_escaped) {
        listing->is_next_name_escaped = false;
        ncref_url_unescape(ncref_slice_of(text), out);
    } else if (field == NAME && listing->is_escaped) { /* as forms are, with '+' for a space */
        for (struct ncref_slice rest = ncref_slice_of(text); rest.size > 0;) {
            struct ncref_slice word = ncref_slice_take(&rest, '+');
            ncref_url_unescape(word, out);
            ncref_buf_puts(out, word.start[word.size] == '+' ? " " : "");
        }
    } else {
        ncref_buf_puts(out, text);
    }
    if (out->failed)
        listing->status = NCREF_FAIL_MEMORY(listing->err);
}

static void report(struct listing *listing, bool is_folder)
{
    struct ncref_buf *name = &listing->fields[NAME];
    if (listing->status != NC_NOERR || name->size <= listing->prefix.size ||
        memcmp(name->data, listing->prefix.data, listing->prefix.size) != 0)
        return;
    /* Empty objects stand for folders in a browser, and in Azure's hierarchical namespaces. */
    bool ends_as_folder = name->data[name->size - 1] == '/';
    if ((ends_as_folder && !is_folder) || is("directory", text_of(listing, KIND)))
        return;
    ncref_buf_truncate(name, name->size - ends_as_folder);
    const char *size = text_of(listing, SIZE);
    const char *tag = text_of(listing, TAG);
    struct ncref_folder_entry entry = {.name = name->data + listing->prefix.size,
                                       .size = size ? strtoull(size, NULL, 10) : 0,
                                       .is_folder = is_folder,
                                       .etag = tag ? tag : ""};
    if (entry.name[0] != '\0')
        listing->status = listing->visit(listing->context, &entry, listing->err);
}

static void on_element(void *context, const char *path, const char *text)
{
    struct listing *listing = context;
    const struct dialect *dialect = listing->dialect;
    path += 1 + strcspn(path + 1, "/");
    for (enum field field = 0; field < FIELDS; field++)
        if (is(path, dialect->fields[field]))
            set_field(listing, field, text);
    bool is_folder = is(path, dialect->folder);
    if (is_folder)
        set_field(listing, NAME, text);
    if (is_folder || is(path, dialect->entry)) {
        report(listing, is_folder);
        for (enum field field = 0; field < MARKER; field++)
            ncref_buf_truncate(&listing->fields[field], 0);
    } else if (is(path, "/Blobs/Blob/Name/@Encoded") ||
               is(path, "/Blobs/BlobPrefix/Name/@Encoded")) {
        listing->is_next_name_escaped = is(text, "true");
    }
}

/* For the page that the markers name. Signatures need the parameters sorted. */
static void append_query(const struct listing *listing, struct ncref_buf *query)
{
    const struct dialect *dialect = listing->dialect;
    ncref_query_add(query, dialect->marker_parameter, text_of(listing, MARKER));
    ncref_query_add(query, "delimiter", listing->depth == NCREF_CHILDREN ? "/" : NULL);
    if (dialect->fixed_parameters)
        ncref_buf_printf(query, "%s%s", query->size > 0 ? "&" : "", dialect->fixed_parameters);
    if (dialect != &uploads || (listing->prefix.size > 0 && !listing->omits_prefix)) {
        char *prefix =
            query->failed ? NULL : ncref_format("%s%s", listing->prefix.data, listing->start);
        query->failed |= !prefix;
        ncref_query_add(query, "prefix", prefix);
        free(prefix);
    }
    ncref_query_add(query, "upload-id-marker", text_of(listing, ID_MARKER));
    ncref_query_add(query, "uploads", dialect == &uploads ? "" : NULL);
}

static int fail(const struct listing *listing, const char *cause)
{
    return NCREF_FAIL(listing->err, NCREF_EFETCH, "%s: cannot %s: %s",
                      ncref_location_shown(listing->bucket.data).text, listing->dialect->action,
                      cause);
}

/* Visits one page, and replaces `query` with that of the next. After the last, it is empty. */
static int list_page(struct listing *listing, struct ncref_buf *query)
{
    struct ncref_exchange exchange = {.call.location = listing->bucket.data,
                                      .call.action = listing->dialect->action,
                                      .call.query = query->data,
                                      .root = listing->dialect->root};
    char encoding[8];
    listing->status = ncref_cloud_run(listing->settings, &exchange, listing->err);
    listing->is_escaped = ncref_xml_find(&exchange.answer, "/ListBucketResult/EncodingType",
                                         encoding, sizeof encoding) &&
                          is(encoding, "url");
    for (enum field field = 0; field < FIELDS; field++)
        ncref_buf_truncate(&listing->fields[field], 0);
    bool is_xml =
        listing->status == NC_NOERR && ncref_xml_walk(&exchange.answer, on_element, listing);
    ncref_buf_reset(&exchange.answer);
    NCREF_TRY(listing->status);
    if (!is_xml)
        return fail(listing, "the reply is not well-formed XML");

    /* The last page of uploads has markers too. */
    bool has_marker = text_of(listing, MARKER) || text_of(listing, ID_MARKER);
    bool has_more =
        is("true", text_of(listing, IS_TRUNCATED)) || (has_marker && listing->dialect != &uploads);
    struct ncref_buf next = {0};
    if (has_more)
        append_query(listing, &next);
    bool is_stuck = has_more && (!has_marker || is(query->data, next.data));
    ncref_buf_reset(query);
    *query = next;
    return is_stuck ? fail(listing, "the server does not say where the next page starts")
                    : NC_NOERR;
}

static int list_pages(struct listing *listing, const char *folder)
{
    struct ncref_buf query = {0};
    ncref_bucket_split(folder, &listing->bucket, &listing->prefix);
    query.failed = listing->bucket.failed || listing->prefix.failed;
    append_query(listing, &query);
    int status = NC_NOERR;
    while (status == NC_NOERR && (query.size > 0 || query.failed))
        status = query.failed ? NCREF_FAIL_MEMORY(listing->err) : list_page(listing, &query);
    ncref_buf_reset(&query);
    ncref_buf_reset(&listing->bucket);
    ncref_buf_reset(&listing->prefix);
    for (enum field field = 0; field < FIELDS; field++)
        ncref_buf_reset(&listing->fields[field]);
    return status;
}

int ncref_bucket_list(const struct ncref_settings *settings, const char *folder, const char *start,
                      enum ncref_depth depth, ncref_folder_visitor *visit, void *context,
                      struct ncref_error *err)
{
    bool is_azure = ncref_url_split(folder).scheme == NCREF_SCHEME_AZURE;
    struct listing listing = {.settings = settings,
                              .dialect = is_azure ? &azure_objects : &s3_objects,
                              .depth = depth,
                              .start = start,
                              .visit = visit,
                              .context = context,
                              .err = err};
    return list_pages(&listing, folder);
}

int ncref_bucket_list_uploads(const struct ncref_settings *settings, const char *folder,
                              bool omits_prefix, ncref_folder_visitor *visit, void *context,
                              struct ncref_error *err)
{
    struct listing listing = {.settings = settings,
                              .dialect = &uploads,
                              .depth = NCREF_DESCENDANTS,
                              .start = "",
                              .omits_prefix = omits_prefix,
                              .visit = visit,
                              .context = context,
                              .err = err};
    return list_pages(&listing, folder);
}
