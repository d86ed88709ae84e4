/* Icechunk repositories. They are only recognised, so that the user is told what they are. */
#include "sources/source.h"
#include "sources/zarr/root.h"

#include <string.h>

#define MAGIC                                                                                      \
    "ICE\xf0\x9f\xa7\x8a"                                                                          \
    "CHUNK"

/* A web address that hints at no store is most likely OPeNDAP's, and should not be kept waiting. */
static bool deserves_round_trip(const struct ncref_probe *probe)
{
    if (probe->root->batch.requests[NCREF_ZARR_JSON].error.code == NCREF_EFETCH)
        return false; /* the server has had its time */
    return !probe->is_guess || strncmp(probe->location, "http", 4) != 0 ||
           strcasestr(probe->location, "zarr") || strcasestr(probe->location, "icechunk");
}

static bool has_text(const struct ncref_request *request, const char *text)
{
    return request->outcome == NCREF_GOT_BYTES &&
           memmem(request->body.data, request->body.size, text, strlen(text));
}

/* The two keys are those of Icechunk's second and first formats. */
static int open_repository(struct ncref_probe *probe, struct ncref_dataset **dataset,
                           struct ncref_error *err)
{
    (void)dataset;
    struct ncref_key_batch batch = {0};
    struct ncref_request request = {
        .span = NCREF_SPAN_START, .length = 64, .flags = NCREF_MAY_BE_ABSENT | NCREF_PROBE};
    const char *folder = probe->location;
    int status = ncref_key_batch_add(&batch, folder, "repo", &request, err);
    if (status == NC_NOERR)
        status = ncref_key_batch_add(&batch, folder, "refs/branch.main/ref.json", &request, err);
    if (status == NC_NOERR) {
        ncref_io_run(probe->options->settings, batch.requests, batch.count, err);
        if (has_text(&batch.requests[0], MAGIC) || has_text(&batch.requests[1], "\"snapshot\""))
            status = NCREF_FAIL(err, NCREF_EBROKEN,
                                "this is an Icechunk repository, which ncref does not read; "
                                "write it out as plain Zarr first");
    }
    ncref_key_batch_reset(&batch);
    return status;
}

const struct ncref_source ncref_source_icechunk = {
    .is_folder = true,
    .sniff = deserves_round_trip,
    .open = open_repository,
};
