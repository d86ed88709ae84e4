#include "cli/progress.h"

#include "base/amount.h"
#include "base/log.h"
#include "base/thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FIRST_DRAWING_US = 500000, DRAWING_INTERVAL_US = 200000 };
enum { BAR_COLUMNS = 16, DEFAULT_COLUMNS = 80 };

#define ERASE_TO_END "\033[K"

static void describe(const struct ncref_progress *progress, uint64_t now_us, char *line,
                     size_t size)
{
    uint64_t done = progress->done;
    uint64_t total = progress->total;
    double rate = (double)done * 1e6 / (double)(now_us - progress->started_us);
    struct ncref_amount done_shown = ncref_amount_shown((double)done, progress->unit);
    struct ncref_amount rate_shown = ncref_amount_shown(rate, progress->unit);
    if (done == 0 || done > total) {
        snprintf(line, size, "%s %s, %s/s", progress->label, done_shown.text, rate_shown.text);
        return;
    }
    double part = (double)done / (double)total;
    uint64_t left_s = (uint64_t)((double)(total - done) / rate);
    snprintf(line, size, "%s [%-*.*s] %3d%% %s, %s/s, %" PRIu64 ":%02d:%02d left", progress->label,
             BAR_COLUMNS, (int)(part * BAR_COLUMNS), "################", (int)(part * 100),
             done_shown.text, rate_shown.text, left_s / 3600, (int)(left_s / 60 % 60),
             (int)(left_s % 60));
}

static void draw(struct ncref_progress *progress, uint64_t now_us)
{
    char line[256];
    describe(progress, now_us, line, sizeof line);
    /* A line that wrapped could not be drawn over. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = window.ws_col > 0 ? window.ws_col : DEFAULT_COLUMNS;
    fprintf(stderr, "%.*s" ERASE_TO_END "\r", columns - 1, line);
    progress->was_drawn = true;
}

static void begin(void *context, const char *label, const char *unit, uint64_t total)
{
    struct ncref_progress *progress = context;
    uint64_t now_us = ncref_now_us();
    *progress = (struct ncref_progress){
        .label = label,
        .unit = unit,
        .is_on_terminal = isatty(STDERR_FILENO),
        .started_us = now_us,
        .total = total,
        .next_drawing_us = now_us + FIRST_DRAWING_US,
    };
}

static void advance(void *context, uint64_t amount)
{
    struct ncref_progress *progress = context;
    progress->done += amount;
    if (!progress->is_on_terminal)
        return;
    uint64_t now_us = ncref_now_us();
    uint64_t due_us = progress->next_drawing_us;
    if (now_us >= due_us && atomic_compare_exchange_strong(&progress->next_drawing_us, &due_us,
                                                           now_us + DRAWING_INTERVAL_US))
        draw(progress, now_us);
}

static void skip(void *context, uint64_t amount)
{
    struct ncref_progress *progress = context;
    progress->total -= amount;
}

static void end(void *context)
{
    struct ncref_progress *progress = context;
    if (atomic_exchange(&progress->was_drawn, false))
        fputs(ERASE_TO_END, stderr);
}

static void note(void *context, const char *line)
{
    end(context);
    ncref_log(NCREF_LOG_ERROR, "%s", line);
}

static struct ncref_progress bar;

const struct ncref_observer ncref_terminal = {
    .note = note, .begin = begin, .advance = advance, .skip = skip, .end = end, .context = &bar};
