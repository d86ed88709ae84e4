/* Starts the loops with the first call, and is what they do in each turn. */
#include "base/checked.h"
#include "base/thread.h"
#include "io/http/calls/route.h"
#include "io/http/calls/send.h"
#include "io/http/wire/loop.h"
#include "io/user.h"

#include <stdlib.h>
#include <sys/resource.h>

static atomic_bool is_running;
static size_t most_connections; /* over all hosts */
static bool is_exiting;

static void receive(struct ncref_call *call, unsigned changes, uint64_t now_us)
{
    if (call->verdict != NCREF_CONTINUE)
        return;
    if (changes & NCREF_CHANGE_CANCEL) {
        ncref_route_cancel(call);
        return;
    }
    if ((changes & NCREF_CHANGE_PROMOTE) && call->ticket.priority != NCREF_DEMAND) {
        ncref_queue_promote(&call->ticket);
        /* A follower goes through the queue again, and so promotes its leader. */
        if (ncref_shortcut_stop_following(call))
            ncref_queue_add(call->host, &call->ticket, false);
    }
    if (call->submitted_us == 0) {
        call->submitted_us = now_us;
        ncref_route_start(call);
    }
}

static void start_attempts(enum ncref_priority priority, uint64_t now_us, uint64_t *wake_us)
{
    size_t kept_for_demands = priority == NCREF_AHEAD ? most_connections / 16 : 0;
    while (ncref_loops_attempt_count() + kept_for_demands < most_connections) {
        struct ncref_call *call = ncref_call_of(ncref_queues_next(priority, now_us, wake_us));
        if (!call)
            break;
        if (!ncref_route_by_shortcut(call))
            ncref_call_send(call, now_us);
    }
}

static uint64_t schedule(bool is_first_loop, uint64_t now_us)
{
    if (is_first_loop && ncref_inbox_take(receive, now_us))
        ncref_routes_resume();
    uint64_t wake_us = ncref_routes_run_due(now_us);
    ncref_queues_measure(now_us);
    start_attempts(NCREF_DEMAND, now_us, &wake_us);
    if (!is_exiting)
        start_attempts(NCREF_AHEAD, now_us, &wake_us);
    return wake_us;
}

static void report(void)
{
    struct ncref_link finished;
    ncref_network_lock();
    ncref_routes_take_finished(&finished);
    ncref_inbox_detach(&finished);
    ncref_network_unlock();

    struct ncref_jobs jobs = {0};
    NCREF_LIST_EACH (link, &finished) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        call->kind->finish(call, &jobs);
    }
    if (jobs.count > 0)
        ncref_pool_submit_first(&jobs);
}

/* OpenSSL frees its state in an exit handler that runs after this one, so read-ahead has to stop
 * here. Demands are still served: the host's own handlers may read. */
static void stop_reading_ahead(void)
{
    /* exit may come from a signal handler that interrupted a lock's owner. */
    if (!is_running || !ncref_loops_hold(2))
        return;
    is_exiting = true;
    ncref_queues_break_off_ahead();
    ncref_loops_flush();
    ncref_loops_release();
}

/* Half of the process's descriptors stay the host program's. */
static size_t choose_most_connections(void)
{
    struct rlimit files = {.rlim_cur = 1024};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    uint64_t wanted = ncref_max(512, 2 * ncref_io_connections());
    return ncref_max(1, ncref_min(wanted, files.rlim_cur / 2));
}

static int start_first_loop(struct ncref_error *err)
{
    static const struct ncref_loop_hooks hooks = {
        .schedule = schedule, .report = report, .may_sleep = ncref_inbox_may_sleep};
    static bool is_curl_ready; /* never cleaned up: the host shares it */
    if (!is_curl_ready) {
        ncref_curl_choose();
        NCREF_TRY(ncref_curl_check_version(err));
        is_curl_ready = ncref_curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK &&
                        atexit(stop_reading_ahead) == 0;
    }
    ncref_inbox_init();
    ncref_routes_init();
    most_connections = choose_most_connections();
    if (!is_curl_ready || !ncref_loops_start(&hooks, most_connections))
        return NCREF_FAIL(err, NC_ENOMEM,
                          "cannot start the network thread; check the limits on open files, "
                          "processes and memory");
    is_running = true;
    return NC_NOERR;
}

int ncref_network_start(struct ncref_error *err)
{
    if (is_running)
        return NC_NOERR;
    (void)ncref_env_generation();
    ncref_network_lock();
    int status = is_running ? NC_NOERR : start_first_loop(err);
    ncref_network_unlock();
    return status;
}

static void before_fork(void)
{
    (void)ncref_loops_hold(0);
}

static void start_child(void)
{
    is_running = false;
    ncref_inbox_init();
    ncref_loops_forget();
    ncref_http_hosts_forget_calls();
    ncref_shortcuts_forget_calls();
    ncref_loops_release();
}

NCREF_AT_LOAD(NCREF_LAYER_IO + 1) static void watch_forks(void)
{
    pthread_atfork(before_fork, ncref_loops_release, start_child);
}
