/* libcurl's sockets in an epoll set. For the network thread. */
#ifndef NCREF_IO_HTTP_SOCKETS_H
#define NCREF_IO_HTTP_SOCKETS_H

#include "io/http/libcurl.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* Makes the epoll set and has `multi` report to it. Sets errno on failure. */
bool ncref_sockets_init(CURLM *multi);
/* Closes every descriptor without a word to the peers, as a forked child must. */
void ncref_sockets_reset(void);
/* Ends every connection, none of which may be in use. libcurl finds them dead and replaces them. */
void ncref_sockets_hang_up(void);

/* For CURLOPT_OPENSOCKETFUNCTION and CURLOPT_CLOSESOCKETFUNCTION. */
curl_socket_t ncref_socket_open(const struct curl_sockaddr *address);
int ncref_socket_close(void *unused, curl_socket_t fd);

/* Whether a cloud's instance metadata, and so its credentials, are served at this address. */
bool ncref_is_metadata_address(const struct sockaddr *address);

/* Touches nothing that another thread may use. Returns the number of events. */
int ncref_sockets_wait(struct epoll_event *events, int capacity, int timeout_ms);
/* Ends that wait, from any thread. */
void ncref_sockets_wake(void);
/* Lets libcurl act on an event. */
void ncref_sockets_serve(CURLM *multi, const struct epoll_event *event);

#endif
