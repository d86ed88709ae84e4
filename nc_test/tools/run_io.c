/* Drives io/ for the tests of spans, listing and writing. Results go to stdout, and a failure is
 * one line on stderr with status 1.
 *
 *   run_io range LOCATION OFFSET LENGTH      run_io whole|suffix|start LOCATION LENGTH
 */
#include "base/checked.h"
#include "base/settings.h"
#include "io/io.h"
#include "io/location.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t number(const char *text)
{
    return strtoull(text, NULL, 10);
}

static int read_span(struct ncref_request request, struct ncref_error *err)
{
    request.flags = NCREF_MAY_BE_ABSENT;
    NCREF_TRY(ncref_io_run(&request, 1, err));
    if (request.outcome == NCREF_GOT_ABSENT)
        printf("absent");
    else
        fwrite(request.body.data, 1, request.body.size, stdout);
    ncref_block_reset(&request.body);
    return NC_NOERR;
}

static int run(const char *verb, const char *location, char **arguments, struct ncref_error *err)
{
    static const char *const spans[] = {[NCREF_SPAN_RANGE] = "range",
                                        [NCREF_SPAN_WHOLE] = "whole",
                                        [NCREF_SPAN_SUFFIX] = "suffix",
                                        [NCREF_SPAN_START] = "start"};
    for (size_t span = 0; span < NCREF_COUNT_OF(spans); span++) {
        bool is_range = span == NCREF_SPAN_RANGE;
        if (strcmp(verb, spans[span]) == 0)
            return read_span((struct ncref_request){.location = location,
                                                    .span = (enum ncref_span)span,
                                                    .offset = is_range ? number(arguments[0]) : 0,
                                                    .length = number(arguments[is_range])},
                             err);
    }
    return NCREF_FAIL(err, NC_EINVAL, "unknown verb %s", verb);
}

int main(int argc, char **argv)
{
    struct ncref_error err = {.text = "usage: run_io VERB LOCATION ARGUMENT..."};
    char *location = NULL;
    bool is_done = argc >= 3 && ncref_settings_refresh(&err) == NC_NOERR &&
                   ncref_location_from_user(argv[2], &location, &err) == NC_NOERR &&
                   run(argv[1], location, argv + 3, &err) == NC_NOERR;
    if (!is_done)
        fprintf(stderr, "%s\n", err.text);
    free(location);
    return is_done ? 0 : 1;
}
