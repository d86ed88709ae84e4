/* The libcurl options that stay the same for a host: TLS, proxies and the .ncrc keys. */
#ifndef NCREF_IO_HTTP_WIRE_OPTIONS_H
#define NCREF_IO_HTTP_WIRE_OPTIONS_H

#include "io/http/wire/libcurl.h"
#include "io/http/wire/origin.h"

/* `ca_bundle` may be null. It yields to .ncrc, and beats the general variables. */
void ncref_options_apply(CURL *easy, struct ncref_origin *origin, const char *ca_bundle);

/* The .ncrc value as a number, or 0. */
long ncref_rc_number(const char *key, const char *url);

#endif
