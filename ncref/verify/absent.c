/* Naming absent chunks, as problems or not, as STRICT has it. */
#include "verify/verification.h"

#include <inttypes.h>

/* A sparse array can lack millions. With STRICT=on, all are problems and so all are named. */
#define MOST_NAMED 20

bool ncref_verification_allows_absent(const struct ncref_verification *verification,
                                      bool is_expected)
{
    return ncref_strict_allows_absent(verification->strict, is_expected);
}

void ncref_verification_absent(struct ncref_verification *verification, const char *name,
                               uint64_t count, bool is_expected)
{
    if (!ncref_verification_allows_absent(verification, is_expected)) {
        ncref_verification_fault(verification, "%s is missing, %s", name,
                                 is_expected ? "though the store should have it"
                                             : "and STRICT is on");
        return;
    }
    if (verification->is_muted)
        return;
    struct ncref_absent_chunks *absent = &verification->absent;
    absent->count += count;
    if (absent->names++ <= MOST_NAMED)
        ncref_buf_printf(&absent->text, "%s%s", absent->names > 1 ? ", " : "",
                         absent->names <= MOST_NAMED ? name : "...");
}

static void name_chunk(const struct ncref_node *node, uint64_t chunk, struct ncref_buf *name)
{
    const struct ncref_layout *array = node->array;
    uint64_t start[NCREF_MAX_RANK] = {0};
    ncref_chunk_start(array, chunk, start);
    ncref_buf_printf(name, "%s%s%s", node->path, *node->path ? "/" : "", array->rank ? "" : "0");
    for (int axis = 0; axis < array->rank; axis++)
        ncref_buf_printf(name, "%s%" PRIu64, axis > 0 ? "." : "", start[axis] / array->chunk[axis]);
}

int ncref_verification_absent_runs(struct ncref_verification *verification,
                                   const struct ncref_node *node, const struct ncref_ranges *runs,
                                   struct ncref_error *err)
{
    struct ncref_buf name = {0};
    for (size_t i = 0; i < runs->count && !name.failed; i++) {
        struct ncref_range run = runs->items[i];
        ncref_buf_truncate(&name, 0);
        name_chunk(node, run.offset, &name);
        if (run.length > 1) {
            ncref_buf_puts(&name, " to ");
            name_chunk(node, ncref_range_end(run) - 1, &name);
        }
        if (!name.failed)
            ncref_verification_absent(verification, name.data, run.length, false);
    }
    int status = name.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    ncref_buf_reset(&name);
    return status;
}

void ncref_verification_report_absent(struct ncref_verification *verification)
{
    struct ncref_absent_chunks *absent = &verification->absent;
    if (absent->count > 0)
        ncref_verification_remark(verification,
                                  "absent chunks, which read as fill: %" PRIu64 " (%s)",
                                  absent->count, absent->text.failed ? "..." : absent->text.data);
    ncref_buf_reset(&absent->text);
    *absent = (struct ncref_absent_chunks){0};
}
