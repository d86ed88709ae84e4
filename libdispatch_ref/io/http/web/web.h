/* Plain http and https locations: passwords and Earthdata tokens, chosen for each hop. */
#ifndef NCREF_IO_HTTP_WEB_WEB_H
#define NCREF_IO_HTTP_WEB_WEB_H

#include "io/http/calls/call.h"

extern const struct ncref_service ncref_web_service;

/* Whether call->host is one of Earthdata's, which get EARTHDATA_TOKEN. */
bool ncref_is_earthdata(const struct ncref_call *call);

/* libcurl's reader of .netrc would give a "default" entry to every host that a set names, and read
 * the file for each request. This gives "login:password" for the machine, or for the default entry
 * if `machine` is empty, or null. It lasts until the next call. Needs the network lock. */
const char *ncref_netrc_find(struct ncref_slice machine);
/* Has the file read again at its next use. */
void ncref_netrc_expire(void);

#endif
