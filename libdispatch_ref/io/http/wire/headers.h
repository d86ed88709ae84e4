/* A request's header lines. */
#ifndef NCREF_IO_HTTP_WIRE_HEADERS_H
#define NCREF_IO_HTTP_WIRE_HEADERS_H

#include "base/buf.h"

#define NCREF_MAX_HEADERS 16

/* Starts zeroed, and keeps its memory from one request to the next. */
struct ncref_headers {
    struct ncref_buf text; /* "name: value" lines, each with a NUL */
    size_t starts[NCREF_MAX_HEADERS];
    size_t count;
    bool is_invalid; /* a value held a control character, or there were too many */
};

/* `name` is in lower case, as signatures need it. */
void ncref_headers_add(struct ncref_headers *headers, const char *name, const char *value);
void ncref_headers_add_bearer(struct ncref_headers *headers, const char *token);
void ncref_headers_clear(struct ncref_headers *headers);

#endif
