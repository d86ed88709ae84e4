/* What local and remote requests have in common. Private to io/. */
#ifndef NCREF_IO_TRANSFER_H
#define NCREF_IO_TRANSFER_H

#include "io/io.h"

#define NCREF_TRY_REMAP "if the data is elsewhere, set NCREF_REMAP=OLD=NEW"

/* Guards the little that io/'s threads share. It is held briefly, and over no callback. */
void ncref_io_lock(void);
void ncref_io_unlock(void);

enum ncref_change { NCREF_CHANGE_PROMOTE = 1, NCREF_CHANGE_CANCEL = 2 };

/* The start of a backend's record of one request. */
struct ncref_transfer {
    void (*change_locked)(struct ncref_transfer *transfer, enum ncref_change change);
    unsigned fork_count; /* tells a child which transfers are its parent's */
};

/* Each takes the request over, or fails and sets its error. */
int ncref_local_submit(struct ncref_request *request);
struct ncref_service;
int ncref_http_submit(struct ncref_request *request, const struct ncref_service *service);

/* Lets promotions and cancellations reach `transfer`. */
void ncref_transfer_attach_locked(struct ncref_transfer *transfer, struct ncref_request *request);
/* Ends a request that is no longer attached: tidies its results and calls `done`. */
void ncref_request_finish(struct ncref_request *request, enum ncref_outcome outcome);
/* A job for the pool that does so. */
struct ncref_job *ncref_request_end_job(struct ncref_request *request, enum ncref_outcome outcome);

/* The location and range, for messages. */
struct ncref_request_subject {
    char text[480];
};
struct ncref_request_subject ncref_request_subject(const struct ncref_request *request);

/* Fails unless an object of `size` bytes can serve the request. */
int ncref_request_check_size(const struct ncref_request *request, uint64_t size,
                             struct ncref_error *err);

/* ncref_identity_check against a pin, which may be null. The first call sets it. */
int ncref_pin_check(struct ncref_pin *pin, const struct ncref_identity *now,
                    struct ncref_error *err);

#endif
