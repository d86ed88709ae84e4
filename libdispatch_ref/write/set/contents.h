/* What the writers of both forms of set share: the documents, arrays and targets as the set is to
 * hold them. */
#ifndef NCREF_WRITE_SET_CONTENTS_H
#define NCREF_WRITE_SET_CONTENTS_H

#include "write/set/set.h"

/* The caller zeroes it and fills the first part. */
struct ncref_set_contents {
    const struct ncref_dataset *dataset;
    const char *path; /* of the set, absolute */
    const struct ncref_set_options *options;

    struct ncref_item *documents; /* every .zgroup, .zarray and .zattrs, by its key */
    struct ncref_map arrays;      /* paths to chunk indexes */
    struct ncref_map targets;     /* as the data set has them, to the same as the set will */
};

/* Fills `documents` and `arrays`. The caller resets the contents, also after a failure. */
int ncref_set_export(struct ncref_set_contents *contents, struct ncref_error *err);
void ncref_set_contents_reset(struct ncref_set_contents *contents);

/* The text for the target of a range or an object. It lasts until the next call or, unless
 * `ref->is_key`, until the reset. */
int ncref_set_contents_target(struct ncref_set_contents *contents, const struct ncref_ref *ref,
                              const char **target, struct ncref_error *err);

/* Appends the set to `text`. `flush`, unless it is null, is called now and then to empty the text.
 */
int ncref_set_to_json(struct ncref_set_contents *contents, struct ncref_buf *text,
                      int (*flush)(struct ncref_buf *text, struct ncref_error *err),
                      struct ncref_error *err);
/* The set appears at its path whole or not at all. */
int ncref_set_to_parquet(struct ncref_set_contents *contents, struct ncref_error *err);

#endif
