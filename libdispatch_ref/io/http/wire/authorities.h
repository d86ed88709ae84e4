/* The trusted authorities of a bundle and a hashed folder, shared by all connections.
 *
 * Parsing a whole bundle costs as much as ten handshakes, and a server needs one authority of it.
 * So the bundle is only indexed by name, and a certificate is parsed when a chain names it. OpenSSL
 * does the same for a folder by itself. Needs tls.c's lock. Nothing here is ever freed. */
#ifndef NCREF_IO_HTTP_WIRE_AUTHORITIES_H
#define NCREF_IO_HTTP_WIRE_AUTHORITIES_H

#include <openssl/x509.h>

/* Either name may be null, and both must last. The result stays the same until the bundle or the
 * folder changes. Null if the bundle cannot be read. */
struct ncref_authorities *ncref_authorities_for(const char *bundle, const char *folder);

X509_STORE *ncref_authorities_store(const struct ncref_authorities *authorities);

/* Puts into the store all that a chain through this certificate could need. */
void ncref_authorities_load_for(struct ncref_authorities *authorities, const X509 *certificate);

#endif
