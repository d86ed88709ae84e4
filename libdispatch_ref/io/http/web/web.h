/* Plain http and https locations: passwords and Earthdata tokens, chosen for each hop. */
#ifndef NCREF_IO_HTTP_WEB_WEB_H
#define NCREF_IO_HTTP_WEB_WEB_H

#include "io/http/calls/call.h"

extern const struct ncref_service ncref_web_service;

/* Whether call->host is one of Earthdata's, which get EARTHDATA_TOKEN. */
bool ncref_is_earthdata(const struct ncref_call *call);

#endif
