/* Whether each target is there, long enough and unchanged. */
#include "verify/verification.h"

#include "io/location.h"
#include "ranks/ranks.h"
#include "scan/checksums.h"
#include "scan/parallel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct checking {
    struct ncref_verification *verification;
    struct ncref_map lines;
    size_t first, end; /* this rank's targets */
    char **problems;   /* for each target, so that they are printed in order */
};

static int check_version(struct ncref_origin *origin, const char *line, struct ncref_error *err)
{
    struct ncref_fingerprint fingerprint = {0};
    struct ncref_input input = ncref_input_from(origin);
    int status = ncref_fingerprint_parse(line, &fingerprint, err);
    if (status == NC_NOERR)
        status = ncref_input_check(&input, &fingerprint, err);
    else
        ncref_error_prefix(err, "%s", ncref_location_shown(origin->location).text);
    ncref_input_reset(&input);
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

static int check_presence(const char *location, struct ncref_error *err)
{
    struct ncref_request request = {
        .location = location, .span = NCREF_SPAN_START, .length = 1, .flags = NCREF_ANY_CODING};
    int status = ncref_io_run(&request, 1, err);
    ncref_block_reset(&request.body);
    return status;
}

static int check_file(const char *location, uint64_t end, const char *line, struct ncref_error *err)
{
    if (end == 0 && line == NULL) /* a chunk that is a whole object */
        return check_presence(location, err);
    struct ncref_origin origin = {0};
    int status = ncref_origin_probe(&origin, location, err);
    if (status == NC_NOERR && origin.identity.size < end)
        status =
            NCREF_FAIL(err, NC_ETRUNC,
                       "%s is truncated: it has %" PRIu64 " bytes, but its chunks end at %" PRIu64,
                       ncref_location_shown(location).text, origin.identity.size, end);
    if (status == NC_NOERR && line != NULL)
        status = check_version(&origin, line, err);
    ncref_origin_reset(&origin);
    return status;
}

static int check_target(void *context, size_t index, struct ncref_error *err)
{
    struct checking *checking = context;
    struct ncref_verification *verification = checking->verification;
    index += checking->first;
    const struct ncref_target_uses *uses = verification->targets.entries[index].value;
    char *location = NULL;
    int status = ncref_ref_location(verification->dataset->store, &uses->ref, &location, err);
    if (status == NC_NOERR)
        status =
            check_file(location, uses->end, ncref_map_get(&checking->lines, uses->ref.target), err);
    free(location);
    ncref_progress_add(&verification->progress, 1);
    verification->is_sound[index] = status == NC_NOERR;
    /* Zarr leaves out the chunks that hold only fill. */
    if (status == NC_NOERR || (status == NCREF_EMISSING && uses->ref.may_be_absent))
        return NC_NOERR;
    checking->problems[index] = strdup(err->text);
    return checking->problems[index] != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static bool has_remote_targets(const struct ncref_verification *verification)
{
    bool is_remote = !ncref_location_is_local(verification->dataset->store->location);
    for (size_t i = 0; !is_remote && i < verification->targets.count; i++) {
        const struct ncref_target_uses *uses = verification->targets.entries[i].value;
        char *location = NULL;
        struct ncref_error err;
        if (ncref_ref_location(verification->dataset->store, &uses->ref, &location, &err) ==
            NC_NOERR)
            is_remote = !ncref_location_is_local(location);
        free(location);
    }
    return is_remote;
}

static int check_all(struct checking *checking, struct ncref_error *err)
{
    struct ncref_verification *verification = checking->verification;
    NCREF_TRY(ncref_fingerprints_index(verification->dataset->store, &checking->lines, err));
    /* A file whose values are all inlined has a fingerprint but no references. */
    for (size_t i = 0; i < checking->lines.count; i++)
        if (ncref_target_uses_add(&verification->targets, checking->lines.entries[i].key) == NULL)
            return NCREF_FAIL_MEMORY(err);
    size_t count = verification->targets.count;
    verification->is_sound = calloc(count + 1, sizeof *verification->is_sound);
    checking->problems = calloc(count + 1, sizeof *checking->problems);
    if (verification->is_sound == NULL || checking->problems == NULL)
        return NCREF_FAIL_MEMORY(err);
    verification->checked_targets = count;
    verification->fingerprinted_targets = checking->lines.count;
    checking->first = ncref_ranks_share_start(count, ncref_rank());
    checking->end = ncref_ranks_share_start(count, ncref_rank() + 1);
    count = checking->end - checking->first;
    ncref_progress_start(&verification->progress, "checking", "targets", count);
    verification->has_remote_targets = has_remote_targets(verification);
    return ncref_for_each_file(count, verification->has_remote_targets, check_target, checking,
                               err);
}

int ncref_verify_targets(struct ncref_verification *verification, struct ncref_error *err)
{
    struct checking checking = {.verification = verification};
    int status = check_all(&checking, err);
    ncref_progress_clear(&verification->progress);
    size_t absent = 0;
    for (size_t i = checking.first; i < checking.end; i++) {
        if (checking.problems[i] != NULL)
            ncref_verification_fault(verification, "%s", checking.problems[i]);
        else if (status == NC_NOERR)
            absent += !verification->is_sound[i];
        free(checking.problems[i]);
    }
    if (absent > 0)
        ncref_verification_remark(verification, "absent chunks, which read as fill: %zu", absent);
    free(checking.problems);
    ncref_map_reset(&checking.lines, NULL);
    return status;
}
