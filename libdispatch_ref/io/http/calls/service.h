/* What differs between plain HTTP and each cloud. All of it runs under the network lock. */
#ifndef NCREF_IO_HTTP_CALLS_SERVICE_H
#define NCREF_IO_HTTP_CALLS_SERVICE_H

#include "io/http/calls/call.h"

enum ncref_addressing {
    NCREF_ADDRESS_READY,
    NCREF_ADDRESS_PENDING, /* the call is parked until ncref_inbox_resume */
    NCREF_ADDRESS_FAILED,
};

struct ncref_service {
    /* Appends the URL for the call's location. */
    enum ncref_addressing (*address)(struct ncref_call *call, struct ncref_buf *url);
    /* Adds the credentials, if any, that belong to call->host. */
    void (*authorize)(struct ncref_call *call, struct ncref_headers *headers);
    /* Optional. Sees each reply of the first host. True has a refused call start over. */
    bool (*reconsider)(struct ncref_call *call, const struct ncref_reply *reply);
    /* What to try when access is denied. */
    const char *(*advice)(const struct ncref_call *call);
    /* Optional. Whether the next attempt would carry a password. */
    bool (*has_password)(const struct ncref_call *call);
    /* Optional. Whether call->host, which has not been reached yet, is going to redirect. */
    bool (*is_known_gateway)(const struct ncref_call *call);
    bool lacks_suffix_ranges;
    bool is_metadata; /* its first host may be a metadata service, which is barred to all others */
};

#endif
