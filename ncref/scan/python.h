/* What xarray with fsspec cannot read from a set. */
#ifndef NCREF_SCAN_PYTHON_H
#define NCREF_SCAN_PYTHON_H

#include "model/dataset.h"

/* Says in one line which variables those are, if any, and why. */
void ncref_scan_warn_about_python(const struct ncref_dataset *dataset);

#endif
