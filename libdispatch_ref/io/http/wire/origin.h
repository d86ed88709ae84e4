/* A scheme, host and port, and the connections to it. Only wire/ writes this. */
#ifndef NCREF_IO_HTTP_WIRE_ORIGIN_H
#define NCREF_IO_HTTP_WIRE_ORIGIN_H

#include "base/checked.h"

#include <stdatomic.h>
#include <stdbool.h>

#define NCREF_MOST_LOOPS 8

struct ncref_origin {
    const char *name; /* "https://host:port" */
    bool is_secure;
    bool may_use_proxy;          /* as of the latest attempt */
    bool may_use_http2;          /* likewise */
    atomic_bool has_tls_session; /* that a new connection can resume */
    atomic_bool has_http2;       /* a handshake has agreed on it */
    struct {
        atomic_size_t connections; /* of HTTP/1.1 */
        size_t attempts;           /* under the network lock */
    } loops[NCREF_MOST_LOOPS];
};

/* The connections that are open or opening. */
static inline size_t ncref_origin_connections(const struct ncref_origin *origin)
{
    size_t open = 0;
    for (size_t i = 0; i < NCREF_MOST_LOOPS; i++)
        open += ncref_max(origin->loops[i].connections, origin->loops[i].attempts);
    return open;
}

#endif
