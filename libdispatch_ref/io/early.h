/* Connecting to a host before anything is asked of it. */
#ifndef NCREF_IO_EARLY_H
#define NCREF_IO_EARLY_H

/* Opens a few connections to the host of a remote location, in the background. It touches no file
 * there, and reports no failure. */
void ncref_io_connect_early(const char *location);

#endif
