/* A read request over HTTP. get.c asks and takes the reply in. get_range.c knows which bytes it
 * still wants, and whether a reply's headers promise just those. */
#ifndef NCREF_IO_HTTP_KINDS_GET_H
#define NCREF_IO_HTTP_KINDS_GET_H

#include "io/http/calls/call.h"

/* An offset or size that is not known yet is NCREF_SIZE_UNKNOWN. */
struct ncref_get {
    struct ncref_call call;
    enum ncref_outcome outcome;
    uint64_t start;  /* the offset of the body's first byte; a suffix's is unknown at first */
    uint64_t wanted; /* the size of the body */
    uint64_t received;
    uint64_t most_received;
    unsigned other_copies; /* replies that came from another version of the same size */
    bool has_identity;
    bool is_accepted;
    bool avoids_suffix; /* it learns the size, and then asks by offsets */
    bool avoids_range;  /* it asks for the whole object, from the start each time */
    bool range_was_refused;
    struct ncref_gunzip *gunzip; /* if the current reply is compressed */

    struct {
        bool asks_range;
        bool asks_suffix;
        bool asks_size;   /* one byte only, to learn where a suffix starts */
        bool needs_sniff; /* its first bytes are the object's, and not yet seen */
        bool is_html;
        bool has_surplus;  /* more follows the wanted bytes */
        uint64_t to_skip;  /* what comes before them */
        uint64_t expected; /* `received` at its end */
        uint64_t received_before;
        bool is_unsized; /* it is the whole object, whose size shows only at the end, */
        uint64_t seen;   /* and this much of it has come */
    } attempt;
};

static inline bool ncref_has_exact_length(const struct ncref_request *request)
{
    return request->span == NCREF_SPAN_RANGE || request->span == NCREF_SPAN_SUFFIX;
}

/* Forgets what has arrived. */
void ncref_get_start_over(struct ncref_get *get);

/* Whether to drop a reply with this identity and ask again. The back ends of a host may hold copies
 * with different ETags, and then the one that was read before will answer another time. */
bool ncref_get_should_seek_copy(struct ncref_get *get, const struct ncref_identity *identity);

/* Says why the server answered 416 for an object with this identity. Always fails. */
int ncref_get_explain_refusal(const struct ncref_get *get, const struct ncref_identity *identity);

/* These set the call's error. The first two judge a successful reply with and without a
 * Content-Range, and say in `attempt` what to do with its body. */
int ncref_get_check_part(struct ncref_get *get, const struct ncref_reply *reply);
int ncref_get_check_whole(struct ncref_get *get, const struct ncref_reply *reply);
/* The same for a whole object whose headers do not give its size. */
int ncref_get_check_unsized(struct ncref_get *get, const struct ncref_reply *reply);
int ncref_get_check_size(const struct ncref_get *get, const struct ncref_identity *identity);

/* page.c: whether a body that starts so is a web page. */
bool ncref_looks_like_page(struct ncref_slice start, bool is_labelled_html);
/* Fails the call because it got one. */
enum ncref_verdict ncref_fail_as_page(struct ncref_call *call);

/* absence.c: whether the reply proves that the call's object does not exist. */
bool ncref_proves_absence(const struct ncref_call *call, const struct ncref_reply *reply);

#endif
