/* The keys of a destination, be it a local folder or a prefix in a bucket: what their names stand
 * for, and small jobs on them. */
#ifndef NCREF_WRITE_OUTPUT_KEYS_H
#define NCREF_WRITE_OUTPUT_KEYS_H

#include "base/map.h"
#include "io/io.h"
#include "io/list.h"
#include "model/layout.h"

const char *ncref_key_leaf(const char *key);
/* The size of what comes before the last slash. */
size_t ncref_key_folder_size(const char *key);

/* Whether it is the document that makes its folder a group or an array. */
bool ncref_key_makes_node(const char *key);
/* For such a document or consolidated metadata, the number of the key's parts. 0 for any other key,
 * which makes nothing open. */
size_t ncref_key_level(const char *key);
/* Whether the key is `folder`, or lies below it. */
bool ncref_key_is_within(const char *key, const char *folder);

/* The value of the deepest of `folders`, a map from paths, that holds the key, or null. *rest is
 * the key as seen from there. */
void *ncref_key_find_folder(const struct ncref_map *folders, const char *key, const char **rest);

/* Whether some array could have a chunk of this name: "c", "c/7", "0.12.3" or "c.0.1". */
bool ncref_key_is_like_chunk(const char *name);

/* Whether `name` is the very key of one of the array's chunks, or shards if it has them, and the
 * number of that object. */
bool ncref_key_find_object(const struct ncref_layout *array, const char *name, uint64_t *object);

/* A request for a whole document that may be absent. */
extern const struct ncref_request ncref_document_request;

/* A local folder or a prefix in a bucket, and the settings for its requests. Both are borrowed. */
struct ncref_folder {
    const char *location;
    const struct ncref_settings *settings;
};

/* Makes that request. The caller resets the reply's body, also after a failure. */
int ncref_key_get(struct ncref_folder folder, const char *key, struct ncref_request *reply,
                  struct ncref_error *err);
/* *document is null if the reply has none, or it is not JSON. Fails only without memory. */
int ncref_reply_parse(const struct ncref_request *reply, struct ncref_item **document,
                      struct ncref_error *err);
/* Both of those. */
int ncref_key_get_json(struct ncref_folder folder, const char *key, struct ncref_item **document,
                       struct ncref_error *err);

/* `flags` are those of io/write.h. */
int ncref_key_put(struct ncref_folder folder, const char *key, const void *bytes, size_t size,
                  unsigned flags, struct ncref_error *err);
/* Writes a line of JSON durably, and frees `document`, which is null if memory ran out. */
int ncref_key_put_json(struct ncref_folder folder, const char *key, struct ncref_item *document,
                       struct ncref_error *err);

/* Syncs the file system that holds a local folder. Does nothing in a bucket. */
int ncref_folder_sync(struct ncref_folder folder, struct ncref_error *err);

/* Lists of keys are maps without values. This adds the keys of a listing that are `wanted`, or all
 * if that is null. */
int ncref_keys_list(struct ncref_map *list, struct ncref_folder folder, enum ncref_depth depth,
                    bool (*wanted)(const char *key), struct ncref_error *err);
/* Deletes the keys unless `status` is a failure, and resets the list. Returns the first failure. */
int ncref_keys_delete(struct ncref_map *list, struct ncref_folder folder, int status,
                      struct ncref_error *err);

#endif
