/* The count of one host's connections and active calls, and of the bytes on their way from it.
 * Each function needs the network lock, unless it says otherwise. */
#ifndef NCREF_IO_HTTP_TRAFFIC_H
#define NCREF_IO_HTTP_TRAFFIC_H

#include "io/http/calls/call.h"
#include "io/http/wire/loop.h"

struct ncref_traffic {
    struct ncref_link calls[NCREF_PRIORITIES];
    size_t active[NCREF_PRIORITIES];
    size_t unforeseen; /* demands that did not begin as read-ahead */
    size_t on_new_connections;
    size_t connecting; /* of those, the ones whose handshake is not over */
    struct {
        size_t connections;
        size_t attempts;
    } loops[NCREF_MOST_LOOPS];

    uint64_t heard_us; /* the last reply, or the end of the last idle time */
    bool has_replied;  /* since that idle time */
};

void ncref_traffic_init(struct ncref_traffic *traffic);

/* The course of an attempt on a loop. `length` is that of the reply's body, if known. */
void ncref_traffic_add(struct ncref_traffic *traffic, struct ncref_call *call, size_t loop,
                       uint64_t now_us);
void ncref_traffic_note_connected(struct ncref_traffic *traffic, struct ncref_call *call);
void ncref_traffic_note_reply(struct ncref_traffic *traffic, struct ncref_call *call,
                              uint64_t length);
/* Needs no lock. */
void ncref_traffic_note_bytes(struct ncref_call *call, size_t count);
/* The call is about to become a demand. */
void ncref_traffic_promote(struct ncref_traffic *traffic, struct ncref_call *call);
void ncref_traffic_remove(struct ncref_traffic *traffic, struct ncref_call *call, size_t loop);

static inline size_t ncref_traffic_active(const struct ncref_traffic *traffic)
{
    return traffic->active[NCREF_DEMAND] + traffic->active[NCREF_AHEAD];
}

/* The connections that are open or opening. */
size_t ncref_traffic_open(const struct ncref_traffic *traffic);
uint64_t ncref_traffic_due_bytes(const struct ncref_traffic *traffic);
uint64_t ncref_traffic_due_bytes_of(const struct ncref_traffic *traffic,
                                    enum ncref_priority priority);

#endif
