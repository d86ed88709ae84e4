/* Whether each target is there, long enough and unchanged. */
#include "verify/verification.h"

#include "base/parallel.h"
#include "io/location.h"
#include "model/fingerprint.h"
#include "ranks/ranks.h"
#include "sources/zarr/version.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What was found of one target. They are printed afterwards, so that they come in order. */
struct finding {
    enum { SOUND, TOUCHED, ABSENT, FAULTY } kind;
    char *text;
};

struct checking {
    struct ncref_verification *verification;
    struct ncref_map lines;
    size_t first, end;        /* this rank's targets */
    struct finding *findings; /* for each target */
};

/* A server's word on its version counts, except under --deep. A local file's time does not. */
static int check_fingerprint(const struct ncref_verification *verification, const char *line,
                             const struct ncref_request *first, struct finding *finding,
                             struct ncref_error *err)
{
    struct ncref_fingerprint fingerprint = {0};
    int status = ncref_fingerprint_parse(line, &fingerprint, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", ncref_location_shown(first->location).text);
    bool is_same = ncref_fingerprint_matches(&fingerprint, &first->identity);
    if (status == NC_NOERR &&
        (!is_same || verification->scanner != NULL || ncref_location_is_local(first->location)))
        status = ncref_fingerprint_check(&fingerprint, SIZE_MAX, true, first, err);
    if (status == NC_NOERR && !is_same) {
        finding->kind = TOUCHED;
        ncref_error_set(
            err, NC_NOERR,
            "%s has another size, time or ETag than at its scan, but fits its fingerprint",
            ncref_location_shown(first->location).text);
    }
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

static int check_size(const struct ncref_target_uses *uses, const struct ncref_request *first,
                      struct ncref_error *err)
{
    struct ncref_shown name = ncref_location_shown(first->location);
    if (first->identity.size < uses->end)
        return NCREF_FAIL(err, NC_ETRUNC,
                          "%s is truncated: it has %" PRIu64
                          " bytes, but its chunks end at %" PRIu64,
                          name.text, first->identity.size, uses->end);
    if (first->identity.size == 0 && uses->count > 0)
        return NCREF_FAIL(err, NC_ETRUNC, "%s is empty", name.text);
    return NC_NOERR;
}

static int check_file(const struct checking *checking, const struct ncref_target_uses *uses,
                      const char *location, struct finding *finding, struct ncref_error *err)
{
    const struct ncref_verification *verification = checking->verification;
    const char *line = ncref_map_get(&checking->lines, uses->ref.target);
    bool is_read_whole = uses->end == 0 && line == NULL;
    struct ncref_pin pin = {0};
    struct ncref_request first = {.location = location,
                                  .span = NCREF_SPAN_START,
                                  .length = 1,
                                  .flags = (is_read_whole ? NCREF_ANY_CODING : 0) |
                                           (uses->ref.may_be_absent ? NCREF_MAY_BE_ABSENT : 0),
                                  .pin = &pin};
    int status = ncref_io_run(ncref_settings_current(), &first, 1, err);
    ncref_block_reset(&first.body);
    NCREF_TRY(status);
    if (uses->ref.is_key)
        NCREF_TRY(
            ncref_version_check_object(verification->dataset->store, uses->node, &first, err));
    if (first.outcome == NCREF_GOT_ABSENT) {
        finding->kind = ABSENT;
        return NC_NOERR;
    }
    if (first.identity.size == NCREF_SIZE_UNKNOWN && !is_read_whole)
        return NCREF_FAIL(err, NCREF_EFETCH, "%s: the server does not tell its size",
                          ncref_location_shown(location).text);
    NCREF_TRY(check_size(uses, &first, err));
    return line != NULL ? check_fingerprint(verification, line, &first, finding, err) : NC_NOERR;
}

static int check_target(void *context, size_t index, struct ncref_error *err)
{
    struct checking *checking = context;
    struct ncref_verification *verification = checking->verification;
    index += checking->first;
    const struct ncref_target_uses *uses = verification->targets.entries[index].value;
    struct finding *finding = &checking->findings[index];
    char *location = NULL;
    int status = ncref_ref_location(verification->dataset->store, &uses->ref, &location, err);
    if (status == NC_NOERR)
        status = check_file(checking, uses, location, finding, err);
    free(location);
    ncref_progress_add(&verification->progress, 1);
    if (status != NC_NOERR)
        finding->kind = FAULTY;
    verification->is_sound[index] = finding->kind == SOUND || finding->kind == TOUCHED;
    if (finding->kind == SOUND || finding->kind == ABSENT)
        return NC_NOERR;
    finding->text = strdup(err->text);
    return finding->text != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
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
    checking->findings = calloc(count + 1, sizeof *checking->findings);
    if (verification->is_sound == NULL || checking->findings == NULL)
        return NCREF_FAIL_MEMORY(err);
    verification->checked_targets = count;
    verification->fingerprinted_targets = checking->lines.count;
    checking->first = ncref_ranks_share_start(count, ncref_rank());
    checking->end = ncref_ranks_share_start(count, ncref_rank() + 1);
    count = checking->end - checking->first;
    ncref_progress_start(&verification->progress, "checking", "targets", count);
    verification->has_remote_targets = has_remote_targets(verification);
    return ncref_parallel_for(count, ncref_io_threads(verification->has_remote_targets),
                              check_target, checking, err);
}

static void report(struct ncref_verification *verification, const struct ncref_target_uses *uses,
                   const struct finding *finding)
{
    if (finding->kind == ABSENT)
        ncref_verification_absent(verification, uses->ref.target, 1, uses->ref.is_expected);
    else if (finding->text != NULL)
        (finding->kind == FAULTY ? ncref_verification_fault
                                 : ncref_verification_remark)(verification, "%s", finding->text);
}

static int check_array(void *context, size_t index, struct ncref_error *err)
{
    const struct ncref_store *store = context;
    const struct ncref_node *node = ncref_store_node_at(store, index);
    return node->version != NULL ? ncref_version_check_array(store, node, err) : NC_NOERR;
}

int ncref_verify_targets(struct ncref_verification *verification, struct ncref_error *err)
{
    struct checking checking = {.verification = verification};
    struct ncref_store *store = verification->dataset->store;
    int status = check_all(&checking, err);
    ncref_progress_clear(&verification->progress);
    /* What was found counts only if a store is still the one that was opened. */
    if (status == NC_NOERR && store->version != NULL && !ncref_location_is_local(store->location))
        status =
            ncref_parallel_for(store->nodes.count, ncref_io_threads(true), check_array, store, err);
    for (size_t i = checking.first; i < checking.end; i++) {
        report(verification, verification->targets.entries[i].value, &checking.findings[i]);
        free(checking.findings[i].text);
    }
    ncref_verification_report_absent(verification);
    free(checking.findings);
    ncref_map_reset(&checking.lines, NULL);
    return status;
}
