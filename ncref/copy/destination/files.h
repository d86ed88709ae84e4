/* Small jobs in the destination, be it a local folder or a prefix in a bucket. */
#ifndef NCREF_COPY_DESTINATION_FILES_H
#define NCREF_COPY_DESTINATION_FILES_H

#include "base/block.h"
#include "base/json_tree.h"

/* Writes text so that it survives a power cut. */
int ncref_key_put(const char *folder, const char *key, const char *text, struct ncref_error *err);
/* Reads a short object into a new block. */
int ncref_key_get(const char *folder, const char *key, struct ncref_block *text,
                  struct ncref_error *err);

/* Keys inside one folder. Starts zeroed but for `folder`. */
struct ncref_keys {
    const char *folder;
    char **keys;
    size_t count;
    size_t capacity;
};

int ncref_keys_add(struct ncref_keys *list, const char *key, struct ncref_error *err);
void ncref_keys_forget(struct ncref_keys *list);
/* Deletes the keys unless `status` is a failure, and forgets them. Returns the first failure. */
int ncref_keys_delete(struct ncref_keys *list, int status, struct ncref_error *err);

/* `document` is borrowed, and null if the object is not JSON. */
typedef int ncref_document_visitor(void *context, const char *key,
                                   const struct ncref_item *document, struct ncref_error *err);
/* Visits those of the keys that exist. One that cannot be read is a failure after the others. */
int ncref_keys_read_json(const struct ncref_keys *list, ncref_document_visitor *visit,
                         void *context, struct ncref_error *err);

/* What lies directly in a folder. Starts zeroed. */
struct ncref_contents {
    bool has_marker;
    bool is_zarr;
    bool has_drafts; /* files that a killed process did not finish */
    bool has_other;
};

void ncref_contents_add(struct ncref_contents *contents, const char *name);

#endif
