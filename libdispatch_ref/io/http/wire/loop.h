/* A loop: one thread that moves bytes for some of the process's connections, through libcurl.
 *
 * Most processes have one. With many cores and many busy connections there are more, since one
 * thread can decrypt only so much. They share all else under the network lock (network.h), which a
 * loop gives up while libcurl works. */
#ifndef NCREF_IO_HTTP_LOOP_H
#define NCREF_IO_HTTP_LOOP_H

#include "base/list.h"
#include "io/http/wire/sockets.h"

#define NCREF_MOST_LOOPS 8

struct ncref_http_host;

struct ncref_loop {
    size_t number;

    /* Its thread's own. */
    CURLM *multi;
    struct ncref_sockets sockets;
    uint64_t curl_due_us;
    uint64_t stall_check_us;
    uint64_t busy_us; /* when attempts last ran, or 0 once their connections were ended */
    struct ncref_attempt *metered; /* whose handshake the thread is working on, */
    uint64_t metered_since_us;     /* by the thread's processor time */

    /* Under the network lock. */
    struct ncref_link unsent;   /* attempts that it has yet to give to libcurl */
    struct ncref_link attempts; /* the others */
    size_t attempt_count;       /* of both */
    bool has_breaks;            /* some are to be broken off */
    bool has_mail;              /* unsent attempts, or ones to break off */
};

/* Starts the first loop, or in a forked child a new first one. */
bool ncref_loops_start(void);
/* The loop for a new attempt: one with an idle connection to the host, else the least busy. */
struct ncref_loop *ncref_loop_for(const struct ncref_http_host *host);
/* Has a loop look at its attempts. */
void ncref_loop_notify(struct ncref_loop *loop);
/* Wakes the loop that reads the inbox. From any thread. */
void ncref_loops_wake_first(void);

/* These wait until no loop is inside libcurl or OpenSSL, and keep it so, for fork and exit. They
 * come before the network lock. The first gives up after `seconds`, unless that is 0. */
bool ncref_loops_hold(int seconds);
void ncref_loops_release(void);
/* While they are held. */
void ncref_loops_each(void (*act)(struct ncref_loop *loop));
/* In a forked child: closes the parent's descriptors, and forgets its loops. */
void ncref_loops_forget(void);

#endif
