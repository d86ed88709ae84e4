/* Telling an object from what servers send in its place. */
#ifndef NCREF_IO_HTTP_KINDS_PAGE_H
#define NCREF_IO_HTTP_KINDS_PAGE_H

#include "io/http/calls/call.h"

/* Whether a body that starts so is a web page. */
bool ncref_looks_like_page(struct ncref_slice start, bool is_labelled_html);
/* Fails the call because it got one. */
enum ncref_verdict ncref_fail_as_page(struct ncref_call *call);

/* Whether the reply proves that the call's object does not exist. */
bool ncref_proves_absence(const struct ncref_call *call, const struct ncref_reply *reply);

#endif
