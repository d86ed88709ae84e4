/* libcurl stops watching a connection after each request and starts again for the next. To save
 * those two system calls, a connection stays in the epoll set until it has an event that nobody
 * wants, or is closed. */
#include "io/http/sockets.h"

#include "base/buf.h"
#include "base/checked.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct watch {
    uint32_t events; /* as epoll has them */
    bool is_wanted;
    bool is_connection; /* opened here, so that its closing is seen too */
};

static int epoll_fd = -1;
static int wake_fd = -1;
static struct watch *watches; /* by descriptor */
static size_t watch_capacity;

static struct watch *watch_for(int fd)
{
    size_t known = watch_capacity;
    if (!NCREF_RESERVE(watches, watch_capacity, (size_t)fd + 1))
        return NULL;
    memset(watches + known, 0, (watch_capacity - known) * sizeof *watches);
    return &watches[fd];
}

static void set_events(int fd, struct watch *watch, uint32_t events)
{
    if (watch->events == events)
        return;
    struct epoll_event event = {.events = events, .data.fd = fd};
    int operation = watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (events == 0)
        operation = EPOLL_CTL_DEL;
    /* A socket that cannot be watched stalls, and its call is tried again. */
    watch->events = epoll_ctl(epoll_fd, operation, fd, &event) == 0 ? events : 0;
}

static int on_interest(CURL *easy, curl_socket_t fd, int what, void *unused, void *unused_too)
{
    (void)easy;
    (void)unused;
    (void)unused_too;
    struct watch *watch = watch_for(fd);
    if (!watch)
        return 0;
    watch->is_wanted = what != CURL_POLL_REMOVE && what != CURL_POLL_NONE;
    if (watch->is_wanted)
        set_events(fd, watch,
                   (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U));
    else if (!watch->is_connection)
        set_events(fd, watch, 0);
    return 0;
}

bool ncref_sockets_init(CURLM *multi)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    /* Edge-triggered, so that it never needs reading. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = wake_fd};
    ncref_curl.multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    return epoll_fd >= 0 && wake_fd >= 0 &&
           epoll_ctl(epoll_fd, EPOLL_CTL_ADD, wake_fd, &event) == 0;
}

void ncref_sockets_reset(void)
{
    for (size_t fd = 0; fd < watch_capacity; fd++) {
        if (watches[fd].is_connection)
            close((int)fd);
        watches[fd] = (struct watch){0};
    }
    if (epoll_fd >= 0)
        close(epoll_fd);
    if (wake_fd >= 0)
        close(wake_fd);
    epoll_fd = -1;
    wake_fd = -1;
}

void ncref_sockets_hang_up(void)
{
    for (size_t fd = 0; fd < watch_capacity; fd++)
        if (watches[fd].is_connection)
            (void)shutdown((int)fd, SHUT_RDWR);
}

bool ncref_is_metadata_address(const struct sockaddr *address)
{
    static const uint8_t known[][4] = {
        {169, 254, 169, 254}, {169, 254, 170, 2}, {169, 254, 170, 23}, {100, 100, 100, 200}};
    static const uint8_t known_ipv6_prefixes[][4] = {{0xfd, 0x00, 0x0e, 0xc2},
                                                     {0xfd, 0x20, 0x00, 0xce}};
    const void *ipv4 = NULL;
    if (address->sa_family == AF_INET) {
        ipv4 = &((const struct sockaddr_in *)(const void *)address)->sin_addr;
    } else if (address->sa_family == AF_INET6) {
        const struct in6_addr *ipv6 =
            &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
        for (size_t i = 0; i < NCREF_COUNT_OF(known_ipv6_prefixes); i++)
            if (memcmp(ipv6, known_ipv6_prefixes[i], 4) == 0)
                return true;
        if (IN6_IS_ADDR_V4MAPPED(ipv6))
            ipv4 = ipv6->s6_addr + 12;
    }
    for (size_t i = 0; ipv4 && i < NCREF_COUNT_OF(known); i++)
        if (memcmp(ipv4, known[i], 4) == 0)
            return true;
    return false;
}

curl_socket_t ncref_socket_open(const struct curl_sockaddr *address)
{
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0)
        return CURL_SOCKET_BAD;
    struct watch *watch = watch_for(fd);
    if (!watch) {
        close(fd);
        return CURL_SOCKET_BAD;
    }
    *watch = (struct watch){.is_connection = true};
    return fd;
}

int ncref_socket_close(void *unused, curl_socket_t fd)
{
    (void)unused;
    if ((size_t)fd < watch_capacity) {
        set_events(fd, &watches[fd], 0);
        watches[fd] = (struct watch){0};
    }
    return close(fd);
}

int ncref_sockets_wait(struct epoll_event *events, int capacity, int timeout_ms)
{
    int count = epoll_wait(epoll_fd, events, capacity, timeout_ms);
    return count < 0 ? 0 : count;
}

void ncref_sockets_wake(void)
{
    (void)eventfd_write(wake_fd, 1);
}

void ncref_sockets_serve(CURLM *multi, const struct epoll_event *event)
{
    int fd = event->data.fd;
    if (fd == wake_fd)
        return;
    if (!watches[fd].is_wanted) {
        set_events(fd, &watches[fd], 0);
        return;
    }
    /* A hang-up counts as input, so that what arrived before it is read. */
    int ready = (event->events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
    int running;
    ncref_curl.multi_socket_action(multi, fd, ready, &running);
}
