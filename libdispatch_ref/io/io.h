/* Reading bytes from a location: a local regular file, or a URL of any supported scheme.
 *
 * A request ends with exactly the bytes that it asked for, or with an error. Retries, redirects,
 * credentials and the checks on replies all happen below this interface. A forked child starts with
 * no requests in flight: those of its parent never complete there. */
#ifndef NCREF_IO_IO_H
#define NCREF_IO_IO_H

#include "base/block.h"
#include "base/error.h"
#include "base/pool.h"
#include "base/settings.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NCREF_SIZE_UNKNOWN UINT64_MAX
#define NCREF_SNIFFED_BYTES 512
#define NCREF_SECOND_NS INT64_C(1000000000)

/* It wraps round for a file that is dated after 2262. */
static inline int64_t ncref_nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NCREF_SECOND_NS + (uint64_t)time.tv_nsec);
}

/* Which version of an object a reply came from. */
struct ncref_identity {
    uint64_t size;       /* or NCREF_SIZE_UNKNOWN */
    int64_t modified_ns; /* since 1970, or 0 */
    uint64_t inode;      /* local files only */
    char etag[128];      /* a strong tag with its quotes, or "" */

    /* These two come from one clock, and are no part of the version. Each may be 0. */
    int64_t placed_ns;  /* when the object came to be there: a file's ctime, or Last-Modified */
    int64_t replied_ns; /* when it was looked at */
};

/* Starts zeroed. The first reply sets it, and a later one from another version is an error. io/
 * guards it, so requests in flight may share one. */
struct ncref_pin {
    bool is_set;
    struct ncref_identity identity;
};

enum ncref_span {
    NCREF_SPAN_RANGE,  /* exactly `length` bytes at `offset` */
    NCREF_SPAN_WHOLE,  /* the object; more than `length` bytes is an error */
    NCREF_SPAN_SUFFIX, /* exactly the last `length` bytes */
    NCREF_SPAN_START,  /* the first `length` bytes, or the whole object if it is shorter or the
                          server ignores Range; then identity.size equals body.size */
};

enum ncref_request_flag {
    NCREF_MAY_BE_ABSENT = 1, /* a definite "no such key" is an outcome, not an error */
    NCREF_PROBE = 2,         /* the location may not be ncref's: one attempt, except in a bucket */
    NCREF_ANY_CODING = 4,    /* bytes stored with a Content-Encoding are passed on as they are */
    NCREF_MAY_BE_PAGE = 8,   /* a web page is what is wanted, and no sign of a login */
    NCREF_WARM_UP = 16,      /* it only opens a connection, and its reply is ignored */
    NCREF_LIKELY = 32,       /* such a probe does outlast a busy server or a lost connection */
};

enum ncref_outcome {
    NCREF_GOT_BYTES,
    NCREF_GOT_ERROR,
    NCREF_GOT_ABSENT,    /* see NCREF_MAY_BE_ABSENT */
    NCREF_GOT_UNCHANGED, /* see `unless` */
    NCREF_GOT_DECLINED,  /* see `accepts` */
    NCREF_GOT_CANCELLED,
};

/* The caller zeroes it, fills the first part and keeps it, and all that it points to, alive until
 * `done` is called. */
struct ncref_request {
    const char *location; /* from io/location.h */
    enum ncref_span span;
    uint64_t offset;
    uint64_t length;
    /* Optional: the size of the object that a range is in. With it, the range can be cut out of an
     * object that is stored with gzip as its Content-Encoding. A whole object needs no such help.
     */
    uint64_t object_bytes;
    uint64_t likely_bytes; /* optional: a guess at the size of a whole object */
    unsigned flags;
    enum ncref_priority priority;
    struct ncref_pin *pin;               /* optional */
    const struct ncref_identity *unless; /* optional: skip the body if it is still this version */
    /* Optional: sees `size` bytes of the body, up to NCREF_SNIFFED_BYTES, and may end the request.
     */
    bool (*accepts)(const struct ncref_request *request, size_t size);
    /* Called once, on the pool, never from inside an io call and with no io
     * lock held. It must not block. It may free the request or submit others. */
    void (*done)(struct ncref_request *request);
    void *context;

    const struct ncref_settings *settings; /* that it was submitted with */
    enum ncref_outcome outcome;
    struct ncref_block body; /* allocated when bytes arrive; the caller resets or takes it */
    struct ncref_identity identity;
    struct ncref_error error; /* names the location, the range, the cause and what to try */
    bool has_coding;          /* the reply had a Content-Encoding */
    bool is_coded;     /* it was compressed or inflated on the way, so offsets may not apply */
    bool is_whole;     /* the server sent the whole object, whatever the range */
    bool is_in_bucket; /* by its URL, or by the form of a refusal */

    struct ncref_transfer *transfer; /* io/'s own, */
    struct ncref_job job;            /* and so is this */
};

/* None of these blocks, and all may be called with the caller's locks held. Promoting or cancelling
 * a request whose `done` is running or has run does nothing; the caller only keeps it alive. */
void ncref_io_submit(const struct ncref_settings *settings, struct ncref_request *request);
/* Someone now waits for a request that was submitted as NCREF_AHEAD. */
void ncref_io_promote(struct ncref_request *request);
/* `done` follows promptly, with whatever outcome came first. */
void ncref_io_cancel(struct ncref_request *request);

/* Submits a request that counts down when it ends (countdown.h). Uses its `done` and `context`. */
void ncref_io_start(const struct ncref_settings *settings, struct ncref_request *request,
                    atomic_size_t *remaining);
/* Runs requests at once and helps the pool until all have ended. Uses their `done` and `context`.
 * Returns the first error among them, if any. */
int ncref_io_run(const struct ncref_settings *settings, struct ncref_request *requests,
                 size_t count, struct ncref_error *err);

/* Whether a failure has taken so long that asking once more would only double the wait. */
bool ncref_has_waited_long(const struct ncref_settings *settings, uint64_t began_us);

/* Fails, saying what differs, if the two cannot be the same version. */
int ncref_identity_check(const struct ncref_identity *before, const struct ncref_identity *now,
                         struct ncref_error *err);
/* Whether the pin is set. Copies its identity, unless `identity` is null. */
bool ncref_pin_get(const struct ncref_pin *pin, struct ncref_identity *identity);
/* Describes a local file or folder without opening it. False, with errno set, if that fails. */
bool ncref_local_identify(const char *path, struct ncref_identity *identity);
/* The clock that dates local files moves in ticks, behind the real one. This returns once a file
 * that changes will get a time later than `moment_ns`, which has just passed. That takes
 * microseconds from Linux 6.13 on, and the rest of a tick before. */
void ncref_file_clock_pass(int64_t moment_ns);

/* The CONNECTIONS setting: the most that the process opens to one host. */
#define NCREF_DEFAULT_CONNECTIONS 128
void ncref_io_set_connections(size_t count);
size_t ncref_io_connections(void);

/* How many threads should each work on a file, and block on its requests: a few for local files,
 * and enough to hide the round trips of remote ones. */
size_t ncref_io_threads(bool are_remote);

/* What is known of the way to a remote location, for planning requests. */
struct ncref_route {
    size_t connections; /* that a long run of requests would be spread over */
    uint64_t capacity;  /* the bytes that arrive while one request waits for its first */
};
struct ncref_route ncref_io_route(const char *location);

/* Opens a few connections to the host of a remote location, in the background. It touches no file
 * there, and ignores the replies. */
void ncref_io_connect_early(const struct ncref_settings *settings, const char *location);

#endif
