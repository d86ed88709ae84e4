#include "model/version.h"

#include "io/io.h"
#include "io/list.h"
#include "io/location.h"

/* Some file systems keep whole seconds, and all stamp files by a clock that lags a little. */
#define DISK_CLOCK_STEP_NS (2 * NCREF_SECOND_NS)

int ncref_fail_as_changed(const char *location, const char *what, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "the store changed while it was open: %s %s; open it again",
                      ncref_location_shown(location).text, what);
}

/* A time in the future shows that the clocks disagree, and then that time stands for the open. */
void ncref_open_time_note(struct ncref_open_time *open, const struct ncref_identity *document)
{
    if (open->opened_ns != 0 && document->placed_ns > document->replied_ns &&
        document->placed_ns > open->opened_ns)
        open->opened_ns = document->placed_ns;
    if (document->placed_ns > open->newest_ns)
        open->newest_ns = document->placed_ns;
}

struct ncref_open_time ncref_open_time_of(const char *location, const struct ncref_identity *first)
{
    struct ncref_open_time open = {.medium = ncref_location_is_local(location) ? NCREF_ON_DISK
                                             : ncref_io_can_list(location)     ? NCREF_IN_BUCKET
                                                                               : NCREF_ON_WEB,
                                   .opened_ns = first->replied_ns};
    ncref_open_time_note(&open, first);
    return open;
}

enum ncref_age ncref_object_age(const struct ncref_open_time *open,
                                const struct ncref_identity *object)
{
    if (open->opened_ns == 0 || object->placed_ns == 0 || object->placed_ns > object->replied_ns)
        return NCREF_AGE_UNKNOWN;
    if (object->placed_ns > open->opened_ns)
        return NCREF_NEWER_THAN_OPEN;
    int64_t step = open->medium == NCREF_ON_DISK ? DISK_CLOCK_STEP_NS : 0;
    return object->placed_ns < open->opened_ns - step ? NCREF_OLDER_THAN_OPEN : NCREF_AGE_UNKNOWN;
}

int ncref_object_check_age(const struct ncref_open_time *open, const char *location,
                           const struct ncref_identity *object, struct ncref_error *err)
{
    return ncref_object_age(open, object) == NCREF_NEWER_THAN_OPEN
               ? ncref_fail_as_changed(location, "is newer than the open", err)
               : NC_NOERR;
}

int ncref_index_check_object(const struct ncref_chunk_index *index,
                             const struct ncref_request *reply, struct ncref_error *err)
{
    return index->version ? index->version->check_object(index, reply, err) : NC_NOERR;
}

int ncref_index_recheck(const struct ncref_chunk_index *index,
                        const struct ncref_settings *settings, struct ncref_error *err)
{
    struct ncref_known_version known = {.time.medium = NCREF_ON_DISK};
    if (index->version)
        index->version->start(index, &known);
    if (!index->version || known.time.medium == NCREF_ON_DISK)
        return NC_NOERR;
    struct ncref_key_batch batch = {0};
    struct ncref_recheck found;
    int status = index->version->prepare(index, &known, &batch, err);
    if (status == NC_NOERR) {
        ncref_io_run(settings, batch.requests, batch.count,
                     err); /* `judge` looks at each failure */
        index->version->judge(index, &known, &batch, &found);
        *err = found.any.code ? found.any : found.recent.code ? found.recent : found.absent;
        status = err->code;
    }
    ncref_key_batch_reset(&batch);
    return status;
}
