/* What has been measured of the network path to one host, and how much is worth asking of it.
 *
 * Two limits follow from the measurements. The *window* bounds the bytes on their way to a few
 * times what the path holds, since more would only stand in a queue, in front of the next demand.
 * And a connection opens only if it saves more time than its handshake takes. All of it is under
 * the network lock, except where it says otherwise. */
#ifndef NCREF_IO_HTTP_HOSTS_PATH_H
#define NCREF_IO_HTTP_HOSTS_PATH_H

#include "io/io.h"

#include <stdatomic.h>

/* A host with a round trip of at most this is in the same building or cloud region, where links
 * are wide. */
#define NCREF_NEAR_US 3000

/* A stretch of time over which arriving bytes are counted. */
struct ncref_stopwatch {
    uint64_t began_us;
    uint64_t received;
};

struct ncref_path {
    _Atomic uint64_t received; /* bytes so far, counted without the lock */

    uint64_t round_trip_us; /* the shortest, or 0 */
    uint64_t first_byte_us; /* from a request to its reply, with no queue on the link; or 0 */
    uint64_t handshake_us;  /* of processor time, for a new connection */
    unsigned handshakes;
    uint64_t rate;          /* the best of late, in bytes a second; or 0 */
    uint64_t request_bytes; /* their mean size */

    struct ncref_stopwatch burst;
    uint64_t burst_rate; /* of the last */

    /* The window is tried out in periods during which the path is full. */
    enum { NCREF_PATH_STARTING, NCREF_PATH_STEADY, NCREF_PATH_PROBING, NCREF_PATH_EASING } phase;
    struct ncref_stopwatch sample, period;
    int busy_samples; /* of this period, less those in which the path was not full */
    uint64_t sample_rate, period_rate; /* of the last of each */
    unsigned gain;
    unsigned steady_periods, periods_between_probes;
};

void ncref_path_init(struct ncref_path *path, bool is_secure);

/* Needs no lock. */
static inline void ncref_path_note_bytes(struct ncref_path *path, size_t count)
{
    atomic_fetch_add_explicit(&path->received, count, memory_order_relaxed);
}
void ncref_path_note_round_trip(struct ncref_path *path, uint64_t round_trip_us);
void ncref_path_note_connection(struct ncref_path *path, uint64_t round_trip_us,
                                uint64_t handshake_us);
/* `bytes_before` were on their way when the request was sent. */
void ncref_path_note_reply(struct ncref_path *path, uint64_t first_byte_us, uint64_t bytes_before);
/* A request starts, perhaps after a time without any. */
void ncref_path_note_request(struct ncref_path *path, uint64_t bytes, bool was_idle,
                             uint64_t now_us);
/* These measure the rate, and are called often while requests are active. */
void ncref_path_note_burst(struct ncref_path *path, size_t connections, uint64_t now_us);
bool ncref_path_wants_sample(const struct ncref_path *path, uint64_t now_us);
void ncref_path_sample(struct ncref_path *path, uint64_t due_bytes, uint64_t now_us);

uint64_t ncref_path_window(const struct ncref_path *path);
/* What the path carries while a request waits for its first byte, as far as is known. */
uint64_t ncref_path_capacity(const struct ncref_path *path);
bool ncref_path_is_near(const struct ncref_path *path);
/* False for a host that is near, unless its link has shown itself to be narrow all the same. */
bool ncref_path_may_be_narrow(const struct ncref_path *path);
/* Whether the rate has stopped growing with the window, and so is that of the link. */
static inline bool ncref_path_is_measured(const struct ncref_path *path)
{
    return path->phase != NCREF_PATH_STARTING;
}

/* The number of connections that gets some requests done soonest, if `open` are open already. The
 * host has been silent for `silent_us`, so a request takes at least that long. */
size_t ncref_path_connections(const struct ncref_path *path, size_t requests, size_t open,
                              uint64_t silent_us);

/* Whether connections that are getting replies will empty a queue before a new one is ready. */
bool ncref_path_drains_soon(const struct ncref_path *path, size_t queued, size_t open,
                            uint64_t silent_us);

/* The TLS handshakes that keep a core busy. More would only hold up the replies behind them. */
size_t ncref_path_handshakes_at_once(const struct ncref_path *path);

/* What those who plan requests need to know. */
struct ncref_route ncref_path_route(const struct ncref_path *path, size_t open);

#endif
