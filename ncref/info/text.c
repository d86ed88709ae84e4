/* The summary as text for people. */
#include "base/amount.h"
#include "info/summary.h"
#include "io/location.h"

#include <inttypes.h>

#define MOST_TARGETS_SHOWN 6

enum column { VARIABLE, TYPE, CHUNK, CODECS, CHUNKS, ABSENT, INLINE, VALUES, STORED, COLUMNS };

static const char *const titles[COLUMNS] = {"variable", "type",   "chunk",  "codecs", "chunks",
                                            "absent",   "inline", "values", "stored"};

static const char *text_of(const struct ncref_item *object, const char *name)
{
    const char *text = ncref_json_member_text(object, name);
    return text != NULL ? text : "?";
}

static uint64_t count_of(const struct ncref_item *object, const char *name)
{
    uint64_t count = 0;
    (void)ncref_json_to_uint64(ncref_json_member(object, name), &count);
    return count;
}

static void print_list(const struct ncref_item *list, const char *separator, const char *none,
                       struct ncref_buf *text)
{
    if (ncref_json_count(list) == 0)
        ncref_buf_puts(text, none);
    const struct ncref_item *item = NULL;
    NCREF_JSON_EACH (item, list)
        ncref_buf_printf(text, "%s%s", item != list->first ? separator : "", item->text);
}

/* What the first segment has, and a mark if another differs. */
static void print_of_segments(const struct ncref_item *var, const char *name, const char *separator,
                              struct ncref_buf *text)
{
    const struct ncref_item *segments = ncref_json_member(var, "segments");
    const struct ncref_item *first = ncref_json_member(ncref_json_at(segments, 0), name);
    print_list(first, separator, "-", text);
    bool differs = false;
    const struct ncref_item *segment = NULL;
    NCREF_JSON_EACH (segment, segments)
        differs |= !ncref_json_equal(first, ncref_json_member(segment, name));
    ncref_buf_puts(text, differs ? " ..." : "");
}

static void print_amount(const struct ncref_item *var, const char *name, bool is_bytes,
                         struct ncref_buf *text)
{
    if (ncref_json_member(var, name) == NULL)
        ncref_buf_puts(text, "?");
    else if (is_bytes)
        ncref_buf_puts(text, ncref_amount_shown((double)count_of(var, name), NULL).text);
    else
        ncref_buf_printf(text, "%" PRIu64, count_of(var, name));
}

/* A null `var` is the row of titles. */
static void print_cell(const struct ncref_item *var, enum column column, struct ncref_buf *text)
{
    static const char *const amounts[COLUMNS] = {
        [CHUNKS] = "chunks", [ABSENT] = "absent_chunks", [INLINE] = "inline_chunks",
        [VALUES] = "bytes",  [STORED] = "stored_bytes",
    };
    ncref_buf_truncate(text, 0);
    if (var == NULL) {
        ncref_buf_puts(text, titles[column]);
    } else if (column == VARIABLE) {
        ncref_buf_printf(text, "%s(", text_of(var, "name"));
        print_list(ncref_json_member(var, "dimensions"), ", ", "", text);
        ncref_buf_puts(text, ")");
    } else if (column == TYPE) {
        ncref_buf_puts(text, text_of(var, "type"));
    } else if (column == CHUNK) {
        print_of_segments(var, "chunk", "x", text);
    } else if (column == CODECS) {
        print_of_segments(var, "codecs", ",", text);
    } else {
        print_amount(var, amounts[column], column >= VALUES, text);
    }
}

/* Widens `widths` to hold the row, and prints it if `text` is given. */
static void lay_out_row(const struct ncref_item *var, size_t *widths, struct ncref_buf *text)
{
    struct ncref_buf cell = {0};
    for (enum column column = 0; column < COLUMNS; column++) {
        print_cell(var, column, &cell);
        widths[column] = ncref_max(widths[column], cell.size);
        int width = column < CHUNKS ? -(int)widths[column] : (int)widths[column];
        if (text != NULL)
            ncref_buf_printf(text, "%*s%s", width, cell.data != NULL ? cell.data : "",
                             column + 1 < COLUMNS ? "  " : "\n");
    }
    ncref_buf_reset(&cell);
}

static void print_notes(const struct ncref_item *var, struct ncref_buf *text)
{
    const struct ncref_item *segments = ncref_json_member(var, "segments");
    if (ncref_json_count(segments) > 1)
        ncref_buf_printf(text, "%s has %d segments\n", text_of(var, "name"),
                         ncref_json_count(segments));
    const struct ncref_item *segment = NULL;
    NCREF_JSON_EACH (segment, segments) {
        const char *cause = ncref_json_member_text(segment, "unreadable");
        if (cause != NULL) {
            ncref_buf_printf(text, "%s cannot be read: %s\n", text_of(var, "name"), cause);
            return;
        }
    }
}

static void print_variables(const struct ncref_item *vars, struct ncref_buf *text)
{
    size_t widths[COLUMNS] = {0};
    const struct ncref_item *var = NULL;
    NCREF_JSON_EACH (var, vars)
        lay_out_row(var, widths, NULL);
    lay_out_row(NULL, widths, text);
    NCREF_JSON_EACH (var, vars)
        lay_out_row(var, widths, text);
    NCREF_JSON_EACH (var, vars)
        print_notes(var, text);
}

static void print_targets(const struct ncref_item *summary, struct ncref_buf *text)
{
    const struct ncref_item *targets = ncref_json_member(summary, "targets");
    int count = ncref_json_count(targets);
    int with_fingerprint = 0;
    int with_checksums = 0;
    const struct ncref_item *target = NULL;
    NCREF_JSON_EACH (target, targets) {
        with_fingerprint += ncref_json_is_true(ncref_json_member(target, "fingerprint"));
        with_checksums += ncref_json_is_true(ncref_json_member(target, "checksums"));
    }
    if (count == 0)
        return;
    ncref_buf_printf(text, "\ntargets: %d (%d with a fingerprint, %d with checksums), ", count,
                     with_fingerprint, with_checksums);
    print_amount(summary, "referenced_bytes", true, text);
    ncref_buf_puts(text, " referenced\n");
    int position = 0;
    NCREF_JSON_EACH (target, targets) {
        if (++position < MOST_TARGETS_SHOWN || position == count)
            ncref_buf_printf(text, "  %s\n", ncref_location_shown(text_of(target, "name")).text);
        else if (position == MOST_TARGETS_SHOWN)
            ncref_buf_printf(text, "  ... %d more\n", count - MOST_TARGETS_SHOWN);
    }
}

static void print_revisions(const struct ncref_item *summary, struct ncref_buf *text)
{
    static const char *const lists[] = {"branches", "tags"};
    if (ncref_json_member(summary, "snapshot") == NULL)
        return;
    ncref_buf_printf(text, "snapshot: %s\n", text_of(summary, "snapshot"));
    for (size_t i = 0; i < NCREF_COUNT_OF(lists); i++) {
        const struct ncref_item *names = ncref_json_member(summary, lists[i]);
        ncref_buf_printf(text, "%s: ", lists[i]);
        print_list(names, ", ", names ? "none" : "unknown, since the server lists no files", text);
        ncref_buf_puts(text, "\n");
    }
}

void ncref_summary_print(const struct ncref_item *summary, struct ncref_buf *text)
{
    ncref_buf_printf(text, "%s: %s\n", text_of(summary, "location"), text_of(summary, "form"));
    print_revisions(summary, text);
    const struct ncref_item *dims = ncref_json_member(summary, "dimensions");
    const struct ncref_item *dim = NULL;
    NCREF_JSON_EACH (dim, dims)
        ncref_buf_printf(text, "%s%s = %" PRIu64 "%s%s", dim == dims->first ? "dimensions: " : "",
                         text_of(dim, "name"), count_of(dim, "length"),
                         ncref_json_is_true(ncref_json_member(dim, "unlimited")) ? " (unlimited)"
                                                                                 : "",
                         dim->next != NULL ? ", " : "\n");
    ncref_buf_puts(text, "\n");
    print_variables(ncref_json_member(summary, "variables"), text);
    print_targets(summary, text);
    /* A set's names and messages must not steer the terminal. */
    for (size_t i = 0; i < text->size; i++)
        if ((unsigned char)text->data[i] < ' ' && text->data[i] != '\n')
            text->data[i] = '?';
}
