/* Gives libcurl's TLS connections shared authorities and sessions. Needs the network lock.
 *
 * Left alone, libcurl parses the whole bundle, and with a folder of authorities does so for each
 * connection. Its newer versions resume no more than two connections of a burst. */
#ifndef NCREF_IO_HTTP_WIRE_TLS_H
#define NCREF_IO_HTTP_WIRE_TLS_H

#include "io/http/wire/libcurl.h"
#include "io/http/wire/origin.h"

/* Has every TLS connection of `easy` verified against the bundle and the folder, either of which
 * may be null. Both must last. False if libcurl does not use ncref's OpenSSL, or without memory. */
bool ncref_tls_share(CURL *easy, struct ncref_origin *origin, const char *bundle,
                     const char *folder);

#endif
