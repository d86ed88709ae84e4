/* An attempt: a single request, on a libcurl handle that is reused. It knows nothing of redirects
 * or retries, and tells its owner of each step through callbacks. loop.h runs it. */
#ifndef NCREF_IO_HTTP_WIRE_ATTEMPT_H
#define NCREF_IO_HTTP_WIRE_ATTEMPT_H

#include "base/list.h"
#include "io/http/wire/headers.h"
#include "io/http/wire/origin.h"
#include "io/http/wire/reply.h"
#include "io/http/wire/sockets.h"

struct ncref_attempt;

struct ncref_attempt_events {
    /* These come from inside libcurl, on the loop's thread and without the network lock. With
     * false, the first has libcurl try another address, and the last two end the attempt. */
    bool (*connecting)(const struct ncref_attempt *attempt, union ncref_address *address);
    void (*opened)(const struct ncref_attempt *attempt);
    void (*connected)(const struct ncref_attempt *attempt); /* also on a reused connection */
    bool (*replied)(struct ncref_attempt *attempt);         /* the headers are complete */
    bool (*received)(const struct ncref_attempt *attempt, const uint8_t *bytes, size_t size);

    /* These come with the network lock. True from the first breaks the attempt off. */
    bool (*is_stalled)(const struct ncref_attempt *attempt, uint64_t silent_us);
    void (*ended)(struct ncref_attempt *attempt); /* the attempt is gone after this */
};

/* All that it points to must last until the attempt has ended. */
struct ncref_attempt_request {
    const struct ncref_attempt_events *events;
    void *owner;
    struct ncref_origin *origin;
    const char *url;
    const char *method; /* null for GET */
    const void *body;
    size_t body_size;
    const char *ca_bundle; /* or null */
    bool is_for_metadata;  /* it may go to a cloud's metadata service, which is barred to others */
    bool needs_new_connection;
    bool offers_http2;
};

/* Higher parts only read it. */
struct ncref_attempt {
    struct ncref_attempt_request request;
    struct ncref_handle *handle;

    /* Written by loop.c. */
    struct ncref_link link;
    size_t loop;
    struct ncref_sockets *sockets;
    bool has_no_idle_connection; /* its loop had none to the origin when it started */
    atomic_bool should_break_off;
    CURLcode result; /* CURLE_ABORTED_BY_CALLBACK if it was broken off */

    /* Written by attempt.c, on the loop's thread. */
    uint64_t started_us;
    union ncref_address peer; /* of its latest socket; the family is 0 if that is not known */
    int opened_fd;
    bool has_opened; /* a connection, instead of reusing one */
    bool was_barred; /* from a metadata service */
    bool is_connected;
    uint64_t connected_us;
    uint64_t handshake_us; /* of processor time */
    bool has_headers;
    struct ncref_reply reply;
    uint64_t received;
    uint64_t moved;    /* a count that grows with any traffic, */
    uint64_t packets;  /* the kernel's such count, or 0, */
    uint64_t moved_us; /* and when either last grew */
    char error_detail[CURL_ERROR_SIZE];
    long os_error;      /* of a failure to connect, or 0 */
    long tunnel_status; /* a proxy's answer to CONNECT, or 0 */
};

static inline bool ncref_attempt_was_broken_off(const struct ncref_attempt *attempt)
{
    return attempt->result == CURLE_ABORTED_BY_CALLBACK;
}

/* These five need the network lock. */

/* Forgets any earlier handles, which in a forked child are the parent's. */
bool ncref_attempts_init(void);
/* Null without memory. */
struct ncref_attempt *ncref_attempt_new(const struct ncref_attempt_request *request,
                                        uint64_t now_us);
/* The owner adds to a new attempt's headers, and then seals them. */
struct ncref_headers *ncref_attempt_headers(struct ncref_attempt *attempt);
int ncref_attempt_seal(struct ncref_attempt *attempt, struct ncref_error *err);
void ncref_attempt_free(struct ncref_attempt *attempt);

/* The rest is for the attempt's loop. */

/* These give it to libcurl and take it back. libcurl may call back, so no lock is held. */
bool ncref_attempt_add(struct ncref_attempt *attempt, CURLM *multi);
void ncref_attempt_remove(struct ncref_attempt *attempt, CURLM *multi);
/* How long nothing has moved, as far as calls of this have seen. */
uint64_t ncref_attempt_silence_us(struct ncref_attempt *attempt, uint64_t now_us);
/* The thread now works for this attempt's socket, or for none. That time counts for a handshake. */
void ncref_attempt_meter(struct ncref_attempt *attempt, int fd);

#endif
