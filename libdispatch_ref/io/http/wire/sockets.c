/* libcurl stops watching a connection after each request and starts again for the next. To save
 * those two system calls, a connection stays in the epoll set until it has an event that nobody
 * wants, or is closed. */
#include "io/http/wire/sockets.h"

#include "base/buf.h"
#include "base/checked.h"

#include <linux/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct ncref_socket {
    uint32_t events; /* as epoll has them */
    bool is_wanted;
    void *user;
    bool is_connection;   /* opened here, so that its closing is seen too */
    bool is_shared;       /* by the streams of HTTP/2 */
    atomic_size_t *tally; /* null once it no longer counts */
    union ncref_address peer;
};

static atomic_size_t open_count;

static struct ncref_socket *socket_for(struct ncref_sockets *sockets, int fd)
{
    size_t known = sockets->capacity;
    if (!NCREF_RESERVE(sockets->by_descriptor, sockets->capacity, (size_t)fd + 1))
        return NULL;
    memset(sockets->by_descriptor + known, 0,
           (sockets->capacity - known) * sizeof *sockets->by_descriptor);
    return &sockets->by_descriptor[fd];
}

static void set_events(struct ncref_sockets *sockets, int fd, uint32_t events)
{
    struct ncref_socket *socket = &sockets->by_descriptor[fd];
    if (socket->events == events)
        return;
    struct epoll_event event = {.events = events, .data.fd = fd};
    int operation = socket->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (events == 0)
        operation = EPOLL_CTL_DEL;
    /* A socket that cannot be watched stalls, and its call is tried again. */
    socket->events = epoll_ctl(sockets->epoll_fd, operation, fd, &event) == 0 ? events : 0;
}

static int on_interest(CURL *easy, curl_socket_t fd, int what, void *sockets, void *unused)
{
    (void)unused;
    struct ncref_socket *socket = socket_for(sockets, fd);
    if (!socket)
        return 0;
    socket->is_wanted = what != CURL_POLL_REMOVE && what != CURL_POLL_NONE;
    socket->user = NULL;
    if (socket->is_wanted) {
        if (!socket->is_shared)
            ncref_curl.easy_getinfo(easy, CURLINFO_PRIVATE, &socket->user);
        set_events(sockets, fd,
                   (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U));
    } else if (!socket->is_connection) {
        set_events(sockets, fd, 0);
    }
    return 0;
}

bool ncref_sockets_init(struct ncref_sockets *sockets, CURLM *multi)
{
    *sockets = (struct ncref_sockets){.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                      .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    /* Edge-triggered, so that it never needs reading. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = sockets->wake_fd};
    ncref_curl.multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    ncref_curl.multi_setopt(multi, CURLMOPT_SOCKETDATA, sockets);
    return sockets->epoll_fd >= 0 && sockets->wake_fd >= 0 &&
           epoll_ctl(sockets->epoll_fd, EPOLL_CTL_ADD, sockets->wake_fd, &event) == 0;
}

static void stop_counting(struct ncref_socket *socket)
{
    if (socket->tally)
        --*socket->tally;
    socket->tally = NULL;
}

void ncref_sockets_reset(struct ncref_sockets *sockets)
{
    for (size_t fd = 0; fd < sockets->capacity; fd++) {
        stop_counting(&sockets->by_descriptor[fd]);
        if (sockets->by_descriptor[fd].is_connection) {
            close((int)fd);
            open_count--;
        }
    }
    if (sockets->epoll_fd >= 0)
        close(sockets->epoll_fd);
    if (sockets->wake_fd >= 0)
        close(sockets->wake_fd);
    free(sockets->by_descriptor);
    *sockets = (struct ncref_sockets){.epoll_fd = -1, .wake_fd = -1};
}

void ncref_sockets_hang_up(struct ncref_sockets *sockets)
{
    for (size_t fd = 0; fd < sockets->capacity; fd++) {
        stop_counting(&sockets->by_descriptor[fd]);
        if (sockets->by_descriptor[fd].is_connection)
            (void)shutdown((int)fd, SHUT_RDWR);
    }
}

curl_socket_t ncref_socket_open(struct ncref_sockets *sockets, const struct curl_sockaddr *address,
                                atomic_size_t *tally)
{
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0)
        return CURL_SOCKET_BAD;
    struct ncref_socket *socket = socket_for(sockets, fd);
    if (!socket) {
        close(fd);
        return CURL_SOCKET_BAD;
    }
    *socket = (struct ncref_socket){.is_connection = true, .tally = tally};
    memcpy(&socket->peer, &address->addr, ncref_min(address->addrlen, sizeof socket->peer));
    ++*tally;
    open_count++;
    return fd;
}

int ncref_socket_close(void *argument, curl_socket_t fd)
{
    struct ncref_sockets *sockets = argument;
    if ((size_t)fd < sockets->capacity) {
        struct ncref_socket *socket = &sockets->by_descriptor[fd];
        set_events(sockets, fd, 0);
        stop_counting(socket);
        open_count -= socket->is_connection;
        *socket = (struct ncref_socket){0};
    }
    return close(fd);
}

size_t ncref_sockets_count(void)
{
    return open_count;
}

void *ncref_sockets_user(const struct ncref_sockets *sockets, int fd)
{
    return (size_t)fd < sockets->capacity ? sockets->by_descriptor[fd].user : NULL;
}

void ncref_socket_get_peer(const struct ncref_sockets *sockets, int fd, union ncref_address *peer)
{
    if ((size_t)fd < sockets->capacity && sockets->by_descriptor[fd].is_connection)
        *peer = sockets->by_descriptor[fd].peer;
}

int ncref_sockets_find(const struct ncref_sockets *sockets, const void *user)
{
    for (size_t fd = 0; fd < sockets->capacity; fd++)
        if (sockets->by_descriptor[fd].user == user && sockets->by_descriptor[fd].is_connection)
            return (int)fd;
    return -1;
}

void ncref_socket_share(struct ncref_sockets *sockets, const void *user)
{
    int fd = ncref_sockets_find(sockets, user);
    if (fd < 0)
        return;
    struct ncref_socket *socket = &sockets->by_descriptor[fd];
    stop_counting(socket);
    socket->is_shared = true;
    socket->user = NULL;
}

struct ncref_socket_traffic ncref_socket_traffic(int fd)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    (void)getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    return (struct ncref_socket_traffic){
        .round_trip_us =
            info.tcpi_min_rtt > 0 ? ncref_min(info.tcpi_min_rtt, info.tcpi_rtt) : info.tcpi_rtt,
        .moved = info.tcpi_data_segs_in + info.tcpi_bytes_acked};
}

int ncref_sockets_wait(const struct ncref_sockets *sockets, struct epoll_event *events,
                       int capacity, int timeout_ms)
{
    int count = epoll_wait(sockets->epoll_fd, events, capacity, timeout_ms);
    return count < 0 ? 0 : count;
}

void ncref_sockets_wake(const struct ncref_sockets *sockets)
{
    (void)eventfd_write(sockets->wake_fd, 1);
}

void ncref_sockets_serve(struct ncref_sockets *sockets, CURLM *multi,
                         const struct epoll_event *event)
{
    int fd = event->data.fd;
    if (fd == sockets->wake_fd)
        return;
    if (!sockets->by_descriptor[fd].is_wanted) {
        set_events(sockets, fd, 0);
        return;
    }
    /* A hang-up counts as input, so that what arrived before it is read. */
    int ready = (event->events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
    int running;
    ncref_curl.multi_socket_action(multi, fd, ready, &running);
}
