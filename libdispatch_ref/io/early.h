/* Connecting to a host before anything is asked of it. */
#ifndef NCREF_IO_EARLY_H
#define NCREF_IO_EARLY_H

#include "base/settings.h"

/* Opens a few connections to the host of a remote location, in the background. It touches no file
 * there, and ignores the replies. */
void ncref_io_connect_early(const struct ncref_settings *settings, const char *location);

#endif
