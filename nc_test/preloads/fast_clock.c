/* Preloaded into a program, it puts time() forward by a second for each byte of $CLOCK_FILE. */
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) time_t time(time_t *result)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const char *path = getenv("CLOCK_FILE");
    struct stat file;
    if (path && stat(path, &file) == 0)
        now.tv_sec += file.st_size;
    if (result)
        *result = now.tv_sec;
    return now.tv_sec;
}
