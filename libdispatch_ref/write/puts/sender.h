/* The thread that writes objects behind the program. It takes them in order, waits until their
 * chunks are packed, and hands them to the uploads.
 *
 * Uploads arrive in any order. So an object is sent once in a *round*, which ends with a drain. */
#ifndef NCREF_WRITE_PUTS_SENDER_H
#define NCREF_WRITE_PUTS_SENDER_H

#include "write/destination/destination.h"
#include "write/puts/object.h"

#include <semaphore.h>

/* Starts zeroed, and does not move. One thread at a time makes these calls. */
struct ncref_sender {
    struct ncref_destination *destination;
    struct ncref_uploads uploads; /* also keeps the writer's first failure */
    struct ncref_spool spool;
    uint64_t round;
    atomic_size_t queued_bytes;
    size_t mark_bytes; /* the program waits for `queued_bytes` to fall to this */

    pthread_t thread;
    bool runs;
    sem_t wake;
    pthread_mutex_t lock; /* for the queue */
    struct ncref_link queue;
};

int ncref_sender_start(struct ncref_sender *sender, struct ncref_destination *destination,
                       struct ncref_error *err);
/* What has been sent must have been drained. */
void ncref_sender_stop(struct ncref_sender *sender);

/* Takes an object that has its `key` and `cost`, and whose chunks are packed or being packed. Frees
 * it in the end unless it `is_lent`. Then helps the pool until the queue holds at most
 * `limit_bytes`, or only this object. */
void ncref_sender_send(struct ncref_sender *sender, struct ncref_put_object *object,
                       size_t limit_bytes);
/* Returns once all objects have arrived, with the first failure. */
int ncref_sender_drain(struct ncref_sender *sender, struct ncref_error *err);
/* The same, but only if this object is on its way. */
int ncref_sender_await(struct ncref_sender *sender, const struct ncref_put_object *object,
                       struct ncref_error *err);

#endif
