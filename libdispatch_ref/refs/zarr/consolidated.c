#include "refs/zarr/consolidated.h"

#include <stdlib.h>
#include <string.h>

/* Takes `document` over. Kerchunk's documentation has documents as strings of JSON. */
static int add_v2_document(struct ncref_store *store, cJSON *document, struct ncref_error *err)
{
    char *key = strdup(document->string);
    int stat = key ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (key && ncref_key_is_metadata(key, strlen(key))) {
        if (cJSON_IsString(document)) {
            stat = ncref_store_add_metadata_text(store, key, document->valuestring,
                                                 ncref_json_text_size(document), err);
        } else {
            stat = ncref_store_add_metadata(store, key, document, err);
            document = NULL;
        }
    }
    cJSON_Delete(document);
    free(key);
    return stat;
}

int ncref_store_add_consolidated_v2(struct ncref_store *store, cJSON *zmetadata,
                                    struct ncref_error *err)
{
    cJSON *documents = cJSON_GetObjectItemCaseSensitive(zmetadata, "metadata");
    if (!cJSON_IsObject(documents))
        return NCREF_FAIL(err, NCREF_EBROKEN, ".zmetadata has no object \"metadata\"");
    while (documents->child)
        NCREF_TRY(
            add_v2_document(store, cJSON_DetachItemViaPointer(documents, documents->child), err));
    return NC_NOERR;
}

cJSON *ncref_take_consolidated_v3(cJSON *document)
{
    cJSON *consolidated =
        cJSON_DetachItemFromObjectCaseSensitive(document, "consolidated_metadata");
    if (cJSON_IsObject(ncref_json_member(consolidated, "metadata")))
        return consolidated;
    cJSON_Delete(consolidated);
    return NULL;
}

/* The root normally lists every node by its path, but a group may also list its own. */
static int add_v3_documents(struct ncref_store *store, struct ncref_buf *key, cJSON *consolidated,
                            struct ncref_error *err)
{
    cJSON *documents = cJSON_GetObjectItemCaseSensitive(consolidated, "metadata");
    size_t parent_size = key->size;
    int stat = NC_NOERR;
    while (stat == NC_NOERR && documents && documents->child) {
        ncref_buf_truncate(key, parent_size);
        ncref_buf_printf(key, "%s/", documents->child->string);
        size_t own_size = key->size;
        ncref_buf_puts(key, "zarr.json");
        if (key->failed)
            return NCREF_FAIL_MEMORY(err);
        cJSON *document = cJSON_DetachItemViaPointer(documents, documents->child);
        cJSON *nested = ncref_take_consolidated_v3(document);
        stat = ncref_store_add_metadata(store, key->data, document, err);
        ncref_buf_truncate(key, own_size);
        if (stat == NC_NOERR)
            stat = add_v3_documents(store, key, nested, err);
        cJSON_Delete(nested);
    }
    return stat;
}

int ncref_store_add_consolidated_v3(struct ncref_store *store, cJSON *consolidated,
                                    struct ncref_error *err)
{
    struct ncref_buf key = {0};
    int stat = add_v3_documents(store, &key, consolidated, err);
    ncref_buf_reset(&key);
    return stat;
}
