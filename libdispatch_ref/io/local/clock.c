/* Waiting for the clock that dates local files. */
#include "io/io.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NAP_NS 250000
/* Longer than any tick. It ends the wait if there is no file to ask, or the clock was set back. */
#define MOST_NAPS 48

/* If a file changes in the tick in which it was looked at, a newer kernel gives it the exact time,
 * and no file an earlier one from then on. */
static bool is_dated_after(int file, int64_t moment_ns)
{
    struct stat info;
    return fstat(file, &info) == 0 && futimens(file, NULL) == 0 && fstat(file, &info) == 0 &&
           ncref_nanoseconds(info.st_ctim) > moment_ns;
}

void ncref_file_clock_pass(int64_t moment_ns)
{
    int file = memfd_create("ncref", MFD_CLOEXEC);
    for (int naps = 0; naps < MOST_NAPS && (file < 0 || !is_dated_after(file, moment_ns)); naps++)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    if (file >= 0)
        close(file);
}
