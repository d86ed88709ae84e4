#include "io/http/hosts/path.h"

#include "base/checked.h"

#define SECOND_US 1000000

/* Until it is measured, a host is taken for an object store. */
#define USUAL_FIRST_BYTE_US 30000
#define USUAL_CONNECTION_RATE (90 * NCREF_MIB)
#define USUAL_CAPACITY (8 * NCREF_MIB)
#define USUAL_TLS_HANDSHAKE_US 2000
#define USUAL_TCP_HANDSHAKE_US 100

/* Until the rate is measured, the window is a guess. One that is too large makes a narrow link drop
 * packets, so a far host must first show that it can send at a good pace. */
#define FIRST_WINDOW_NEAR (128 * NCREF_MIB)
#define FIRST_WINDOW_FAR (2 * NCREF_MIB)
#define FIRST_WINDOW_FAR_AND_WIDE (16 * NCREF_MIB)
#define WIDE_RATE (10 * NCREF_MIB)
#define FIRST_REQUESTS 4

/* The window in capacities. At the start, the rate is still doubling with each round trip. */
#define STARTING_CAPACITIES 3
#define STEADY_CAPACITIES 2
#define MOST_GAIN 64
/* Tiny replies give a tiny rate, whatever the link. */
#define LEAST_WINDOW (16 * NCREF_KIB)

#define BURST_BYTES (32 * NCREF_KIB) /* for each connection */
#define SHORTEST_BURST_US 1000
#define BURSTS_END_BYTES (2 * NCREF_MIB) /* later ones may have waited behind a lost packet */

/* A handshake lasts two round trips, and as long again on a busy server. */
#define HANDSHAKE_ROUND_TRIPS 4
#define LEAST_HANDSHAKES 4
/* A large read is planned for as many connections as open in this many times a request's time. */
#define OPENING_REQUESTS 3

#define SHORTEST_SAMPLE_US 10000
#define SHORTEST_PERIOD_US 250000
#define MOST_PERIODS_BETWEEN_PROBES 32

void ncref_path_init(struct ncref_path *path, bool is_secure)
{
    path->handshake_us = is_secure ? USUAL_TLS_HANDSHAKE_US : USUAL_TCP_HANDSHAKE_US;
    path->gain = 1;
    path->periods_between_probes = 1;
}

/* Moves a mean an eighth of the way to a new value. The first one stands alone. */
static uint64_t averaged(uint64_t mean, uint64_t value)
{
    return mean == 0 ? value : (7 * mean + value) / 8;
}

void ncref_path_note_round_trip(struct ncref_path *path, uint64_t round_trip_us)
{
    if (round_trip_us > 0 && (path->round_trip_us == 0 || round_trip_us < path->round_trip_us))
        path->round_trip_us = round_trip_us;
}

void ncref_path_note_connection(struct ncref_path *path, uint64_t round_trip_us,
                                uint64_t handshake_us)
{
    ncref_path_note_round_trip(path, round_trip_us);
    /* The first also pays for setting the libraries up. */
    if (path->handshakes++ > 0)
        path->handshake_us = ncref_max(averaged(path->handshake_us, handshake_us), 1);
}

static uint64_t latency_us(const struct ncref_path *path)
{
    return path->first_byte_us > 0 ? path->first_byte_us
                                   : path->round_trip_us + USUAL_FIRST_BYTE_US;
}

uint64_t ncref_path_capacity(const struct ncref_path *path)
{
    return path->rate / 1000 * (latency_us(path) / 100) / 10;
}

void ncref_path_note_reply(struct ncref_path *path, uint64_t first_byte_us, uint64_t bytes_before)
{
    bool met_no_queue = path->first_byte_us == 0 || bytes_before <= ncref_path_capacity(path);
    if (met_no_queue || first_byte_us < path->first_byte_us)
        path->first_byte_us = ncref_max(averaged(path->first_byte_us, first_byte_us), 1);
}

static struct ncref_stopwatch started(const struct ncref_path *path, uint64_t now_us)
{
    return (struct ncref_stopwatch){now_us, path->received};
}

static uint64_t rate_since(const struct ncref_path *path, struct ncref_stopwatch watch,
                           uint64_t now_us)
{
    return (path->received - watch.received) * 1000 / (now_us - watch.began_us) * 1000;
}

void ncref_path_note_request(struct ncref_path *path, uint64_t bytes, bool was_idle,
                             uint64_t now_us)
{
    path->request_bytes = averaged(path->request_bytes, bytes);
    if (was_idle) {
        path->sample = path->period = started(path, now_us);
        path->busy_samples = 0;
    }
}

static void settle(struct ncref_path *path)
{
    path->phase = NCREF_PATH_STEADY;
    path->steady_periods = 0;
    if (path->periods_between_probes < MOST_PERIODS_BETWEEN_PROBES)
        path->periods_between_probes *= 2;
}

/* Some hosts and paths limit each connection, and only a larger window shows that. So twice the
 * window is tried now and then, and kept if it brings a quarter more. If it does not, half of a
 * window that was widened so is tried, and kept if it brings nearly as much. */
static void end_period(struct ncref_path *path, uint64_t rate)
{
    bool has_grown = rate > path->period_rate + path->period_rate / 4;
    bool has_held = rate >= path->period_rate - path->period_rate / 8;
    path->period_rate = rate;
    path->rate = ncref_max(rate, (path->rate + rate) / 2);
    switch (path->phase) {
    case NCREF_PATH_STARTING:
        if (!has_grown)
            settle(path);
        break;
    case NCREF_PATH_STEADY:
        if (++path->steady_periods >= path->periods_between_probes)
            path->phase = NCREF_PATH_PROBING;
        break;
    case NCREF_PATH_PROBING:
        if (has_grown && path->gain < MOST_GAIN)
            path->gain *= 2;
        else if (path->gain > 1)
            path->phase = NCREF_PATH_EASING;
        else
            settle(path);
        break;
    case NCREF_PATH_EASING:
        path->gain /= has_held ? 2 : 1;
        settle(path);
        break;
    }
}

/* While TCP is starting, bytes come in a burst each round trip. Their pace shows early on how wide
 * the link is at least. A burst is long enough that whole records of TLS do not distort it. */
void ncref_path_note_burst(struct ncref_path *path, size_t connections, uint64_t now_us)
{
    uint64_t received = path->received;
    if (received > BURSTS_END_BYTES || now_us < path->burst.began_us + SHORTEST_BURST_US ||
        received - path->burst.received < connections * BURST_BYTES)
        return;
    uint64_t rate = rate_since(path, path->burst, now_us);
    if (path->phase == NCREF_PATH_STARTING)
        path->rate = ncref_max(path->rate, ncref_min(rate, path->burst_rate));
    path->burst_rate = rate;
    path->burst = started(path, now_us);
}

bool ncref_path_wants_sample(const struct ncref_path *path, uint64_t now_us)
{
    return now_us >= path->sample.began_us + ncref_max(path->round_trip_us, SHORTEST_SAMPLE_US);
}

void ncref_path_sample(struct ncref_path *path, uint64_t due_bytes, uint64_t now_us)
{
    path->busy_samples += due_bytes > ncref_path_capacity(path) ? 1 : -1;
    uint64_t rate = rate_since(path, path->sample, now_us);
    /* What waited behind a lost packet comes all at once, so a rate counts only if it lasts. */
    if (path->phase == NCREF_PATH_STARTING)
        path->rate = ncref_max(path->rate, ncref_min(rate, path->sample_rate));
    path->sample_rate = rate;
    path->sample = started(path, now_us);
    if (now_us < path->period.began_us + ncref_max(4 * latency_us(path), SHORTEST_PERIOD_US))
        return;
    if (path->busy_samples > 0 && path->received > path->period.received)
        end_period(path, rate_since(path, path->period, now_us));
    path->period = path->sample;
    path->busy_samples = 0;
}

bool ncref_path_is_near(const struct ncref_path *path)
{
    return path->round_trip_us > 0 && path->round_trip_us <= NCREF_NEAR_US;
}

bool ncref_path_may_be_narrow(const struct ncref_path *path)
{
    return ncref_path_is_measured(path) ? path->rate < USUAL_CONNECTION_RATE / 2
                                        : !ncref_path_is_near(path);
}

static uint64_t first_window(const struct ncref_path *path)
{
    if (ncref_path_is_near(path))
        return FIRST_WINDOW_NEAR;
    return ncref_max(path->rate > WIDE_RATE ? FIRST_WINDOW_FAR_AND_WIDE : FIRST_WINDOW_FAR,
                     FIRST_REQUESTS * path->request_bytes);
}

uint64_t ncref_path_window(const struct ncref_path *path)
{
    uint64_t capacity = ncref_path_capacity(path);
    if (path->phase == NCREF_PATH_STARTING)
        return ncref_max(STARTING_CAPACITIES * capacity, first_window(path));
    uint64_t least = ncref_max(path->request_bytes, LEAST_WINDOW);
    uint64_t window = ncref_max(STEADY_CAPACITIES * capacity, least) * path->gain;
    if (path->phase == NCREF_PATH_STEADY)
        return window;
    return path->phase == NCREF_PATH_PROBING ? 2 * window : window / 2;
}

static uint64_t request_us(const struct ncref_path *path)
{
    return latency_us(path) + path->request_bytes / (USUAL_CONNECTION_RATE / SECOND_US);
}

/* Handshakes take turns on a core, while requests wait side by side. A connection is likely to
 * serve the next read too, so only half its handshake is charged to these requests. */
size_t ncref_path_connections(const struct ncref_path *path, size_t requests, size_t open,
                              uint64_t silent_us)
{
    uint64_t round_us = ncref_max(request_us(path), silent_us);
    size_t best = requests;
    uint64_t best_us = UINT64_MAX;
    for (uint64_t rounds = 1; rounds <= requests && rounds * round_us < best_us; rounds++) {
        size_t connections = ncref_ceil_div(requests, rounds);
        uint64_t handshakes = connections - ncref_min(connections, open);
        uint64_t total_us = rounds * round_us + handshakes * path->handshake_us / 2;
        if (total_us < best_us) {
            best_us = total_us;
            best = connections;
        }
    }
    return ncref_max(best, open);
}

bool ncref_path_drains_soon(const struct ncref_path *path, size_t queued, size_t open,
                            uint64_t silent_us)
{
    return queued * ncref_max(request_us(path), silent_us) < open * path->round_trip_us * 2;
}

size_t ncref_path_handshakes_at_once(const struct ncref_path *path)
{
    uint64_t round_trip_us = path->round_trip_us > 0 ? path->round_trip_us : USUAL_FIRST_BYTE_US;
    return LEAST_HANDSHAKES + HANDSHAKE_ROUND_TRIPS * round_trip_us / path->handshake_us;
}

struct ncref_route ncref_path_route(const struct ncref_path *path, size_t open)
{
    /* A high rate may be all that this machine took so far, and less than the link's. */
    bool is_narrow = ncref_path_is_measured(path) && ncref_path_may_be_narrow(path);
    return (struct ncref_route){
        .connections =
            ncref_max(ncref_max(OPENING_REQUESTS * request_us(path) / path->handshake_us, open), 1),
        .capacity = is_narrow ? ncref_path_capacity(path)
                              : ncref_max(ncref_path_capacity(path), USUAL_CAPACITY),
    };
}
