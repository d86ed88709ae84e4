/* A manifest has the references of some arrays' chunks, sorted by their position. It is searched as
 * it is, with nothing built from it. */
#ifndef NCREF_SOURCES_ICECHUNK_MANIFEST_H
#define NCREF_SOURCES_ICECHUNK_MANIFEST_H

#include "model/index.h"
#include "sources/icechunk/containers.h"
#include "sources/icechunk/file.h"

/* Makes the page of one array from a manifest's file, and checks the order of its references. */
int ncref_manifest_parse(const uint8_t *file, size_t size, const struct ncref_icechunk_id *id,
                         const uint8_t *node_id, int rank, struct ncref_block *page,
                         struct ncref_error *err);

/* One thread's view of such a page, whose references are numbered from 0. */
struct ncref_manifest {
    struct ncref_flat flat;
    struct ncref_flat_vector refs;
    int rank;
    struct ZSTD_DCtx_s *inflater; /* made for the first compressed location */
};

struct ncref_manifest ncref_manifest_in(const struct ncref_block *page);
void ncref_manifest_reset(struct ncref_manifest *manifest);

void ncref_manifest_position(struct ncref_manifest *manifest, size_t number, uint64_t *at);
/* The number of the first reference that is not before a position, which may be their count. True
 * if it is at that position. */
bool ncref_manifest_seek(struct ncref_manifest *manifest, const uint64_t *at, size_t *number);
int ncref_manifest_ref(struct ncref_manifest *manifest, size_t number,
                       const struct ncref_containers *containers, struct ncref_ref *ref,
                       struct ncref_error *err);

#endif
