/* What the writers of both forms of set share: the documents, arrays and targets as the set is to
 * hold them. */
#ifndef NCREF_WRITE_SET_CONTENTS_H
#define NCREF_WRITE_SET_CONTENTS_H

#include "write/set/set.h"

/* The caller zeroes it and fills the first part. */
struct ncref_set_contents {
    const struct ncref_dataset *dataset;
    const char *path;                        /* of the set, absolute */
    const struct ncref_set_options *options; /* null to keep targets as the data set has them */

    struct ncref_map arrays;  /* paths to chunk indexes, once the documents have been visited */
    struct ncref_map targets; /* as the data set has them, to the same as the set will */
};

/* The text for the target of a range or an object. It lasts until the next call or, unless
 * `ref->is_key`, until the reset. */
int ncref_set_contents_target(struct ncref_set_contents *contents, const struct ncref_ref *ref,
                              const char **target, struct ncref_error *err);

typedef int ncref_document_visitor(void *context, const char *key,
                                   const struct ncref_item *document, struct ncref_error *err);
/* Visits every .zgroup, .zarray and .zattrs. */
int ncref_set_contents_documents(struct ncref_set_contents *contents, ncref_document_visitor *visit,
                                 void *context, struct ncref_error *err);

void ncref_set_contents_reset(struct ncref_set_contents *contents);

#endif
