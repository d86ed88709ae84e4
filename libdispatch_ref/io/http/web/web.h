/* Plain http and https locations: passwords and Earthdata tokens, chosen for each hop. */
#ifndef NCREF_IO_HTTP_WEB_WEB_H
#define NCREF_IO_HTTP_WEB_WEB_H

#include "io/http/calls/service.h"

extern const struct ncref_service ncref_web_service;

/* Whether EARTHDATA_TOKEN belongs to the URL's host. */
bool ncref_is_earthdata(const struct ncref_call *call, const struct ncref_url *url);

#endif
