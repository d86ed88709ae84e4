/* The driver module, which is loaded on first need from ncref/ beside the loader. */
#ifndef NCREF_LOADER_MODULE_H
#define NCREF_LOADER_MODULE_H

#include "base/error.h"
#include "dispatch/driver.h"

/* Null, with a report, if it cannot be loaded. */
const struct ncref_driver *ncref_driver_load(void);
/* Null unless it has been. */
const struct ncref_driver *ncref_driver_if_loaded(void);

/* One line on stderr, kept for ncref_last_error. */
void ncref_loader_report(const char *format, ...) NCREF_PRINTF(1);

#endif
