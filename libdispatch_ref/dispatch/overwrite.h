/* netCDF-C refuses to overwrite a file that it has open. It knows nothing of the files that ncref
 * reads, such as the one that a link stands for. */
#ifndef NCREF_DISPATCH_OVERWRITE_H
#define NCREF_DISPATCH_OVERWRITE_H

/* See struct ncref_driver. */
int ncref_overwrite_check(const char *name);

#endif
