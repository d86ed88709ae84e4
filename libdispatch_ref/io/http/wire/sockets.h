/* One loop's sockets in an epoll set. For that loop's thread, unless it says otherwise. */
#ifndef NCREF_IO_HTTP_WIRE_SOCKETS_H
#define NCREF_IO_HTTP_WIRE_SOCKETS_H

#include "io/http/wire/libcurl.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/socket.h>

union ncref_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

struct ncref_sockets {
    int epoll_fd;
    int wake_fd;
    struct ncref_socket *by_descriptor;
    size_t capacity;
};

/* Makes the epoll set and has `multi` report to it. Sets errno on failure. */
bool ncref_sockets_init(struct ncref_sockets *sockets, CURLM *multi);
/* Closes every descriptor without a word to the peers, as a forked child must. */
void ncref_sockets_reset(struct ncref_sockets *sockets);
/* Ends every connection, none of which may be in use. libcurl finds them dead and replaces them. */
void ncref_sockets_hang_up(struct ncref_sockets *sockets);

/* For CURLOPT_OPENSOCKETFUNCTION and CURLOPT_CLOSESOCKETFUNCTION. A connection counts in *tally for
 * as long as it is open. */
curl_socket_t ncref_socket_open(struct ncref_sockets *sockets, const struct curl_sockaddr *address,
                                atomic_size_t *tally);
int ncref_socket_close(void *argument, curl_socket_t fd);
/* The open connections of all loops. From any thread. */
size_t ncref_sockets_count(void);

/* The CURLOPT_PRIVATE of the handle that waits for a socket, or null. */
void *ncref_sockets_user(const struct ncref_sockets *sockets, int fd);

/* Leaves *peer alone unless `fd` is a connection. */
void ncref_socket_get_peer(const struct ncref_sockets *sockets, int fd, union ncref_address *peer);

/* What the kernel knows of a connection. Zeroed if it tells nothing. */
struct ncref_socket_traffic {
    uint64_t round_trip_us;
    uint64_t moved; /* grows with each packet that brings data, and each byte that is confirmed */
};
struct ncref_socket_traffic ncref_socket_traffic(int fd);
/* The connection that `user` waits for, or -1. */
int ncref_sockets_find(const struct ncref_sockets *sockets, const void *user);
/* The connection of `user` speaks HTTP/2. From now on it has no one user, and is in no tally. */
void ncref_socket_share(struct ncref_sockets *sockets, const void *user);

/* Touches nothing that another thread may use. Returns the number of events. */
int ncref_sockets_wait(const struct ncref_sockets *sockets, struct epoll_event *events,
                       int capacity, int timeout_ms);
/* Ends that wait, from any thread. */
void ncref_sockets_wake(const struct ncref_sockets *sockets);
/* Lets libcurl act on an event. */
void ncref_sockets_serve(struct ncref_sockets *sockets, CURLM *multi,
                         const struct epoll_event *event);

#endif
