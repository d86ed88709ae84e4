#include "io/http/wire/reply.h"

#include "base/checked.h"
#include "io/http/wire/libcurl.h"
#include "io/xml.h"

#include <string.h>

#define LAST_SECOND 8000000000 /* in 2223, so that sums of nanoseconds fit */
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

void ncref_reply_clear(struct ncref_reply *reply)
{
    *reply =
        (struct ncref_reply){.length = NCREF_SIZE_UNKNOWN, .identity.size = NCREF_SIZE_UNKNOWN};
}

static bool copy_text(struct ncref_slice value, char *text, size_t capacity)
{
    if (value.size >= capacity)
        return false;
    memcpy(text, value.start, value.size);
    text[value.size] = '\0';
    return true;
}

/* Words from a server go into messages and host names, so one with other characters is dropped. */
static void keep_if_made_of(char *text, const char *characters)
{
    if (text[strspn(text, characters)] != '\0')
        text[0] = '\0';
}

static void copy_word(struct ncref_slice value, char *text, size_t capacity)
{
    if (copy_text(value, text, capacity))
        keep_if_made_of(text, WORD_CHARACTERS);
}

static void on_length(struct ncref_reply *reply, struct ncref_slice value)
{
    uint64_t earlier = reply->length;
    reply->is_malformed |= !ncref_slice_to_number(value, &reply->length) ||
                           (earlier != NCREF_SIZE_UNKNOWN && earlier != reply->length);
}

static void on_range(struct ncref_reply *reply, struct ncref_slice value)
{
    size_t unit_size = strlen("bytes ");
    if (reply->has_range || !ncref_slice_starts_with(value, "bytes") || value.size <= unit_size) {
        reply->is_malformed = true;
        return;
    }
    struct ncref_slice total = {value.start + unit_size, value.size - unit_size};
    struct ncref_slice last = ncref_slice_take(&total, '/');
    if (!ncref_slice_is(total, "*"))
        reply->is_malformed |= !ncref_slice_to_number(total, &reply->identity.size);
    if (ncref_slice_is(last, "*"))
        return;
    struct ncref_slice first = ncref_slice_take(&last, '-');
    reply->has_range = ncref_slice_to_number(first, &reply->first) &&
                       ncref_slice_to_number(last, &reply->last) && reply->first <= reply->last &&
                       reply->last < reply->identity.size;
    reply->is_malformed |= !reply->has_range;
}

static void on_type(struct ncref_reply *reply, struct ncref_slice value)
{
    struct ncref_slice type = ncref_slice_trimmed(ncref_slice_take(&value, ';'));
    if (ncref_slice_is(type, "text/html") || ncref_slice_is(type, "application/xhtml+xml"))
        reply->media = NCREF_MEDIA_HTML;
    else if (ncref_slice_starts_with(type, "text/") || ncref_slice_is(type, "application/json") ||
             ncref_slice_is(type, "application/xml") ||
             ncref_slice_starts_with(type, "application/problem+"))
        reply->media = NCREF_MEDIA_TEXT;
}

static void on_coding(struct ncref_reply *reply, struct ncref_slice value)
{
    /* Some S3 servers store the upload's framing as if it were the object's coding. */
    if (value.size == 0 || ncref_slice_is(value, "identity") ||
        ncref_slice_is(value, "aws-chunked"))
        return;
    copy_word(value, reply->coding, sizeof reply->coding);
    if (reply->coding[0] == '\0')
        (void)copy_text(ncref_slice_of("unknown"), reply->coding, sizeof reply->coding);
}

static void on_etag(struct ncref_reply *reply, struct ncref_slice value)
{
    if (!ncref_slice_starts_with(value, "W/"))
        (void)copy_text(value, reply->identity.etag, sizeof reply->identity.etag);
}

/* The last date that a header had, since a run of replies repeats it. */
struct known_date {
    char text[48];
    int64_t ns;
};

/* 0 if it is no date. */
static int64_t parse_date(struct ncref_slice value, struct known_date *last)
{
    if (ncref_slice_is(value, last->text))
        return last->ns;
    if (!copy_text(value, last->text, sizeof last->text))
        return 0;
    time_t seconds = ncref_curl.getdate(last->text, NULL);
    if (seconds < 0 || seconds > LAST_SECOND)
        seconds = 0;
    return last->ns = seconds * NCREF_SECOND_NS;
}

static void on_modified(struct ncref_reply *reply, struct ncref_slice value)
{
    static _Thread_local struct known_date last;
    reply->identity.placed_ns = reply->identity.modified_ns = parse_date(value, &last);
}

/* A cache repeats the date of the reply that it keeps, and says how old that is. */
static void set_reply_time(struct ncref_reply *reply)
{
    reply->identity.replied_ns = reply->date_ns != 0 ? reply->date_ns + reply->age_ns : 0;
}

static void on_date(struct ncref_reply *reply, struct ncref_slice value)
{
    static _Thread_local struct known_date last;
    reply->date_ns = parse_date(value, &last);
    set_reply_time(reply);
}

static void on_age(struct ncref_reply *reply, struct ncref_slice value)
{
    uint64_t seconds = 0;
    if (ncref_slice_to_number(value, &seconds) && seconds < INT32_MAX / 2)
        reply->age_ns = (int64_t)seconds * NCREF_SECOND_NS;
    set_reply_time(reply);
}

static void on_region(struct ncref_reply *reply, struct ncref_slice value)
{
    copy_word(value, reply->region, sizeof reply->region);
}

static void on_generation(struct ncref_reply *reply, struct ncref_slice value)
{
    copy_word(value, reply->generation, sizeof reply->generation);
}

static void on_checksum(struct ncref_reply *reply, struct ncref_slice value)
{
    reply->has_checksum = value.size > 0;
}

#define FIELD(name, parse)                                                                         \
    {                                                                                              \
        name, sizeof(name) - 1, parse                                                              \
    }
static const struct {
    const char *name;
    size_t size;
    void (*parse)(struct ncref_reply *reply, struct ncref_slice value);
} fields[] = {
    FIELD("content-length", on_length),
    FIELD("content-range", on_range),
    FIELD("content-type", on_type),
    FIELD("content-encoding", on_coding),
    FIELD("last-modified", on_modified),
    FIELD("date", on_date),
    FIELD("age", on_age),
    FIELD("etag", on_etag),
    FIELD("x-amz-bucket-region", on_region),
    FIELD("x-goog-generation", on_generation),
    FIELD("x-amz-checksum-crc32c", on_checksum),
    FIELD("x-amz-checksum-algorithm", on_checksum),
};

void ncref_reply_add_line(struct ncref_reply *reply, struct ncref_slice line)
{
    if (ncref_slice_starts_with(line, "HTTP/")) {
        uint64_t status = 0;
        (void)ncref_slice_take(&line, ' ');
        ncref_reply_clear(reply);
        if (ncref_slice_to_number(ncref_slice_take(&line, ' '), &status) && status < 1000)
            reply->status = (int)status;
        return;
    }
    struct ncref_slice name = ncref_slice_take(&line, ':');
    ncref_quota_add_field(&reply->quota, name, line);
    for (size_t i = 0; i < NCREF_COUNT_OF(fields); i++) {
        if (name.size == fields[i].size && ncref_slice_starts_with(name, fields[i].name)) {
            fields[i].parse(reply, ncref_slice_trimmed(line));
            return;
        }
    }
}

/* To or from a region that accounts opt in to, S3 says "The REGION location constraint is ...". */
static void take_location_constraint(struct ncref_reply *reply, const struct ncref_buf *body)
{
    char message[256];
    if (!ncref_xml_find(body, "/Error/Message", message, sizeof message))
        return;
    struct ncref_slice rest = ncref_slice_of(message);
    (void)ncref_slice_take(&rest, ' ');
    struct ncref_slice constraint = ncref_slice_take(&rest, ' ');
    if (ncref_slice_is(constraint, "unspecified"))
        constraint = ncref_slice_of("us-east-1");
    else if (ncref_slice_is(constraint, "EU"))
        constraint = ncref_slice_of("eu-west-1");
    if (ncref_slice_starts_with(rest, "location constraint"))
        on_region(reply, constraint);
}

bool ncref_reply_add_error_body(struct ncref_reply *reply, const struct ncref_buf *body)
{
    if (reply->media == NCREF_MEDIA_HTML ||
        !(ncref_xml_find(body, "/Error/Code", reply->code, sizeof reply->code) ||
          ncref_xml_find(body, "/ErrorResponse/Error/Code", reply->code, sizeof reply->code)))
        return false;
    keep_if_made_of(reply->code, WORD_CHARACTERS "."); /* as in KMS.DisabledException */
    if (reply->region[0] == '\0' &&
        ncref_xml_find(body, "/Error/Region", reply->region, sizeof reply->region))
        keep_if_made_of(reply->region, WORD_CHARACTERS);
    if (reply->region[0] == '\0' && strcmp(reply->code, "IllegalLocationConstraintException") == 0)
        take_location_constraint(reply, body);
    return true;
}
