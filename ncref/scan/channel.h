/* Messages between the command and a worker process, over a stream socket. */
#ifndef NCREF_SCAN_CHANNEL_H
#define NCREF_SCAN_CHANNEL_H

#include "base/block.h"

enum ncref_message {
    NCREF_MESSAGE_JOB,    /* to a worker: an identity, and then a location with its NUL */
    NCREF_MESSAGE_RANGES, /* from it: ranges, each answered by BYTES */
    NCREF_MESSAGE_BYTES,
    NCREF_MESSAGE_NOTES,   /* from it: lines for the user */
    NCREF_MESSAGE_SET,     /* from it: the result as a JSON set, which ends the job */
    NCREF_MESSAGE_FAILURE, /* from it: a struct ncref_error, which ends the worker */
    NCREF_MESSAGE_START,   /* to the workers' parent: a worker, and then a descriptor; BYTES has the
                              pid */
    NCREF_MESSAGE_REAP,    /* to it: a worker; BYTES has its wait status */
    NCREF_MESSAGE_OPEN, /* these three go to netCDF-C's worker, and BYTES says which calls succeeded
                         */
    NCREF_MESSAGE_READS,
    NCREF_MESSAGE_CLOSE,
};

/* The other side is gone. */
#define NCREF_ECHANNEL NC_EINTERNAL

int ncref_channel_send(int channel, enum ncref_message kind, const void *bytes, size_t size,
                       struct ncref_error *err);
/* A FAILURE becomes `err` and the status. */
int ncref_channel_receive(int channel, enum ncref_message *kind, struct ncref_block *bytes,
                          struct ncref_error *err);

/* Hands a descriptor to the other side. The receiver gets -1 if it could not take it. */
int ncref_channel_send_descriptor(int channel, int descriptor, struct ncref_error *err);
int ncref_channel_receive_descriptor(int channel);

#endif
