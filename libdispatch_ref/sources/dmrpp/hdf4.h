/* As much of HDF4 as it takes to check a document: where a file's stored values lie. */
#ifndef NCREF_SOURCES_DMRPP_HDF4_H
#define NCREF_SOURCES_DMRPP_HDF4_H

#include "sources/scan/input.h"

/* Starts zeroed. The caller frees `items`. */
struct ncref_hdf4_elements {
    struct ncref_hdf4_element *items; /* by offset */
    size_t count, capacity;
};

bool ncref_hdf4_has_signature(const struct ncref_block *head);
int ncref_hdf4_list_elements(struct ncref_input *input, struct ncref_hdf4_elements *elements,
                             struct ncref_error *err);
bool ncref_hdf4_has_values_at(const struct ncref_hdf4_elements *elements, struct ncref_range range);

#endif
