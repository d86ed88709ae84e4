/* Whether a host's next call may start, by what its path has shown (path.h) and what is already
 * under way (traffic.h). Each function needs the network lock. */
#ifndef NCREF_IO_HTTP_PACE_H
#define NCREF_IO_HTTP_PACE_H

#include "io/http/hosts/host.h"

/* If not, it may lower *wake_us to when that could change without any event. */
bool ncref_pace_allows(struct ncref_http_host *host, enum ncref_priority priority, uint64_t now_us,
                       uint64_t *wake_us);

/* A call has been given to a loop; a socket has been made for the host. */
void ncref_pace_note_start(struct ncref_call *call, size_t loop, uint64_t now_us);
void ncref_pace_note_socket(struct ncref_http_host *host, int fd);

/* Called often while the host has active calls. */
void ncref_pace_measure(struct ncref_http_host *host, uint64_t now_us);

#endif
