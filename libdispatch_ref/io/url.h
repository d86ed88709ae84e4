/* The parts of a URL, and percent-encoding. */
#ifndef NCREF_IO_URL_H
#define NCREF_IO_URL_H

#include "base/buf.h"
#include "io/slice.h"

enum ncref_scheme {
    NCREF_SCHEME_NONE,
    NCREF_SCHEME_FILE,
    NCREF_SCHEME_HTTP,
    NCREF_SCHEME_HTTPS,
    NCREF_SCHEME_S3,
    NCREF_SCHEME_GS,
    NCREF_SCHEME_AZURE,
    NCREF_SCHEME_OTHER,
};

/* In a cloud URL, `host` is the bucket and `path` is plain text in which '?' and '#' mean nothing.
 * The exception is an Azure URL that ends in a shared access signature. */
struct ncref_url {
    enum ncref_scheme scheme;
    struct ncref_slice prefix; /* "https://" */
    struct ncref_slice user;   /* without '@' */
    struct ncref_slice host;   /* with the port */
    struct ncref_slice path;   /* with the leading '/' */
    struct ncref_slice query;  /* without '?' */
};

/* "scheme://host:port" in lower case, without a default port. */
struct ncref_url_origin {
    char text[288];
};

struct ncref_url ncref_url_split(const char *text);
bool ncref_url_is_web(const struct ncref_url *url);
/* Whether the host is spelled so that every parser sees the same one. */
bool ncref_url_has_valid_host(const struct ncref_url *url);
struct ncref_url_origin ncref_url_origin(const struct ncref_url *url);
/* The host without its port. */
struct ncref_slice ncref_url_host_name(const struct ncref_url *url);
/* Finds a parameter of a query or fragment whose name is among `names`. `value` may be null. */
bool ncref_query_find(struct ncref_slice query, const char *names, struct ncref_slice *value);
/* Appends a parameter to a query or form, unless `value` is null. */
void ncref_query_add(struct ncref_buf *query, const char *name, const char *value);

enum ncref_escaping {
    NCREF_ESCAPE_VALUE,   /* plain text, to one component */
    NCREF_ESCAPE_PATH,    /* plain text, keeping '/' */
    NCREF_ESCAPE_ILLEGAL, /* part of a URL as someone typed it: only what cannot be sent */
};
void ncref_url_escape(struct ncref_slice text, enum ncref_escaping escaping, struct ncref_buf *out);
/* Leaves %00 and malformed escapes as they are. */
void ncref_url_unescape(struct ncref_slice text, struct ncref_buf *out);
/* Appends an http or https URL as it is sent: escaped, and without user and fragment. */
void ncref_url_for_wire(const struct ncref_url *url, struct ncref_buf *out);

#endif
