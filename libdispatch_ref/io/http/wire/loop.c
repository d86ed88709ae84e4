#include "io/http/wire/loop.h"

#include "base/checked.h"
#include "base/pool.h"
#include "base/thread.h"
#include "io/http/wire/attempt.h"
#include "io/http/hosts/host.h"
#include "io/http/calls/inbox.h"
#include "io/http/calls/network.h"

#include <stdlib.h>
#include <time.h>

#define EVENTS_A_TURN 32
#define STALL_CHECK_US 250000U
#define MOST_IDLE_US 15000000U
#define MOST_IDLE_US_AFTER_PUSHBACK 1000000U

/* A further loop starts when each has this many attempts, which only a fast link comes to. */
#define ATTEMPTS_A_LOOP 16
/* Decoding takes several times the processor time of receiving. */
#define THREADS_A_LOOP 4

/* A loop holds its own while it works, but not while it sleeps or calls `done`. */
static pthread_mutex_t at_work[NCREF_MOST_LOOPS];

/* Under the network lock. A child keeps its parent's, untouched: cleaning them up would write into
 * the parent's TLS sessions. */
static struct loops {
    struct ncref_loop items[NCREF_MOST_LOOPS];
    size_t count;
    bool is_full; /* no more can start */
    struct loops *inherited;
} * loops;

static _Thread_local struct ncref_loop *own_loop;

static int on_curl_timer(CURLM *multi, long timeout_ms, void *argument)
{
    struct ncref_loop *loop = argument;
    (void)multi;
    if (timeout_ms <= 0)
        loop->curl_due_us = timeout_ms == 0 ? 0 : NCREF_NEVER;
    else
        loop->curl_due_us = ncref_now_us() + (uint64_t)timeout_ms * 1000;
    return 0;
}

static void run_curl_timers(struct ncref_loop *loop)
{
    int running;
    long timeout_ms = -1;
    ncref_curl.multi_socket_action(loop->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    ncref_attempts_meter(loop, NULL);
    /* libcurl stays silent when its deadline has not moved, even if that one is now due. */
    ncref_curl.multi_timeout(loop->multi, &timeout_ms);
    (void)on_curl_timer(loop->multi, timeout_ms, loop);
}

/* Runs without the network lock. */
static void move_bytes(struct ncref_loop *loop, const struct epoll_event *events, int count)
{
    for (int i = 0; i < count; i++) {
        ncref_attempts_meter(loop, ncref_sockets_user(&loop->sockets, events[i].data.fd));
        ncref_sockets_serve(&loop->sockets, loop->multi, &events[i]);
        ncref_attempts_meter(loop, NULL);
    }
    if (loop->curl_due_us != NCREF_NEVER && ncref_now_us() >= loop->curl_due_us)
        run_curl_timers(loop);
}

/* Idle connections count against a server's limit, and would lock out this user's other processes,
 * such as forked workers. Returns when to look again. */
static uint64_t hang_up_if_idle(struct ncref_loop *loop, uint64_t now_us)
{
    if (loop->busy_us == 0)
        return NCREF_NEVER;
    bool is_crowded = ncref_http_hosts_have_pushed_back();
    uint64_t due_us = loop->busy_us + (is_crowded ? MOST_IDLE_US_AFTER_PUSHBACK : MOST_IDLE_US);
    if (now_us < due_us)
        return due_us;
    ncref_sockets_hang_up(&loop->sockets);
    loop->busy_us = 0;
    return NCREF_NEVER;
}

/* Each loop's libcurl keeps its own idle connections, so the loops divide the process's limit. */
static void limit_connections(const struct ncref_loop *loop)
{
    long share = (long)ncref_ceil_div(ncref_network_most_connections(), loops->count);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, share);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, share);
}

/* Returns when the next turn is due without any event. */
static uint64_t take_turn(struct ncref_loop *loop, bool has_more_events)
{
    bool was_busy = loop->attempt_count > 0;
    uint64_t now_us = ncref_now_us();
    ncref_attempts_reap(loop);
    if (now_us >= loop->stall_check_us && !has_more_events) {
        ncref_attempts_end_stalled(loop, now_us);
        loop->stall_check_us = now_us + STALL_CHECK_US;
    }
    uint64_t wake_us = ncref_network_schedule(loop->number == 0, now_us);
    if (loop->has_mail) {
        loop->has_mail = false;
        limit_connections(loop);
        ncref_attempts_obey(loop);
        wake_us = 0;
    }
    if (was_busy || loop->attempt_count > 0)
        loop->busy_us = now_us;
    if (loop->attempt_count == 0)
        return ncref_min(wake_us, hang_up_if_idle(loop, now_us));
    return ncref_min(wake_us, ncref_min(loop->stall_check_us, loop->curl_due_us));
}

/* Returns the timeout for epoll. */
static int prepare_sleep(const struct ncref_loop *loop, uint64_t wake_us)
{
    uint64_t now_us = ncref_now_us();
    if (wake_us <= now_us || (loop->number == 0 && !ncref_inbox_may_sleep()))
        return 0;
    return wake_us == NCREF_NEVER
               ? -1
               : (int)ncref_min(ncref_ceil_div(wake_us - now_us, 1000), INT32_MAX);
}

static void *run(void *argument)
{
    struct ncref_loop *loop = own_loop = argument;
    struct epoll_event events[EVENTS_A_TURN];
    for (int count = 0;;) {
        struct ncref_link finished;
        pthread_mutex_lock(&at_work[loop->number]);
        move_bytes(loop, events, count);
        ncref_network_lock();
        uint64_t wake_us = take_turn(loop, count == EVENTS_A_TURN);
        ncref_network_take_finished(&finished);
        ncref_network_unlock();
        pthread_mutex_unlock(&at_work[loop->number]);

        ncref_network_report(&finished);
        count =
            ncref_sockets_wait(&loop->sockets, events, EVENTS_A_TURN, prepare_sleep(loop, wake_us));
    }
    return NULL;
}

/* Null if that fails. */
static struct ncref_loop *start_loop(void)
{
    struct ncref_loop *loop = &loops->items[loops->count];
    *loop = (struct ncref_loop){
        .number = loops->count, .multi = ncref_curl.multi_init(), .curl_due_us = NCREF_NEVER};
    if (!loop->multi)
        return NULL;
    ncref_list_init(&loop->unsent);
    ncref_list_init(&loop->attempts);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_curl_timer);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    pthread_t thread;
    if (!ncref_sockets_init(&loop->sockets, loop->multi) ||
        !ncref_thread_start(&thread, run, loop)) {
        ncref_sockets_reset(&loop->sockets);
        return NULL;
    }
    pthread_setname_np(thread, "ncref network");
    pthread_detach(thread);
    loops->count++;
    return loop;
}

bool ncref_loops_start(void)
{
    struct loops *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return false;
    fresh->inherited = loops;
    loops = fresh;
    return start_loop() != NULL;
}

/* The connections that are open stay with their loops, so a further one needs room beside them. */
static bool may_start_another(void)
{
    size_t most = ncref_min(ncref_pool_threads() / THREADS_A_LOOP, NCREF_MOST_LOOPS);
    return !loops->is_full && loops->count < most &&
           ncref_sockets_count() + ATTEMPTS_A_LOOP < ncref_network_most_connections() / 2;
}

struct ncref_loop *ncref_loop_for(const struct ncref_http_host *host)
{
    struct ncref_loop *least_busy = loops->items;
    for (size_t i = 0; i < loops->count; i++) {
        if (host->traffic.loops[i].connections > host->traffic.loops[i].attempts)
            return &loops->items[i];
        if (loops->items[i].attempt_count < least_busy->attempt_count)
            least_busy = &loops->items[i];
    }
    if (least_busy->attempt_count < ATTEMPTS_A_LOOP || !may_start_another())
        return least_busy;
    struct ncref_loop *another = start_loop();
    loops->is_full = !another;
    return another ? another : least_busy;
}

void ncref_loop_notify(struct ncref_loop *loop)
{
    if (!loop->has_mail && loop != own_loop)
        ncref_sockets_wake(&loop->sockets);
    loop->has_mail = true;
}

void ncref_loops_wake_first(void)
{
    ncref_sockets_wake(&loops->items->sockets);
}

bool ncref_loops_hold(int seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    for (size_t held = 0; held < NCREF_MOST_LOOPS; held++) {
        if ((seconds > 0 ? pthread_mutex_timedlock(&at_work[held], &deadline)
                         : pthread_mutex_lock(&at_work[held])) == 0)
            continue;
        while (held > 0)
            pthread_mutex_unlock(&at_work[--held]);
        return false;
    }
    return true;
}

void ncref_loops_release(void)
{
    for (size_t i = NCREF_MOST_LOOPS; i > 0; i--)
        pthread_mutex_unlock(&at_work[i - 1]);
}

void ncref_loops_each(void (*act)(struct ncref_loop *loop))
{
    for (size_t i = 0; loops && i < loops->count; i++)
        act(&loops->items[i]);
}

void ncref_loops_forget(void)
{
    for (; loops && loops->count > 0; loops->count--)
        ncref_sockets_reset(&loops->items[loops->count - 1].sockets);
}

NCREF_AT_LOAD(NCREF_LAYER_IO) static void make_locks(void)
{
    for (size_t i = 0; i < NCREF_MOST_LOOPS; i++)
        pthread_mutex_init(&at_work[i], NULL);
}
