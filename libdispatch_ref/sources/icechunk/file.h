/* Icechunk's metadata files, and the IDs that name them. */
#ifndef NCREF_SOURCES_ICECHUNK_FILE_H
#define NCREF_SOURCES_ICECHUNK_FILE_H

#include "base/block.h"
#include "base/checked.h"
#include "model/batch.h"
#include "sources/icechunk/flat.h"

#define NCREF_ICECHUNK_ID_BYTES 12
#define NCREF_ICECHUNK_NODE_ID_BYTES 8
/* FlatBuffers can address no more. */
#define NCREF_ICECHUNK_MAX_FILE_BYTES (2 * NCREF_GIB)

/* The numbers are those in a file's header. */
enum ncref_icechunk_file_type {
    NCREF_ICECHUNK_SNAPSHOT = 1,
    NCREF_ICECHUNK_MANIFEST = 2,
    NCREF_ICECHUNK_REPO = 6,
};

/* An ID as it is written in names. */
struct ncref_icechunk_id {
    char text[21];
};
struct ncref_icechunk_id ncref_icechunk_id_of(const uint8_t *bytes);
/* A field that the schema requires. */
struct ncref_icechunk_id ncref_icechunk_id_in(struct ncref_flat *flat, size_t table, int slot);
/* False unless `text` is an ID, in either case. */
bool ncref_icechunk_id_parse(const char *text, struct ncref_icechunk_id *id);

/* Adds a request for the file FOLDER/ID of a repository. */
int ncref_icechunk_ask_for(struct ncref_key_batch *batch, const char *repository,
                           const char *folder, const struct ncref_icechunk_id *id,
                           struct ncref_error *err);

bool ncref_icechunk_has_magic(const uint8_t *file, size_t size);
/* Fails for a spec that is newer than ncref. */
int ncref_icechunk_check_spec(int spec, struct ncref_error *err);

/* Checks a file's header, and gives its FlatBuffer. `id` is what the file must call itself, or null
 * for the repo file. The caller resets `body`, also after a failure. */
int ncref_icechunk_unpack(const uint8_t *file, size_t size, enum ncref_icechunk_file_type type,
                          const struct ncref_icechunk_id *id, struct ncref_block *body,
                          struct ncref_error *err);

static inline int ncref_icechunk_fail_damaged(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN,
                      "Icechunk's metadata is damaged: a field is missing or makes no sense");
}

/* Fails if a read has met damage. */
static inline int ncref_icechunk_check(const struct ncref_flat *flat, struct ncref_error *err)
{
    return flat->is_damaged ? ncref_icechunk_fail_damaged(err) : NC_NOERR;
}

#endif
