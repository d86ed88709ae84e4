#include "io/early.h"

#include "base/buf.h"
#include "io/io.h"
#include "io/url.h"

#include <stdlib.h>

/* The first read then has the host's address, a TLS session, and these connections. */
#define CONNECTIONS 4

/* libcurl keeps a connection for reuse only after a request. One for a name that is not there gets
 * a short reply, and brings no file back from tape. */
#define NO_SUCH_NAME "/.ncref-connect"

static void forget(struct ncref_request *request)
{
    ncref_block_reset(&request->body);
    free((char *)request->location);
    free(request);
}

void ncref_io_connect_early(const struct ncref_settings *settings, const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    if (url.scheme == NCREF_SCHEME_NONE || url.path.size == 0)
        return;
    for (int i = 0; i < CONNECTIONS; i++) {
        struct ncref_request *request = malloc(sizeof *request);
        char *name = ncref_format("%.*s" NO_SUCH_NAME, (int)(url.path.start - location), location);
        if (!request || !name) {
            free(request);
            free(name);
            return;
        }
        *request = (struct ncref_request){.location = name,
                                          .span = NCREF_SPAN_START,
                                          .length = 1,
                                          .flags = NCREF_PROBE | NCREF_WARM_UP,
                                          .priority = NCREF_AHEAD,
                                          .done = forget};
        ncref_io_submit(settings, request);
    }
}
