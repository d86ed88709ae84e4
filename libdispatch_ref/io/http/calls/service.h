/* What differs between plain HTTP and each cloud. All of it runs under the network lock. */
#ifndef NCREF_IO_HTTP_SERVICE_H
#define NCREF_IO_HTTP_SERVICE_H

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
    bool lacks_suffix_ranges;
    bool is_metadata; /* its first host may be a metadata service, which is barred to all others */
};

static inline bool ncref_call_asks_for_metadata(const struct ncref_call *call)
{
    return call->service->is_metadata && call->host == call->first_host;
}

/* Null if the location is no valid URL. */
const struct ncref_service *ncref_service_for(const char *location);

#endif
