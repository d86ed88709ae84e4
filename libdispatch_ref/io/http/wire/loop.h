/* A loop: one thread that moves bytes for some of the process's connections, through libcurl.
 *
 * Most processes have one. With many cores and many busy connections there are more, since one
 * thread can decrypt only so much. They share all else under the network lock, which a loop gives
 * up while libcurl works. */
#ifndef NCREF_IO_HTTP_WIRE_LOOP_H
#define NCREF_IO_HTTP_WIRE_LOOP_H

#include "io/http/wire/attempt.h"

#define NCREF_NEVER UINT64_MAX

/* What each loop does in a turn, besides moving bytes. */
struct ncref_loop_hooks {
    /* Starts attempts, under the network lock. Returns when to do so again without any event. */
    uint64_t (*schedule)(bool is_first_loop, uint64_t now_us);
    /* Hands results on, with no lock held. */
    void (*report)(void);
    /* Asked by the first loop, which after true must be woken for new work. */
    bool (*may_sleep)(void);
};

/* It guards calls, hosts and what services remember, and comes before the io lock. */
void ncref_network_lock(void);
void ncref_network_unlock(void);

/* These five need that lock. */

/* Starts the first loop, or in a forked child a new first one. */
bool ncref_loops_start(const struct ncref_loop_hooks *hooks, size_t most_connections);
/* Gives a sealed attempt to a loop with an idle connection to its origin, or to the least busy. */
void ncref_loops_send(struct ncref_attempt *attempt);
/* Asks the attempt's loop to end it, which is then reported as any end is. */
void ncref_loops_break_off(struct ncref_attempt *attempt);
size_t ncref_loops_attempt_count(void);
/* A server has too many connections, so idle ones are from now on ended sooner. */
void ncref_loops_hang_up_sooner(void);

/* From any thread. */
void ncref_loops_wake_first(void);

/* For fork and exit: waits until no loop is inside libcurl or OpenSSL, keeps it so, and takes the
 * network lock. It gives up after `seconds`, unless that is 0. */
bool ncref_loops_hold(int seconds);
void ncref_loops_release(void);
/* While they are held: ends the attempts that are to be broken off, on the caller's thread. */
void ncref_loops_flush(void);
/* In a forked child: closes the parent's descriptors, and forgets its loops. */
void ncref_loops_forget(void);

#endif
