/* The cookies that a process starts with. */
#ifndef NCREF_IO_HTTP_WIRE_COOKIES_H
#define NCREF_IO_HTTP_WIRE_COOKIES_H

#include "io/http/wire/libcurl.h"

/* Adds those in the file that .ncrc names to `share`, by way of a handle that is not in use. */
void ncref_cookies_load(CURL *easy, CURLSH *share);

#endif
