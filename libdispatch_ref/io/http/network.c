#include "io/http/network.h"

#include "base/checked.h"
#include "base/settings.h"
#include "base/thread.h"
#include "io/http/attempt.h"
#include "io/http/host.h"
#include "io/http/inbox.h"
#include "io/http/redirect.h"
#include "io/http/sockets.h"
#include "io/user.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#define NEVER UINT64_MAX
#define EVENTS_A_TURN 32
#define STALL_CHECK_US 250000U
#define MOST_IDLE_US 15000000U
#define MOST_IDLE_US_AFTER_PUSHBACK 1000000U

/* Held while the thread works, but not while it sleeps or calls `done`. So fork and exit can wait
 * until libcurl and OpenSSL are at rest. It is taken before the io lock. */
static pthread_mutex_t working = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_running;

/* Under `working`. */
static struct {
    CURLM *multi;
    struct ncref_link delayed;
    struct ncref_link parked;
    struct ncref_link finished;
    uint64_t curl_due_us;
    uint64_t delayed_due_us;
    uint64_t stall_check_us;
    uint64_t busy_us;       /* when attempts last ran, or 0 once their connections were ended */
    size_t max_connections; /* over all hosts */
    bool is_exiting;
} loop;

void ncref_network_delay(struct ncref_call *call)
{
    call->state = NCREF_CALL_WAITING;
    ncref_list_append(&loop.delayed, &call->link);
    loop.delayed_due_us = ncref_min(loop.delayed_due_us, call->due_us);
}

void ncref_network_park(struct ncref_call *call)
{
    call->state = NCREF_CALL_WAITING;
    ncref_list_append(&loop.parked, &call->link);
}

void ncref_network_deliver(struct ncref_call *call)
{
    call->state = NCREF_CALL_FINISHED;
    ncref_list_append(&loop.finished, &call->link);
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
    call->priority = NCREF_DEMAND;
    if (call->state == NCREF_CALL_ACTIVE) {
        call->host->active[NCREF_AHEAD]--;
        call->host->active[NCREF_DEMAND]++;
    } else if (call->state == NCREF_CALL_QUEUED) {
        ncref_list_remove(&call->link);
        ncref_http_host_enqueue(call, false);
    }
}

static void receive(struct ncref_call *call, unsigned wishes, uint64_t now_us)
{
    if (call->state == NCREF_CALL_FINISHED)
        return;
    if (wishes & NCREF_WISH_CANCEL) {
        if (call->state == NCREF_CALL_ACTIVE)
            ncref_attempt_drop(call);
        ncref_list_remove(&call->link);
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
    move_all(&loop.parked, &parked);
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
    if (now_us < loop.delayed_due_us)
        return;
    loop.delayed_due_us = NEVER;
    NCREF_LIST_EACH (link, &loop.delayed) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        if (call->due_us > now_us) {
            loop.delayed_due_us = ncref_min(loop.delayed_due_us, call->due_us);
        } else {
            ncref_list_remove(link);
            ncref_call_route(call);
        }
    }
}

/* Returns the number started. */
static size_t start_attempts(uint64_t now_us, uint64_t *wake_us)
{
    size_t count = 0;
    int priorities = loop.is_exiting ? NCREF_DEMAND + 1 : NCREF_PRIORITIES;
    for (int priority = 0; priority < priorities; priority++) {
        size_t kept_for_demands = priority == NCREF_AHEAD ? loop.max_connections / 16 : 0;
        while (ncref_attempts_active() + kept_for_demands < loop.max_connections) {
            struct ncref_call *call =
                ncref_http_hosts_next((enum ncref_priority)priority, now_us, wake_us);
            if (!call)
                break;
            ncref_call_start(call, now_us);
            count++;
        }
    }
    return count;
}

static int on_curl_timer(CURLM *multi, long timeout_ms, void *unused)
{
    (void)multi;
    (void)unused;
    if (timeout_ms <= 0)
        loop.curl_due_us = timeout_ms == 0 ? 0 : NEVER;
    else
        loop.curl_due_us = ncref_now_us() + (uint64_t)timeout_ms * 1000;
    return 0;
}

static void run_curl_timers(void)
{
    int running;
    long timeout_ms = -1;
    ncref_curl.multi_socket_action(loop.multi, CURL_SOCKET_TIMEOUT, 0, &running);
    /* libcurl stays silent when its deadline has not moved, even if that one is now due. */
    ncref_curl.multi_timeout(loop.multi, &timeout_ms);
    (void)on_curl_timer(loop.multi, timeout_ms, NULL);
    ncref_attempts_reap();
}

/* Idle connections count against a server's limit, and would lock out this user's other processes,
 * such as forked workers. Returns when to look again. */
static uint64_t hang_up_if_idle(uint64_t now_us)
{
    if (loop.busy_us == 0)
        return NEVER;
    bool is_crowded = ncref_http_hosts_have_pushed_back();
    uint64_t due_us = loop.busy_us + (is_crowded ? MOST_IDLE_US_AFTER_PUSHBACK : MOST_IDLE_US);
    if (now_us < due_us)
        return due_us;
    ncref_sockets_hang_up();
    loop.busy_us = 0;
    return NEVER;
}

/* Returns when the next turn is due without any event. */
static uint64_t work(const struct epoll_event *events, int count)
{
    bool was_busy = ncref_attempts_active() > 0;
    for (int i = 0; i < count; i++)
        ncref_sockets_serve(loop.multi, &events[i]);
    ncref_attempts_reap();

    uint64_t now_us = ncref_now_us();
    if (now_us >= loop.stall_check_us && count < EVENTS_A_TURN) {
        ncref_attempts_end_stalled(now_us);
        loop.stall_check_us = now_us + STALL_CHECK_US;
    }
    read_inbox(now_us);
    route_due_calls(now_us);

    uint64_t wake_us = NEVER;
    bool has_started = start_attempts(now_us, &wake_us) > 0;
    if (was_busy || has_started)
        loop.busy_us = now_us;
    if (has_started || now_us >= loop.curl_due_us) {
        run_curl_timers();
        /* That may have ended attempts or looked a name up, and so made room. */
        if (start_attempts(ncref_now_us(), &wake_us) > 0)
            return 0;
    }
    if (ncref_attempts_active() > 0)
        wake_us = ncref_min(wake_us, ncref_min(loop.stall_check_us, loop.curl_due_us));
    else
        wake_us = ncref_min(wake_us, hang_up_if_idle(now_us));
    return ncref_min(wake_us, loop.delayed_due_us);
}

static void deliver(struct ncref_link *finished)
{
    if (ncref_list_is_empty(finished))
        return;
    ncref_io_lock();
    NCREF_LIST_EACH (link, finished) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        ncref_list_remove(&call->inbox_link);
        call->kind->detach_locked(call);
    }
    ncref_io_unlock();
    NCREF_LIST_EACH (link, finished) {
        struct ncref_call *call = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        call->kind->finish(call);
    }
}

/* Returns the timeout for epoll. */
static int prepare_sleep(uint64_t wake_us)
{
    uint64_t now_us = ncref_now_us();
    if (wake_us <= now_us || !ncref_inbox_may_sleep())
        return 0;
    return wake_us == NEVER ? -1
                            : (int)ncref_min(ncref_ceil_div(wake_us - now_us, 1000), INT32_MAX);
}

static void *run(void *unused)
{
    struct epoll_event events[EVENTS_A_TURN];
    for (int count = 0;;) {
        struct ncref_link finished;
        pthread_mutex_lock(&working);
        uint64_t wake_us = work(events, count);
        move_all(&loop.finished, &finished);
        pthread_mutex_unlock(&working);

        deliver(&finished);
        count = ncref_sockets_wait(events, EVENTS_A_TURN, prepare_sleep(wake_us));
    }
    return unused;
}

/* OpenSSL frees its state in an exit handler that runs after this one, so read-ahead has to stop
 * here. Demands are still served: the host's own handlers may read. */
static void stop_reading_ahead(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2; /* exit may come from a signal handler that interrupted a lock's owner */
    if (!is_running || pthread_mutex_timedlock(&working, &deadline) != 0)
        return;
    loop.is_exiting = true;
    ncref_attempts_requeue_ahead();
    pthread_mutex_unlock(&working);
}

/* Half of the process's descriptors stay the host program's. */
static size_t choose_max_connections(void)
{
    struct rlimit files = {.rlim_cur = 1024};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    uint64_t wanted = ncref_max(512, 2 * ncref_setting(NCREF_SETTING_CONNECTIONS));
    return ncref_max(1, ncref_min(wanted, files.rlim_cur / 2));
}

static bool open_loop(void)
{
    static bool is_curl_ready; /* never cleaned up: the host shares it */
    if (!is_curl_ready) {
        is_curl_ready = ncref_curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK &&
                        atexit(stop_reading_ahead) == 0;
    }
    loop.multi = is_curl_ready ? ncref_curl.multi_init() : NULL;
    if (!loop.multi || !ncref_attempts_init(loop.multi) || !ncref_sockets_init(loop.multi))
        return false;
    ncref_inbox_init();
    ncref_list_init(&loop.delayed);
    ncref_list_init(&loop.parked);
    ncref_list_init(&loop.finished);
    loop.curl_due_us = NEVER;
    loop.delayed_due_us = NEVER;
    loop.max_connections = choose_max_connections();
    ncref_curl.multi_setopt(loop.multi, CURLMOPT_TIMERFUNCTION, on_curl_timer);
    ncref_curl.multi_setopt(loop.multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    ncref_curl.multi_setopt(loop.multi, CURLMOPT_MAXCONNECTS, (long)loop.max_connections);
    ncref_curl.multi_setopt(loop.multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)loop.max_connections);
    return true;
}

static int start_thread(struct ncref_error *err)
{
    ncref_curl_choose();
    NCREF_TRY(ncref_curl_check_version(err));
    pthread_t thread;
    if (!open_loop() || !ncref_thread_start(&thread, run, NULL)) {
        ncref_sockets_reset();
        return NCREF_FAIL(err, NCREF_EFETCH,
                          "cannot start the network thread; check the limits on open files, "
                          "processes and memory");
    }
    pthread_detach(thread);
    is_running = true;
    return NC_NOERR;
}

int ncref_network_start(struct ncref_error *err)
{
    if (is_running)
        return NC_NOERR;
    (void)ncref_env_generation();
    pthread_mutex_lock(&working);
    int status = is_running ? NC_NOERR : start_thread(err);
    pthread_mutex_unlock(&working);
    return status;
}

static void before_fork(void)
{
    pthread_mutex_lock(&working);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&working);
}

static void start_child(void)
{
    is_running = false;
    ncref_inbox_init();
    ncref_sockets_reset();
    ncref_http_hosts_forget_calls();
    ncref_redirects_forget_calls();
    after_fork();
}

NCREF_AT_LOAD(NCREF_LAYER_IO + 1) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, start_child);
}
