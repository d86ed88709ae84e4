/* Zarr stores of either version: each chunk, or each shard, is an object under its key. */
#ifndef NCREF_SOURCES_ZARR_FORM_H
#define NCREF_SOURCES_ZARR_FORM_H

#include "sources/zarr/store.h"

const struct ncref_store_form *ncref_zarr_form(int zarr_format);

static inline bool ncref_store_is_zarr(const struct ncref_store *store)
{
    return store->form == ncref_zarr_form(2) || store->form == ncref_zarr_form(3);
}

#endif
