/* Passing problems and notes to the caller, and naming absent chunks in them. */
#include "verify/verification.h"

#include "base/grid.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A sparse array can lack millions. With STRICT=on, all are problems and so all are named. */
#define MOST_NAMED 20

void ncref_report(struct ncref_verification *verification, enum ncref_finding finding,
                  const char *format, ...)
{
    if (verification->is_silent)
        return;
    char line[2 * sizeof(struct ncref_error)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    verification->options->report(verification->options->context, line);
    verification->counts->problems += finding == NCREF_PROBLEM;
}

bool ncref_may_be_absent(const struct ncref_verification *verification, bool is_expected)
{
    return ncref_strict_allows_absent(verification->options->settings->strict, is_expected);
}

void ncref_note_absent(struct ncref_verification *verification, const char *name, uint64_t count,
                       bool is_expected)
{
    if (!ncref_may_be_absent(verification, is_expected)) {
        ncref_report(verification, NCREF_PROBLEM, "%s is missing, %s", name,
                     is_expected ? "though the store should have it" : "and STRICT is on");
    } else if (!verification->is_silent) {
        verification->absent_count += count;
        size_t earlier = verification->absent_name_count++;
        if (earlier <= MOST_NAMED)
            ncref_buf_printf(&verification->absent_names, "%s%s", earlier > 0 ? ", " : "",
                             earlier < MOST_NAMED ? name : "...");
    }
}

/* Not by its key, which in a sharded array is that of the shard. */
static void name_chunk(const struct ncref_chunk_index *index, uint64_t chunk,
                       struct ncref_buf *name)
{
    const struct ncref_layout *layout = index->layout;
    uint64_t position[NCREF_MAX_RANK] = {0};
    ncref_grid_position(layout->rank, layout->grid, chunk, position);
    ncref_buf_printf(name, "%s%s%s", index->name, *index->name ? "/" : "", layout->rank ? "" : "0");
    for (int axis = 0; axis < layout->rank; axis++)
        ncref_buf_printf(name, "%s%" PRIu64, axis > 0 ? "." : "", position[axis]);
}

int ncref_note_absent_runs(struct ncref_verification *verification,
                           const struct ncref_chunk_index *index, const struct ncref_ranges *runs,
                           struct ncref_error *err)
{
    struct ncref_buf name = {0};
    for (size_t i = 0; i < runs->count && !name.failed; i++) {
        struct ncref_range run = runs->items[i];
        ncref_buf_truncate(&name, 0);
        name_chunk(index, run.offset, &name);
        if (run.length > 1) {
            ncref_buf_puts(&name, " to ");
            name_chunk(index, ncref_range_end(run) - 1, &name);
        }
        if (!name.failed)
            ncref_note_absent(verification, name.data, run.length, false);
    }
    int status = name.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    ncref_buf_reset(&name);
    return status;
}

void ncref_report_absent(struct ncref_verification *verification)
{
    const struct ncref_buf *names = &verification->absent_names;
    if (verification->absent_count > 0)
        ncref_report(verification, NCREF_NOTE,
                     "absent chunks, which read as fill: %" PRIu64 " (%s)",
                     verification->absent_count, names->failed ? "..." : names->data);
}
