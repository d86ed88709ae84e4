#include "io/http/hosts/traffic.h"

#include "base/checked.h"
#include "base/thread.h"

#include <stdatomic.h>

#define MOST_DUE_BYTES (64 * NCREF_GIB) /* so that sums fit */

void ncref_traffic_init(struct ncref_traffic *traffic)
{
    *traffic = (struct ncref_traffic){0};
    for (int priority = 0; priority < NCREF_PRIORITIES; priority++)
        ncref_list_init(&traffic->calls[priority]);
}

static bool is_unforeseen(const struct ncref_call *call)
{
    return call->priority == NCREF_DEMAND && !call->was_ahead;
}

void ncref_traffic_add(struct ncref_traffic *traffic, struct ncref_call *call, size_t loop,
                       uint64_t now_us)
{
    if (ncref_traffic_active(traffic) == 0) {
        traffic->heard_us = now_us;
        traffic->has_replied = false;
    }
    call->due_bytes = ncref_min(call->expected_bytes, MOST_DUE_BYTES);
    call->is_on_new_connection =
        traffic->loops[loop].attempts++ >= traffic->loops[loop].connections;
    call->is_connecting = call->is_on_new_connection;
    traffic->on_new_connections += call->is_on_new_connection;
    traffic->connecting += call->is_connecting;
    traffic->unforeseen += is_unforeseen(call);
    traffic->active[call->priority]++;
    ncref_list_append(&traffic->calls[call->priority], &call->link);
}

void ncref_traffic_note_connected(struct ncref_traffic *traffic, struct ncref_call *call)
{
    traffic->connecting -= call->is_connecting;
    call->is_connecting = false;
}

void ncref_traffic_note_reply(struct ncref_traffic *traffic, struct ncref_call *call,
                              uint64_t length)
{
    traffic->heard_us = ncref_now_us();
    traffic->has_replied = true;
    /* A server that ignores Range announces more than is taken from it. */
    if (length != NCREF_SIZE_UNKNOWN && (length < call->due_bytes || !call->is_resumable))
        call->due_bytes = ncref_min(length, MOST_DUE_BYTES);
}

void ncref_traffic_note_bytes(struct ncref_call *call, size_t count)
{
    uint64_t due = atomic_load_explicit(&call->due_bytes, memory_order_relaxed);
    atomic_store_explicit(&call->due_bytes, due - ncref_min(due, count), memory_order_relaxed);
}

void ncref_traffic_promote(struct ncref_traffic *traffic, struct ncref_call *call)
{
    traffic->active[NCREF_AHEAD]--;
    traffic->active[NCREF_DEMAND]++;
    ncref_list_remove(&call->link);
    ncref_list_append(&traffic->calls[NCREF_DEMAND], &call->link);
}

void ncref_traffic_remove(struct ncref_traffic *traffic, struct ncref_call *call, size_t loop)
{
    ncref_traffic_note_connected(traffic, call);
    traffic->loops[loop].attempts--;
    traffic->on_new_connections -= call->is_on_new_connection;
    traffic->unforeseen -= is_unforeseen(call);
    traffic->active[call->priority]--;
    ncref_list_remove(&call->link);
}

size_t ncref_traffic_open(const struct ncref_traffic *traffic)
{
    size_t open = 0;
    for (size_t i = 0; i < NCREF_MOST_LOOPS; i++)
        open += ncref_max(traffic->loops[i].connections, traffic->loops[i].attempts);
    return open;
}

uint64_t ncref_traffic_due_bytes_of(const struct ncref_traffic *traffic,
                                    enum ncref_priority priority)
{
    uint64_t bytes = 0;
    NCREF_LIST_EACH (link, &traffic->calls[priority]) {
        const struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        bytes += atomic_load_explicit(&call->due_bytes, memory_order_relaxed);
    }
    return bytes;
}

uint64_t ncref_traffic_due_bytes(const struct ncref_traffic *traffic)
{
    return ncref_traffic_due_bytes_of(traffic, NCREF_DEMAND) +
           ncref_traffic_due_bytes_of(traffic, NCREF_AHEAD);
}
