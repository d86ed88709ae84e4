/* The clock that dates local files. It moves in ticks of some milliseconds, behind the real one. */
#ifndef NCREF_IO_LOCAL_CLOCK_H
#define NCREF_IO_LOCAL_CLOCK_H

#include <stdint.h>

/* Returns once a file that changes will get a time later than `moment_ns`, which has just passed.
 * That takes microseconds from Linux 6.13 on, and the rest of a tick before. */
void ncref_file_clock_pass(int64_t moment_ns);

#endif
