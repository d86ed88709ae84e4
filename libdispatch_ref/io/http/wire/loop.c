#include "io/http/wire/loop.h"

#include "base/checked.h"
#include "base/pool.h"
#include "base/thread.h"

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

struct loop {
    size_t number;

    /* Its thread's own. */
    CURLM *multi;
    struct ncref_sockets sockets;
    struct ncref_link running; /* the attempts that libcurl has */
    struct ncref_link ended;   /* those whose owners have yet to hear of it */
    size_t known_loops;        /* among which it last divided the connections */
    uint64_t curl_due_us;
    uint64_t stall_check_us;
    uint64_t busy_us; /* when attempts last ran, or 0 once their connections were ended */

    /* Under the network lock. */
    struct ncref_link unsent; /* attempts that it has yet to give to libcurl */
    size_t attempt_count;     /* in all three lists */
    bool has_breaks;          /* some are to be broken off */
    bool has_work;            /* unsent attempts, or ones to break off */
};

/* A loop holds its own while it works, but not while it sleeps or reports. The last is the network
 * lock. */
static pthread_mutex_t locks[NCREF_MOST_LOOPS + 1];

/* Under the network lock. A child keeps its parent's, untouched: cleaning them up would write into
 * the parent's TLS sessions. */
static struct loops {
    const struct ncref_loop_hooks *hooks;
    size_t most_connections;
    struct loop items[NCREF_MOST_LOOPS];
    size_t count;
    bool is_full; /* no further one may start */
    size_t attempt_count;
    struct loops *inherited;
} * loops;

static uint64_t most_idle_us = MOST_IDLE_US;
static _Thread_local struct loop *own_loop;

void ncref_network_lock(void)
{
    pthread_mutex_lock(&locks[NCREF_MOST_LOOPS]);
}

void ncref_network_unlock(void)
{
    pthread_mutex_unlock(&locks[NCREF_MOST_LOOPS]);
}

static struct ncref_attempt *attempt_of(struct ncref_link *link)
{
    return NCREF_CONTAINER_OF(link, struct ncref_attempt, link);
}

static int on_curl_timer(CURLM *multi, long timeout_ms, void *argument)
{
    struct loop *loop = argument;
    (void)multi;
    if (timeout_ms <= 0)
        loop->curl_due_us = timeout_ms == 0 ? 0 : NCREF_NEVER;
    else
        loop->curl_due_us = ncref_now_us() + (uint64_t)timeout_ms * 1000;
    return 0;
}

static void run_curl_timers(struct loop *loop)
{
    int running;
    long timeout_ms = -1;
    ncref_curl.multi_socket_action(loop->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    ncref_attempt_meter(NULL, -1);
    /* libcurl stays silent when its deadline has not moved, even if that one is now due. */
    ncref_curl.multi_timeout(loop->multi, &timeout_ms);
    (void)on_curl_timer(loop->multi, timeout_ms, loop);
}

static void stop(struct loop *loop, struct ncref_attempt *attempt, CURLcode result)
{
    attempt->result = result;
    ncref_attempt_remove(attempt, loop->multi);
    ncref_list_remove(&attempt->link);
    ncref_list_append(&loop->ended, &attempt->link);
}

/* Runs without the network lock. */
static void move_bytes(struct loop *loop, const struct epoll_event *events, int count)
{
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        ncref_attempt_meter(ncref_sockets_user(&loop->sockets, fd), fd);
        ncref_sockets_serve(&loop->sockets, loop->multi, &events[i]);
        ncref_attempt_meter(NULL, -1);
    }
    if (loop->curl_due_us != NCREF_NEVER && ncref_now_us() >= loop->curl_due_us)
        run_curl_timers(loop);
    int left;
    for (CURLMsg *message; (message = ncref_curl.multi_info_read(loop->multi, &left));) {
        char *attempt = NULL;
        ncref_curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
        if (message->msg == CURLMSG_DONE)
            stop(loop, (void *)attempt, message->data.result);
    }
}

static void report_ended(struct loop *loop)
{
    NCREF_LIST_EACH (link, &loop->ended) {
        struct ncref_attempt *attempt = attempt_of(link);
        ncref_list_remove(link);
        attempt->request.origin->loops[loop->number].attempts--;
        loop->attempt_count--;
        loops->attempt_count--;
        attempt->request.events->ended(attempt);
        ncref_attempt_free(attempt);
    }
}

static void break_off_stalled(struct loop *loop, uint64_t now_us)
{
    NCREF_LIST_EACH (link, &loop->running) {
        struct ncref_attempt *attempt = attempt_of(link);
        if (attempt->request.events->is_stalled(attempt, ncref_attempt_silence_us(attempt, now_us)))
            ncref_loops_break_off(attempt);
    }
    loop->stall_check_us = now_us + STALL_CHECK_US;
}

/* Each loop's libcurl keeps its own idle connections, so the loops divide the process's limit. */
static void limit_connections(struct loop *loop)
{
    long share = (long)ncref_ceil_div(loops->most_connections, loops->count);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, share);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, share);
    loop->known_loops = loops->count;
}

/* Gives up the network lock meanwhile. */
static void send_and_break_off(struct loop *loop)
{
    struct ncref_link unsent;
    ncref_list_move_all(&loop->unsent, &unsent);
    bool has_breaks = loop->has_breaks;
    loop->has_work = loop->has_breaks = false;
    if (loop->known_loops != loops->count)
        limit_connections(loop);
    ncref_network_unlock();
    NCREF_LIST_EACH (link, &unsent) {
        ncref_list_remove(link);
        ncref_list_append(&loop->running, link);
        if (!ncref_attempt_add(attempt_of(link), loop->multi))
            stop(loop, attempt_of(link), CURLE_OUT_OF_MEMORY);
    }
    if (has_breaks)
        NCREF_LIST_EACH (link, &loop->running)
            if (attempt_of(link)->should_break_off)
                stop(loop, attempt_of(link), CURLE_ABORTED_BY_CALLBACK);
    ncref_network_lock();
    report_ended(loop);
}

/* Idle connections count against a server's limit, and would lock out this user's other processes,
 * such as forked workers. Returns when to look again. */
static uint64_t hang_up_if_idle(struct loop *loop, uint64_t now_us)
{
    if (loop->busy_us == 0)
        return NCREF_NEVER;
    if (now_us < loop->busy_us + most_idle_us)
        return loop->busy_us + most_idle_us;
    ncref_sockets_hang_up(&loop->sockets);
    loop->busy_us = 0;
    return NCREF_NEVER;
}

void ncref_loops_hang_up_sooner(void)
{
    most_idle_us = MOST_IDLE_US_AFTER_PUSHBACK;
}

/* Returns when the next turn is due without any event. */
static uint64_t take_turn(struct loop *loop, bool has_more_events)
{
    bool was_busy = loop->attempt_count > 0;
    uint64_t now_us = ncref_now_us();
    report_ended(loop);
    if (now_us >= loop->stall_check_us && !has_more_events)
        break_off_stalled(loop, now_us);
    uint64_t wake_us = loops->hooks->schedule(loop->number == 0, now_us);
    if (loop->has_work) {
        send_and_break_off(loop);
        wake_us = 0;
    }
    if (was_busy || loop->attempt_count > 0)
        loop->busy_us = now_us;
    if (loop->attempt_count == 0)
        return ncref_min(wake_us, hang_up_if_idle(loop, now_us));
    return ncref_min(wake_us, ncref_min(loop->stall_check_us, loop->curl_due_us));
}

/* Returns the timeout for epoll. */
static int prepare_sleep(const struct loop *loop, uint64_t wake_us)
{
    uint64_t now_us = ncref_now_us();
    if (wake_us <= now_us || (loop->number == 0 && !loops->hooks->may_sleep()))
        return 0;
    return wake_us == NCREF_NEVER
               ? -1
               : (int)ncref_min(ncref_ceil_div(wake_us - now_us, 1000), INT32_MAX);
}

static void *run(void *argument)
{
    struct loop *loop = own_loop = argument;
    struct epoll_event events[EVENTS_A_TURN];
    for (int count = 0;;) {
        pthread_mutex_lock(&locks[loop->number]);
        move_bytes(loop, events, count);
        ncref_network_lock();
        uint64_t wake_us = take_turn(loop, count == EVENTS_A_TURN);
        ncref_network_unlock();
        pthread_mutex_unlock(&locks[loop->number]);

        loops->hooks->report();
        count =
            ncref_sockets_wait(&loop->sockets, events, EVENTS_A_TURN, prepare_sleep(loop, wake_us));
    }
    return NULL;
}

/* Null if that fails. */
static struct loop *start_loop(void)
{
    struct loop *loop = &loops->items[loops->count];
    *loop = (struct loop){
        .number = loops->count, .multi = ncref_curl.multi_init(), .curl_due_us = NCREF_NEVER};
    if (!loop->multi)
        return NULL;
    ncref_list_init(&loop->unsent);
    ncref_list_init(&loop->running);
    ncref_list_init(&loop->ended);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_curl_timer);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    ncref_curl.multi_setopt(loop->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_MULTIPLEX);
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

bool ncref_loops_start(const struct ncref_loop_hooks *hooks, size_t most_connections)
{
    struct loops *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return false;
    fresh->hooks = hooks;
    fresh->most_connections = most_connections;
    fresh->is_full = !ncref_curl_locks_cookies();
    fresh->inherited = loops;
    loops = fresh;
    return ncref_attempts_init() && start_loop() != NULL;
}

/* The connections that are open stay with their loops, so a further one needs room beside them. */
static bool may_start_another(void)
{
    size_t most = ncref_min(ncref_pool_threads() / THREADS_A_LOOP, NCREF_MOST_LOOPS);
    return !loops->is_full && loops->count < most &&
           ncref_sockets_count() + ATTEMPTS_A_LOOP < loops->most_connections / 2;
}

static bool has_idle_connection(const struct ncref_origin *origin, size_t loop)
{
    return origin->loops[loop].connections > origin->loops[loop].attempts;
}

static struct loop *loop_for(const struct ncref_origin *origin)
{
    struct loop *least_busy = loops->items;
    for (size_t i = 0; i < loops->count; i++) {
        if (has_idle_connection(origin, i))
            return &loops->items[i];
        if (loops->items[i].attempt_count < least_busy->attempt_count)
            least_busy = &loops->items[i];
    }
    if (least_busy->attempt_count < ATTEMPTS_A_LOOP || !may_start_another())
        return least_busy;
    struct loop *another = start_loop();
    loops->is_full = !another;
    return another ? another : least_busy;
}

static void notify(struct loop *loop)
{
    if (!loop->has_work && loop != own_loop)
        ncref_sockets_wake(&loop->sockets);
    loop->has_work = true;
}

void ncref_loops_send(struct ncref_attempt *attempt)
{
    struct ncref_origin *origin = attempt->request.origin;
    struct loop *loop = loop_for(origin);
    attempt->loop = loop->number;
    attempt->sockets = &loop->sockets;
    attempt->has_no_idle_connection = !has_idle_connection(origin, loop->number);
    origin->loops[loop->number].attempts++;
    loop->attempt_count++;
    loops->attempt_count++;
    ncref_list_append(&loop->unsent, &attempt->link);
    notify(loop);
}

void ncref_loops_break_off(struct ncref_attempt *attempt)
{
    struct loop *loop = &loops->items[attempt->loop];
    attempt->should_break_off = true;
    loop->has_breaks = true;
    notify(loop);
}

size_t ncref_loops_attempt_count(void)
{
    return loops->attempt_count;
}

void ncref_loops_wake_first(void)
{
    ncref_sockets_wake(&loops->items->sockets);
}

static void release(size_t held)
{
    while (held > 0)
        pthread_mutex_unlock(&locks[--held]);
}

bool ncref_loops_hold(int seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    for (size_t held = 0; held < NCREF_COUNT_OF(locks); held++) {
        if ((seconds > 0 ? pthread_mutex_timedlock(&locks[held], &deadline)
                         : pthread_mutex_lock(&locks[held])) != 0) {
            release(held);
            return false;
        }
    }
    return true;
}

void ncref_loops_release(void)
{
    release(NCREF_COUNT_OF(locks));
}

void ncref_loops_flush(void)
{
    for (size_t i = 0; i < loops->count; i++)
        send_and_break_off(&loops->items[i]);
}

void ncref_loops_forget(void)
{
    for (; loops && loops->count > 0; loops->count--)
        ncref_sockets_reset(&loops->items[loops->count - 1].sockets);
}

NCREF_AT_LOAD(NCREF_LAYER_IO) static void make_locks(void)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(locks); i++)
        pthread_mutex_init(&locks[i], NULL);
}
