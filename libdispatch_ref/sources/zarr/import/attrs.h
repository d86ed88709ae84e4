/* A node's JSON attributes as netCDF attributes. */
#ifndef NCREF_SOURCES_ZARR_IMPORT_ATTRS_H
#define NCREF_SOURCES_ZARR_IMPORT_ATTRS_H

#include "sources/zarr/store.h"

/* `owner_type` is the variable's, or NC_NAT for a group. Leaves out bookkeeping, and a _FillValue
 * that the variable cannot hold. */
int ncref_import_attrs(const struct ncref_node *node, nc_type owner_type, struct ncref_attrs *attrs,
                       struct ncref_error *err);

#endif
