#include "base/amount.h"
#include "cli/progress.h"
#include "nc_test/unit/check.h"

#include <fcntl.h>
#include <unistd.h>

/* Does a quarter of 4 MB in what the bar takes for 100 s, with `output` as stderr. */
static void work(int output)
{
    int saved = dup(STDERR_FILENO);
    dup2(output, STDERR_FILENO);
    struct ncref_progress *progress = ncref_terminal.context;
    ncref_observer_begin(&ncref_terminal, "copy", NULL, 5000000);
    ncref_observer_skip(&ncref_terminal, 1000000);
    progress->started_us -= 100000000;
    progress->next_drawing_us = 0;
    ncref_observer_advance(&ncref_terminal, 1000000);
    ncref_observer_end(&ncref_terminal);
    fputs("end\n", stderr);
    dup2(saved, STDERR_FILENO);
    close(saved);
}

static void read_line(int input, char *line, size_t size)
{
    FILE *stream = fdopen(input, "r");
    REQUIRE(stream && fgets(line, (int)size, stream));
    fclose(stream);
}

static void draws_on_a_terminal(void)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(terminal >= 0 && unlockpt(terminal) == 0);
    int output = open(ptsname(terminal), O_WRONLY | O_NOCTTY);
    work(output);
    char line[256];
    read_line(terminal, line, sizeof line);
    CHECK_CONTAINS(line, "copy [####            ]  25% 1.0 MB, ");
    CHECK_CONTAINS(line, " kB/s, 0:05:");
    CHECK_CONTAINS(line, "\r\033[Kend");
    close(output);
}

static void is_quiet_elsewhere(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    work(ends[1]);
    char line[256];
    read_line(ends[0], line, sizeof line);
    CHECK_STR(line, "end\n");
    close(ends[1]);
}

int main(void)
{
    draws_on_a_terminal();
    is_quiet_elsewhere();
    CHECK_STR(ncref_amount_shown(999, NULL).text, "999 B");
    CHECK_STR(ncref_amount_shown(999999, NULL).text, "1.0 MB");
    CHECK_STR(ncref_amount_shown(12000, "files").text, "12000 files");
    CHECK_STR(ncref_amount_shown(0.5, "files").text, "0.5 files");
    return check_summary();
}
