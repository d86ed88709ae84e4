/* The .netrc file. libcurl's reader would give a "default" entry to every host that a set names,
 * and read the file for each request. */
#ifndef NCREF_IO_HTTP_WEB_NETRC_H
#define NCREF_IO_HTTP_WEB_NETRC_H

#include "io/url.h"

/* "login:password" for the machine, or for the default entry if `machine` is empty. Null if there
 * is none. It lasts until the next call. Needs the network lock. */
const char *ncref_netrc_find(struct ncref_slice machine);

/* Has the file read again at its next use. */
void ncref_netrc_expire(void);

#endif
