/* Messages between ncref and a helper process, over a stream socket. A message has a kind, which
 * each helper's protocol numbers from 0, and any number of bytes. */
#ifndef NCREF_BASE_CHANNEL_H
#define NCREF_BASE_CHANNEL_H

#include "base/block.h"

/* The other side is gone. */
#define NCREF_ECHANNEL NC_EINTERNAL

/* The kind of a helper's last message, which holds a struct ncref_error. */
#define NCREF_MESSAGE_FAILURE (-1)

int ncref_channel_send(int channel, int kind, const void *bytes, size_t size,
                       struct ncref_error *err);
/* A FAILURE becomes `err` and the status. `kind` may be null where only one can come. */
int ncref_channel_receive(int channel, int *kind, struct ncref_block *bytes,
                          struct ncref_error *err);

/* From now on, a send or receive fails if the other side is silent for that long. */
void ncref_channel_set_timeout(int channel, int seconds);

/* Hands a descriptor to the other side. The receiver gets -1 if it could not take it. */
int ncref_channel_send_descriptor(int channel, int descriptor, struct ncref_error *err);
int ncref_channel_receive_descriptor(int channel);

#endif
