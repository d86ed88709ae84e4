/* Writing a data set as a reference set. */
#ifndef NCREF_WRITE_SET_SET_H
#define NCREF_WRITE_SET_SET_H

#include "io/remap.h"
#include "io/write.h"
#include "model/dataset.h"

/* How targets are written. Zeroed, they are absolute. They hold no passwords or signatures. */
struct ncref_set_options {
    bool relative;            /* local targets are relative to the folder that holds the set */
    struct ncref_remap remap; /* for the locations of targets */
    const char *kept_query;   /* parameters of URLs that may stay though they look like secrets */
    bool is_private;          /* for ncref_set_print */
    /* The [NAME, VALUE] pairs that the set remembers, or null. Their rules of --remap count too. */
    const struct ncref_item *remembered;
    /* In a bucket, the only version that the set may replace. Null for any. */
    const struct ncref_object_version *replaced;
};

/* A rule of --remap as a set remembers it, "LENGTH:HASH=NEW". It tells neither the local folder nor
 * a secret. The caller frees it. Null without memory. */
char *ncref_set_rule_text(const struct ncref_remap_rule *rule);
/* The VALUE of a pair that is such a rule, or null. */
const char *ncref_set_remembered_rule(const struct ncref_item *pair);

/* The text that the set at the location `set_path` holds for a location. The caller frees it.
 * Null without memory. */
char *ncref_set_target(const char *set_path, const struct ncref_set_options *options,
                       const char *location);

/* Writes the set to a path from open/output.h, whole or not at all, in the form that its suffix
 * picks. Each stored array must pass ncref_layout_can_be_referenced. */
int ncref_set_write(const struct ncref_dataset *dataset, const char *path,
                    const struct ncref_set_options *options, struct ncref_error *err);

/* Appends the JSON of a set that is only for this process, since its targets keep their secrets. A
 * chunk in pieces has an offset and a length for each, which other readers would not know. */
int ncref_set_print(const struct ncref_dataset *dataset, struct ncref_buf *text,
                    struct ncref_error *err);

bool ncref_set_name_is_parquet(const char *path);
/* The location to give a join whose result is to be written to `path`. A data set in a bucket could
 * not name local files, which --remap has yet to rename. */
const char *ncref_set_join_location(const char *path);

/* Whether a local folder holds no files but those of a Parquet set, so that it may be replaced. */
bool ncref_parquet_folder_is_pure(const char *path);

#endif
