/* The first bytes of remote plain files, in the disk cache of chunks. They hold the metadata and
 * the first chunks, and of a small file all that there is. */
#ifndef NCREF_OPEN_KEPT_HEAD_H
#define NCREF_OPEN_KEPT_HEAD_H

#include "io/io.h"

/* Gives a request for a file's start its outcome, if the server still shows the version that is
 * kept. False if the request has yet to be sent. This blocks. */
bool ncref_head_get_kept(const struct ncref_settings *settings, struct ncref_request *head);
/* Takes a copy of the bytes that such a request has got. */
void ncref_head_keep(const struct ncref_request *head);

#endif
