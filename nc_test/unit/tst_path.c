/* The decisions of io/http/hosts/path.c, on simulated links with a simulated clock. */
#include "io/http/hosts/path.h"

#include "base/checked.h"
#include "nc_test/unit/check.h"

#define MB UINT64_C(1000000)
#define REQUEST_BYTES (MB / 2)
#define TICK_US 1000
#define MOST_CONNECTIONS 128

struct link {
    uint64_t round_trip_us;
    uint64_t rate;            /* in bytes a second, for all connections */
    uint64_t connection_rate; /* and for each */
};

struct outcome {
    uint64_t rate;      /* in the second half of the time */
    size_t connections; /* the mean of those that were busy in it */
};

struct transfer {
    uint64_t left;
    uint64_t starts_us;
};

/* Starts requests while they fit the window, as a host with a long queue does. */
static size_t fill_window(struct ncref_path *path, struct transfer *transfers, uint64_t now_us,
                          uint64_t latency_us)
{
    size_t busy = 0;
    uint64_t due = 0;
    for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
        busy += transfers[i].left > 0;
        due += transfers[i].left;
    }
    for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
        if (transfers[i].left > 0)
            continue;
        if (due >= ncref_path_window(path) && due > 0)
            break;
        due += REQUEST_BYTES;
        ncref_path_note_request(path, REQUEST_BYTES, busy++ == 0, now_us);
        transfers[i] = (struct transfer){REQUEST_BYTES, now_us + latency_us};
    }
    if (ncref_path_wants_sample(path, now_us))
        ncref_path_sample(path, due, now_us);
    return busy;
}

static void carry(struct ncref_path *path, struct link link, struct transfer *transfers,
                  uint64_t now_us)
{
    uint64_t flowing = 0;
    for (size_t i = 0; i < MOST_CONNECTIONS; i++)
        flowing += transfers[i].left > 0 && transfers[i].starts_us <= now_us;
    uint64_t share = ncref_min(link.rate / ncref_max(flowing, 1), link.connection_rate);
    for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
        uint64_t bytes = transfers[i].starts_us <= now_us ? share * TICK_US / MB : 0;
        bytes = ncref_min(bytes, transfers[i].left);
        transfers[i].left -= bytes;
        path->received += bytes;
    }
}

static struct outcome run(struct ncref_path *path, struct link link, uint64_t from_s, uint64_t to_s)
{
    struct transfer transfers[MOST_CONNECTIONS] = {0};
    struct outcome outcome = {0};
    uint64_t latency_us = link.round_trip_us + 30000;
    uint64_t half_us = (from_s + to_s) * MB / 2;
    uint64_t received_at_half = 0;
    ncref_path_note_connection(path, link.round_trip_us, 1000);
    ncref_path_note_reply(path, latency_us, 0);
    for (uint64_t now_us = from_s * MB; now_us < to_s * MB; now_us += TICK_US) {
        size_t busy = fill_window(path, transfers, now_us, latency_us);
        carry(path, link, transfers, now_us);
        if (now_us <= half_us)
            received_at_half = path->received;
        else
            outcome.connections += busy;
    }
    outcome.connections /= (to_s * MB - half_us) / TICK_US;
    outcome.rate = (path->received - received_at_half) * 2 / (to_s - from_s);
    return outcome;
}

static void check_link(struct link link, size_t most_connections)
{
    struct ncref_path path = {0};
    ncref_path_init(&path, true);
    struct outcome outcome = run(&path, link, 0, 30);
    CHECK(outcome.rate >= link.rate / 10 * 9);
    CHECK(outcome.connections <= most_connections);
}

static void test_each_link_is_filled_with_few_connections(void)
{
    check_link((struct link){150000, MB / 2, 90 * MB}, 6);
    check_link((struct link){60000, 6 * MB, 90 * MB}, 8);
    check_link((struct link){30000, 125 * MB, 90 * MB}, 96);
    check_link((struct link){200, 6 * MB, 90 * MB}, 8); /* behind a proxy that is near */
}

static void test_a_host_that_limits_each_connection_gets_more(void)
{
    check_link((struct link){60000, 30 * MB, MB}, MOST_CONNECTIONS);
}

static void test_the_window_follows_a_link_that_changes(void)
{
    struct ncref_path path = {0};
    ncref_path_init(&path, true);
    struct link wide = {30000, 125 * MB, 90 * MB};
    struct link narrow = {30000, 3 * MB, 90 * MB};
    (void)run(&path, wide, 0, 10);
    CHECK(!ncref_path_may_be_narrow(&path));
    CHECK(run(&path, narrow, 10, 70).connections <= 8);
    CHECK(ncref_path_may_be_narrow(&path));
    CHECK(ncref_path_route(&path, 0).capacity < MB / 2);
    CHECK(run(&path, wide, 70, 80).rate >= wide.rate / 10 * 9);
}

/* Replies of one byte, as a check of versions gets, say nothing of how wide the link is. */
static void test_tiny_replies_leave_room_for_all_connections(void)
{
    struct ncref_path path = {0};
    ncref_path_init(&path, true);
    ncref_path_note_reply(&path, 30000, 0);
    for (uint64_t now_us = 1; now_us < 10 * MB; now_us += 30000) {
        ncref_path_note_request(&path, 1, now_us == 1, now_us);
        path.received += 12;
        if (ncref_path_wants_sample(&path, now_us))
            ncref_path_sample(&path, 12, now_us);
    }
    CHECK(ncref_path_is_measured(&path));
    CHECK(ncref_path_window(&path) >= MOST_CONNECTIONS);
}

static size_t connections_for(uint64_t handshake_us, size_t requests, size_t open,
                              uint64_t silent_us)
{
    struct ncref_path path = {0};
    ncref_path_init(&path, true);
    for (int i = 0; i < 100; i++)
        ncref_path_note_connection(&path, 1000, handshake_us);
    ncref_path_note_reply(&path, 30000, 0);
    return ncref_path_connections(&path, requests, open, silent_us);
}

static void test_connections_open_while_they_pay(void)
{
    CHECK_UINT(connections_for(50, 240, 0, 0), 240);
    CHECK_UINT(connections_for(4000, 4, 0, 0), 4);
    size_t dear = connections_for(4000, 240, 0, 0);
    CHECK(dear >= 30 && dear <= 80);
    CHECK(connections_for(40000, 240, 0, 0) < dear / 2);
    CHECK_UINT(connections_for(4000, 240, 120, 0), 120);
    CHECK_UINT(connections_for(4000, 240, 0, 2 * MB), 240);
}

int main(void)
{
    test_each_link_is_filled_with_few_connections();
    test_a_host_that_limits_each_connection_gets_more();
    test_the_window_follows_a_link_that_changes();
    test_tiny_replies_leave_room_for_all_connections();
    test_connections_open_while_they_pay();
    return check_summary();
}
