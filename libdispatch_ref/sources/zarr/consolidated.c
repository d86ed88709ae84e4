/* Metadata that one document holds for a whole store. */
#include "sources/zarr/store.h"

#include <stdlib.h>
#include <string.h>

int ncref_store_add_consolidated_v2(struct ncref_store *store, struct ncref_item *zmetadata,
                                    struct ncref_error *err)
{
    struct ncref_item *documents = ncref_json_member(zmetadata, "metadata");
    if (!ncref_json_is_object(documents))
        return NCREF_FAIL(err, NCREF_EBROKEN, ".zmetadata has no object \"metadata\"");
    int status = NC_NOERR;
    for (struct ncref_item *next = documents->first; next && status == NC_NOERR;) {
        struct ncref_item *document = next;
        char *key = document->name;
        next = document->next;
        if (!ncref_key_is_metadata(key, strlen(key)))
            continue;
        document->name = NULL; /* the key outlives the document */
        /* Kerchunk's documentation has documents as strings of JSON. */
        status =
            ncref_json_is_string(document)
                ? ncref_store_add_metadata_text(store, key, document->text, document->text_size,
                                                err)
                : ncref_store_add_metadata(store, key, ncref_json_take(documents, document), err);
        free(key);
    }
    return status;
}

struct ncref_item *ncref_take_consolidated_v3(struct ncref_item *document)
{
    struct ncref_item *consolidated = ncref_json_take_member(document, "consolidated_metadata");
    if (ncref_json_is_object(ncref_json_member(consolidated, "metadata")))
        return consolidated;
    ncref_json_free(consolidated);
    return NULL;
}

/* The root normally lists every node by its path, but a group may also list its own. */
static int add_v3_documents(struct ncref_store *store, struct ncref_buf *key,
                            struct ncref_item *consolidated, struct ncref_error *err)
{
    struct ncref_item *documents = ncref_json_member(consolidated, "metadata");
    size_t parent_size = key->size;
    int status = NC_NOERR;
    while (status == NC_NOERR && documents && documents->first) {
        ncref_buf_truncate(key, parent_size);
        ncref_buf_printf(key, "%s/", documents->first->name);
        size_t own_size = key->size;
        ncref_buf_puts(key, "zarr.json");
        if (key->failed)
            return NCREF_FAIL_MEMORY(err);
        struct ncref_item *document = ncref_json_take(documents, documents->first);
        struct ncref_item *nested = ncref_take_consolidated_v3(document);
        status = ncref_store_add_metadata(store, key->data, document, err);
        ncref_buf_truncate(key, own_size);
        if (status == NC_NOERR)
            status = add_v3_documents(store, key, nested, err);
        ncref_json_free(nested);
    }
    return status;
}

int ncref_store_add_consolidated_v3(struct ncref_store *store, struct ncref_item *consolidated,
                                    struct ncref_error *err)
{
    struct ncref_buf key = {0};
    int status = add_v3_documents(store, &key, consolidated, err);
    ncref_buf_reset(&key);
    return status;
}
