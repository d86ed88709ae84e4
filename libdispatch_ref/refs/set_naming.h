/* What the writers of all forms of set share: the documents and targets as the set is to hold them.
 */
#ifndef NCREF_REFS_SET_NAMING_H
#define NCREF_REFS_SET_NAMING_H

#include "refs/set_writer.h"

/* The caller zeroes it and fills the first part. */
struct ncref_set_naming {
    const struct ncref_store *store;
    const char *path;                        /* of the set, absolute */
    const struct ncref_set_options *options; /* null to keep targets as the store has them */

    struct ncref_map targets; /* as the store has them, to the same as the set will */
    struct ncref_buf key;
};

/* The text for the target of a range or an object. It lasts until the next call or, unless
 * `ref->is_key`, until the reset. */
int ncref_set_naming_target(struct ncref_set_naming *naming, const struct ncref_ref *ref,
                            const char **target, struct ncref_error *err);

typedef int ncref_document_visitor(void *context, const char *key,
                                   const struct ncref_item *document, struct ncref_error *err);
/* Visits every .zgroup, .zarray and .zattrs. Fails for a store in Zarr v3. */
int ncref_set_naming_documents(struct ncref_set_naming *naming, ncref_document_visitor *visit,
                               void *context, struct ncref_error *err);

void ncref_set_naming_reset(struct ncref_set_naming *naming);

#endif
