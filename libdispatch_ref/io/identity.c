/* Noticing that a target changed while it was open. */
#include "io/transfer.h"

#include <inttypes.h>
#include <string.h>

#define CHANGED "the target changed while it was open "
#define ADVICE "; open it again, after a new scan if a set names it"

int ncref_identity_check(const struct ncref_identity *before, const struct ncref_identity *now,
                         struct ncref_error *err)
{
    if (before->size != now->size && before->size != NCREF_SIZE_UNKNOWN &&
        now->size != NCREF_SIZE_UNKNOWN)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          CHANGED "(from %" PRIu64 " to %" PRIu64 " bytes)" ADVICE, before->size,
                          now->size);
    if (before->inode != now->inode)
        return NCREF_FAIL(err, NCREF_EFETCH, CHANGED "(another file took its place)" ADVICE);
    if (before->etag[0] && now->etag[0]) {
        if (strcmp(before->etag, now->etag) != 0)
            return NCREF_FAIL(err, NCREF_EFETCH,
                              CHANGED "(it has another ETag)" ADVICE
                                      ", or set NCREF.ETAGS if the server's back ends disagree");
    } else if (before->modified_ns != now->modified_ns && before->modified_ns && now->modified_ns) {
        return NCREF_FAIL(err, NCREF_EFETCH, CHANGED "(it has another modification time)" ADVICE);
    }
    return NC_NOERR;
}

/* A reply that left something out must not switch that comparison off for good. */
static void complete(struct ncref_identity *pinned, const struct ncref_identity *now)
{
    if (pinned->size == NCREF_SIZE_UNKNOWN)
        pinned->size = now->size;
    if (pinned->modified_ns == 0)
        pinned->modified_ns = now->modified_ns;
    if (pinned->etag[0] == '\0' && now->etag[0] != '\0')
        memcpy(pinned->etag, now->etag, sizeof pinned->etag);
}

int ncref_pin_check(struct ncref_pin *pin, const struct ncref_identity *now,
                    struct ncref_error *err)
{
    if (!pin)
        return NC_NOERR;
    ncref_io_lock();
    if (!pin->is_set)
        *pin = (struct ncref_pin){.is_set = true, .identity = *now};
    int status = ncref_identity_check(&pin->identity, now, err);
    if (status == NC_NOERR)
        complete(&pin->identity, now);
    ncref_io_unlock();
    return status;
}

bool ncref_pin_get(const struct ncref_pin *pin, struct ncref_identity *identity)
{
    if (!pin)
        return false;
    ncref_io_lock();
    bool is_set = pin->is_set;
    if (is_set && identity)
        *identity = pin->identity;
    ncref_io_unlock();
    return is_set;
}
