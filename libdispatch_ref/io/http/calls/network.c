#include "io/http/calls/network.h"

#include "base/checked.h"
#include "base/thread.h"
#include "io/http/wire/attempt.h"
#include "io/http/hosts/host.h"
#include "io/http/calls/inbox.h"
#include "io/http/wire/loop.h"
#include "io/http/calls/redirect.h"
#include "io/io.h"
#include "io/user.h"

#include <stdlib.h>
#include <sys/resource.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned lock_depth;
static atomic_bool is_running;

static struct {
    struct ncref_link delayed;
    struct ncref_link parked;
    struct ncref_link finished;
    uint64_t delayed_due_us;
    size_t most_connections;
    bool is_exiting;
} network;

void ncref_network_lock(void)
{
    if (lock_depth++ == 0)
        pthread_mutex_lock(&lock);
}

void ncref_network_unlock(void)
{
    if (--lock_depth == 0)
        pthread_mutex_unlock(&lock);
}

size_t ncref_network_most_connections(void)
{
    return network.most_connections;
}

void ncref_network_delay(struct ncref_call *call)
{
    call->state = NCREF_CALL_WAITING;
    ncref_list_append(&network.delayed, &call->link);
    network.delayed_due_us = ncref_min(network.delayed_due_us, call->due_us);
}

void ncref_network_park(struct ncref_call *call)
{
    call->state = NCREF_CALL_WAITING;
    ncref_list_append(&network.parked, &call->link);
}

void ncref_network_deliver(struct ncref_call *call)
{
    call->state = NCREF_CALL_FINISHED;
    ncref_list_append(&network.finished, &call->link);
}

static void move_all(struct ncref_link *from, struct ncref_link *to)
{
    ncref_list_init(to);
    if (ncref_list_is_empty(from))
        return;
    ncref_list_append(from, to);
    ncref_list_remove(from);
    ncref_list_init(from);
}

void ncref_network_promote(struct ncref_call *call)
{
    if (call->priority == NCREF_DEMAND)
        return;
    ncref_http_host_promote(call);
}

static void receive(struct ncref_call *call, unsigned wishes, uint64_t now_us)
{
    if (call->state == NCREF_CALL_FINISHED)
        return;
    if ((wishes & NCREF_WISH_CANCEL) && call->state == NCREF_CALL_ACTIVE) {
        ncref_attempt_break_off(call, NCREF_BREAK_TO_CANCEL);
        return;
    }
    if (wishes & NCREF_WISH_CANCEL) {
        ncref_http_host_unqueue(call);
        ncref_call_finish(call, NCREF_CANCELLED);
        return;
    }
    if (wishes & NCREF_WISH_PROMOTE)
        ncref_network_promote(call);
    if (call->state == NCREF_CALL_NEW) {
        call->submitted_us = now_us;
        ncref_call_route(call);
    }
}

static void resume_parked(void)
{
    struct ncref_link parked;
    move_all(&network.parked, &parked);
    NCREF_LIST_EACH (link, &parked) {
        ncref_list_remove(link);
        ncref_call_route(NCREF_CONTAINER_OF(link, struct ncref_call, link));
    }
}

static void read_inbox(uint64_t now_us)
{
    struct ncref_mail mail;
    ncref_inbox_take(&mail);
    for (size_t i = 0; i < mail.count; i++)
        receive(mail.items[i].call, mail.items[i].wishes, now_us);
    if (mail.should_resume)
        resume_parked();
}

static void route_due_calls(uint64_t now_us)
{
    if (now_us < network.delayed_due_us)
        return;
    network.delayed_due_us = NCREF_NEVER;
    NCREF_LIST_EACH (link, &network.delayed) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        if (call->due_us > now_us) {
            network.delayed_due_us = ncref_min(network.delayed_due_us, call->due_us);
        } else {
            ncref_list_remove(link);
            ncref_call_route(call);
        }
    }
}

static void start_attempts(uint64_t now_us, uint64_t *wake_us)
{
    int priorities = network.is_exiting ? NCREF_DEMAND + 1 : NCREF_PRIORITIES;
    for (int priority = 0; priority < priorities; priority++) {
        size_t kept_for_demands = priority == NCREF_AHEAD ? network.most_connections / 16 : 0;
        while (ncref_attempts_active() + kept_for_demands < network.most_connections) {
            struct ncref_call *call =
                ncref_http_hosts_next((enum ncref_priority)priority, now_us, wake_us);
            if (!call)
                break;
            ncref_call_start(call, now_us);
        }
    }
}

uint64_t ncref_network_schedule(bool reads_inbox, uint64_t now_us)
{
    uint64_t wake_us = NCREF_NEVER;
    if (reads_inbox)
        read_inbox(now_us);
    route_due_calls(now_us);
    ncref_http_hosts_measure(now_us);
    start_attempts(now_us, &wake_us);
    return ncref_min(wake_us, network.delayed_due_us);
}

void ncref_network_take_finished(struct ncref_link *finished)
{
    move_all(&network.finished, finished);
    if (ncref_list_is_empty(finished))
        return;
    ncref_io_lock();
    NCREF_LIST_EACH (link, finished) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        ncref_list_remove(&call->inbox_link);
        call->kind->detach_locked(call);
    }
    ncref_io_unlock();
}

void ncref_network_report(struct ncref_link *finished)
{
    struct ncref_jobs jobs = {0};
    NCREF_LIST_EACH (link, finished) {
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
    if (!is_running || lock_depth > 0 || !ncref_loops_hold(2))
        return;
    ncref_network_lock();
    network.is_exiting = true;
    ncref_loops_each(ncref_attempts_requeue_ahead);
    ncref_network_unlock();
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

static bool start_first_loop(void)
{
    static bool is_curl_ready; /* never cleaned up: the host shares it */
    if (!is_curl_ready) {
        is_curl_ready = ncref_curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK &&
                        atexit(stop_reading_ahead) == 0;
    }
    ncref_inbox_init();
    ncref_list_init(&network.delayed);
    ncref_list_init(&network.parked);
    ncref_list_init(&network.finished);
    network.delayed_due_us = NCREF_NEVER;
    network.most_connections = choose_most_connections();
    return is_curl_ready && ncref_attempts_init() && ncref_loops_start();
}

static int start_thread(struct ncref_error *err)
{
    ncref_curl_choose();
    NCREF_TRY(ncref_curl_check_version(err));
    if (!start_first_loop())
        return NCREF_FAIL(err, NCREF_EFETCH,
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
    int status = is_running ? NC_NOERR : start_thread(err);
    ncref_network_unlock();
    return status;
}

static void before_fork(void)
{
    (void)ncref_loops_hold(0);
    ncref_network_lock();
}

static void after_fork(void)
{
    ncref_network_unlock();
    ncref_loops_release();
}

static void start_child(void)
{
    is_running = false;
    ncref_inbox_init();
    ncref_loops_forget();
    ncref_http_hosts_forget_calls();
    ncref_redirects_forget_calls();
    after_fork();
}

NCREF_AT_LOAD(NCREF_LAYER_IO + 1) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, start_child);
}
