/* The chunk indexes of a lazy scan, which is how nc_open takes a plain file. Such a scan reads no
 * index. It only notes each variable's *place*, from which a read finds the chunks that it needs.
 */
#ifndef NCREF_SOURCES_SCAN_LAZY_H
#define NCREF_SOURCES_SCAN_LAZY_H

#include "sources/scan/file_var.h"

/* The numbers of pages have room for no more. */
#define NCREF_TREE_CHUNK_BITS 48
#define NCREF_TREE_MOST_CODECS 15

enum ncref_place_kind {
    NCREF_PLACE_LISTED,   /* the scan has put its references */
    NCREF_PLACE_RECORDS,  /* chunk n has `length` bytes at `offset` + n * `step` */
    NCREF_PLACE_TREE,     /* HDF5's version 1 B-tree, whose root has `length` bytes at `offset` */
    NCREF_PLACE_DEFERRED, /* `field` of the HDF5 object at `offset`, which its first read scans */
};

struct ncref_place {
    uint64_t kind;
    uint64_t offset;
    uint64_t length;
    uint64_t step;
    uint64_t base; /* the size of the user block, which a tree's addresses leave out */
    uint64_t field;
};

/* In place of ncref_file_var_put, for a variable whose chunks are not listed. NCREF_EUNKNOWN means
 * that its codecs are of no use, and that nothing was added. */
int ncref_lazy_put(const struct ncref_file_var *storage, struct ncref_place place,
                   struct ncref_scan *scan, struct ncref_error *err);

/* Scans a deferred variable, and gives a data set that has no other. */
typedef int ncref_var_scanner(struct ncref_input *input, const struct ncref_var *var,
                              const struct ncref_place *place, struct ncref_dataset **dataset,
                              struct ncref_error *err);

/* Makes the result of a lazy scan readable, and ties it to the input's version of the file. Takes
 * the input's head, so that what lies in it needs no request. */
int ncref_lazy_attach(struct ncref_dataset *dataset, struct ncref_input *input,
                      ncref_var_scanner *scan_var, struct ncref_error *err);

/* The `locate` and `parse_page` of a tree. They leave the reference's target to the caller. */
int ncref_tree_locate(const struct ncref_layout *layout, const struct ncref_place *root,
                      uint64_t chunk, const struct ncref_block *page, struct ncref_ref *ref,
                      struct ncref_error *err);
int ncref_tree_parse_page(const struct ncref_layout *layout, uint64_t number, const uint8_t *bytes,
                          size_t size, struct ncref_block *page, struct ncref_error *err);
/* Visits the chunks as the file stores them, whatever filters they skipped. */
int ncref_tree_each_ref(const struct ncref_layout *layout, const struct ncref_place *root,
                        struct ncref_input *input, ncref_ref_visitor *visit, void *context,
                        struct ncref_error *err);

#endif
