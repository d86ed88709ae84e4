/* The small parsers of text. The input's first line names one. */
#include "io/http/web/web.h"
#include "io/http/wire/reply.h"
#include "io/location.h"
#include "io/login/providers.h"
#include "io/url.h"
#include "model/calendar.h"
#include "model/fingerprint.h"
#include "nc_test/fuzz/sandbox.h"
#include "nc_test/fuzz/target.h"

#include <string.h>

/* Cuts off the first line in place. */
static char *take_line(char **text)
{
    return *text ? strsep(text, "\n") : NULL;
}

static int parse_url(char *text, struct ncref_error *err)
{
    struct ncref_url url = ncref_url_split(text);
    struct ncref_buf out = {0};
    ncref_url_unescape(url.path, &out);
    (void)ncref_query_find(url.query, "sig", NULL);
    (void)ncref_url_origin(&url);
    (void)ncref_url_host_name(&url);
    if (ncref_url_is_web(&url) && ncref_url_has_valid_host(&url)) {
        ncref_buf_truncate(&out, 0);
        ncref_url_for_wire(&url, &out);
        fuzz_require(strpbrk(out.data, " \r\n") == NULL);
    }
    ncref_buf_reset(&out);
    (void)ncref_location_shown(text);
    free(ncref_location_without_secrets(text));

    char *location = NULL;
    NCREF_TRY(ncref_location_from_target(fuzz_settings, "https://example.org/a/set.json?q", text,
                                         &location, err));
    fuzz_require(!ncref_location_is_local(location));
    char *joined = NULL;
    int status = ncref_location_join(location, "a b/0.0", &joined, err);
    free(joined);
    free(location);
    return status;
}

/* Header lines, an empty line, and a body. */
static int parse_reply(char *text, struct ncref_error *err)
{
    struct ncref_reply reply;
    ncref_reply_clear(&reply);
    for (const char *line; (line = take_line(&text)) && *line;)
        ncref_reply_add_line(&reply, ncref_slice_of(line));
    struct ncref_buf body = {.data = text, .size = text ? strlen(text) : 0};
    (void)ncref_reply_add_error_body(&reply, &body);
    return reply.is_malformed ? NCREF_FAIL(err, NCREF_EFETCH, "malformed") : NC_NOERR;
}

static int parse_netrc(char *text, struct ncref_error *err)
{
    fuzz_sandbox_fill(".netrc", ncref_slice_of(text));
    ncref_netrc_expire();
    const char *login = ncref_netrc_find(ncref_slice_of("example.org"));
    return login ? NC_NOERR : NCREF_FAIL(err, NCREF_EDENIED, "no login");
}

static int parse_aws(char *text, struct ncref_error *err)
{
    fuzz_sandbox_fill("config", ncref_slice_of(text));
    struct ncref_credentials config = {0};
    int status = ncref_aws_provider.fetch(fuzz_settings, "", &config, err);
    ncref_credentials_reset(&config);
    return status;
}

static int parse_fingerprint(char *text, struct ncref_error *err)
{
    struct ncref_fingerprint fingerprint = {0};
    int status = ncref_fingerprint_parse(text, &fingerprint, err);
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

/* Lines of units, other units, a calendar and a date. */
static int parse_time(char *text, struct ncref_error *err)
{
    const char *from = take_line(&text);
    const char *to = take_line(&text);
    const char *calendar = take_line(&text);
    long double seconds;
    struct ncref_rebase rebase;
    (void)ncref_calendars_agree(calendar, to);
    (void)ncref_date_seconds(text ? text : from, calendar, &seconds);
    if (!ncref_units_are_time(from) || !to || !ncref_units_relate(from, to, calendar, &rebase))
        return NCREF_FAIL(err, NCREF_EBROKEN, "the units have no relation");
    return NC_NOERR;
}

static const struct {
    const char *name;
    int (*parse)(char *text, struct ncref_error *err);
} parsers[] = {
    {"url", parse_url},
    {"reply", parse_reply},
    {"netrc", parse_netrc},
    {"aws", parse_aws},
    {"fingerprint", parse_fingerprint},
    {"time", parse_time},
};

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    struct ncref_slice name = ncref_slice_take(&input, '\n');
    for (size_t i = 0; i < NCREF_COUNT_OF(parsers); i++) {
        if (!ncref_slice_is(name, parsers[i].name))
            continue;
        char *text = strndup(input.start, input.size);
        int status = text ? parsers[i].parse(text, err) : NCREF_FAIL_MEMORY(err);
        free(text);
        return status;
    }
    return NCREF_FAIL(err, NC_EINVAL, "no such parser");
}
