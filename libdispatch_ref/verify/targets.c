/* Whether each target is there, long enough and unchanged. */
#include "verify/verification.h"

#include "base/parallel.h"
#include "io/location.h"
#include "model/fingerprint.h"
#include "model/version.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_remote(const struct ncref_dataset *dataset, const struct ncref_ref *target)
{
    char *location = NULL;
    struct ncref_error ignored;
    bool answer = ncref_target_location(dataset, target, &location, &ignored) == NC_NOERR &&
                  !ncref_location_is_local(location);
    free(location);
    return answer;
}

int ncref_list_targets(struct ncref_verification *verification, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = verification->dataset;
    const struct ncref_verify_options *options = verification->options;
    /* A file whose values are all inlined has a fingerprint but no references. */
    for (size_t i = 0; i < dataset->fingerprints.count; i++)
        if (!ncref_target_list_add(&verification->references, dataset->fingerprints.entries[i].key))
            return NCREF_FAIL_MEMORY(err);
    const struct ncref_map *all = &verification->references.by_name;
    size_t first = all->count * options->share / options->share_count;
    size_t count = all->count * (options->share + 1) / options->share_count - first;
    verification->targets = calloc(count + 1, sizeof *verification->targets);
    if (!verification->targets)
        return NCREF_FAIL_MEMORY(err);
    verification->target_count = count;
    verification->counts->targets += count;
    for (size_t i = 0; i < count; i++) {
        struct ncref_checked_target *target = &verification->targets[i];
        target->chunks = all->entries[first + i].value;
        target->fingerprint = ncref_map_get(&dataset->fingerprints, target->chunks->ref.target);
        verification->counts->fingerprinted_targets += target->fingerprint != NULL;
        verification->has_remote_targets =
            verification->has_remote_targets || is_remote(dataset, &target->chunks->ref);
    }
    return NC_NOERR;
}

/* A server's ETag is trusted, unless values are read too. A local file's time is not.
 * Leaves a note in `err` if the target was touched, but is as it was. */
static int check_fingerprint(const struct ncref_verification *verification, const char *line,
                             const struct ncref_request *head, struct ncref_error *err)
{
    struct ncref_shown name = ncref_location_shown(head->location);
    struct ncref_fingerprint fingerprint = {0};
    int status = ncref_fingerprint_parse(line, &fingerprint, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", name.text);
    bool is_same = ncref_fingerprint_matches(&fingerprint, &head->identity);
    if (status == NC_NOERR &&
        (!is_same || verification->options->sample > 0 || ncref_location_is_local(head->location)))
        status = ncref_fingerprint_check(&fingerprint, SIZE_MAX, true, head, err);
    if (status == NC_NOERR && !is_same)
        ncref_error_set(
            err, NC_NOERR,
            "%s has another size, time or ETag than at its scan, but fits its fingerprint",
            name.text);
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

/* Otherwise any reader takes the whole object, whatever its size and coding. */
static bool has_ranges(const struct ncref_checked_target *target)
{
    return target->chunks->end > 0 || target->fingerprint;
}

static int check_head(const struct ncref_verification *verification,
                      const struct ncref_checked_target *target, const struct ncref_request *head,
                      struct ncref_error *err)
{
    const struct ncref_target_chunks *chunks = target->chunks;
    struct ncref_shown name = ncref_location_shown(head->location);
    uint64_t size = head->identity.size;
    if (chunks->ref.is_key)
        NCREF_TRY(ncref_index_check_object(chunks->index, head, err));
    NCREF_TRY(ncref_condition_check(chunks->condition, head, err));
    *err = (struct ncref_error){0};
    if (head->outcome == NCREF_GOT_ABSENT)
        return NC_NOERR;
    if (size == NCREF_SIZE_UNKNOWN && has_ranges(target))
        return NCREF_FAIL(err, NCREF_EFETCH, "%s: the server does not tell its size", name.text);
    if (size < chunks->end)
        return NCREF_FAIL(err, NC_ETRUNC,
                          "%s is truncated: it has %" PRIu64
                          " bytes, but its chunks end at %" PRIu64,
                          name.text, size, chunks->end);
    if (size == 0 && chunks->count > 0)
        return NCREF_FAIL(err, NC_ETRUNC, "%s is empty", name.text);
    return target->fingerprint ? check_fingerprint(verification, target->fingerprint, head, err)
                               : NC_NOERR;
}

int ncref_check_target(const struct ncref_verification *verification,
                       struct ncref_checked_target *target, const struct ncref_request *head,
                       struct ncref_error *err)
{
    if (!head || check_head(verification, target, head, err) != NC_NOERR)
        target->state = NCREF_TARGET_BAD;
    else
        target->state = head->outcome == NCREF_GOT_ABSENT ? NCREF_TARGET_ABSENT : NCREF_TARGET_OK;
    if (target->state != NCREF_TARGET_BAD && !*err->text)
        return NC_NOERR;
    target->message = strdup(*err->text ? err->text : target->chunks->ref.target);
    return target->message ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int probe_target(void *context, size_t index, struct ncref_error *err)
{
    const struct ncref_verification *verification = context;
    struct ncref_checked_target *target = &verification->targets[index];
    ncref_observer_advance(verification->options->observer, 1);
    if (target->is_compared || target->is_checked_by_read)
        return NC_NOERR;
    const struct ncref_ref *ref = &target->chunks->ref;
    char *location = NULL;
    int status = ncref_target_location(verification->dataset, ref, &location, err);
    struct ncref_pin pin = {0};
    struct ncref_request head = {.location = location,
                                 .span = NCREF_SPAN_START,
                                 .length = 1,
                                 .flags = (has_ranges(target) ? 0 : NCREF_ANY_CODING) |
                                          (ref->may_be_absent ? NCREF_MAY_BE_ABSENT : 0),
                                 .pin = &pin};
    if (status == NC_NOERR)
        status = ncref_io_run(verification->dataset->settings, &head, 1, err);
    status = ncref_check_target(verification, target, status == NC_NOERR ? &head : NULL, err);
    ncref_block_reset(&head.body);
    free(location);
    return status;
}

void ncref_report_target(struct ncref_verification *verification,
                         const struct ncref_checked_target *target)
{
    const struct ncref_ref *ref = &target->chunks->ref;
    if (target->state == NCREF_TARGET_ABSENT)
        ncref_note_absent(verification, ref->target, 1, ref->is_expected);
    else if (target->message)
        ncref_report(verification, target->state == NCREF_TARGET_BAD ? NCREF_PROBLEM : NCREF_NOTE,
                     "%s", target->message);
}

static int recheck_array(void *context, size_t index, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = ((struct ncref_verification *)context)->dataset;
    return ncref_index_recheck(dataset->indexes[index], dataset->settings, err);
}

int ncref_verify_targets(struct ncref_verification *verification, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = verification->dataset;
    size_t count = verification->target_count;
    ncref_observer_begin(verification->options->observer, "checking", "targets", count);
    int status = ncref_parallel_for(count, ncref_io_threads(verification->has_remote_targets),
                                    probe_target, verification, err);
    ncref_observer_end(verification->options->observer);
    /* What was found counts only if a store is still the one that was opened. */
    if (status == NC_NOERR && !ncref_location_is_local(dataset->location))
        status = ncref_parallel_for(dataset->index_count, ncref_io_threads(true), recheck_array,
                                    verification, err);
    /* Only now, so that the lines come in the order of the targets. */
    for (size_t i = 0; i < count; i++)
        ncref_report_target(verification, &verification->targets[i]);
    return status;
}
