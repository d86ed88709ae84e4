#include "sources/kerchunk/linked_metadata.h"

#include "io/io.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_DOCUMENT_BYTES NCREF_GIB

int ncref_linked_metadata_add_key(struct ncref_linked_metadata *linked, const char *key,
                                  struct ncref_error *err)
{
    if (!NCREF_RESERVE(linked->keys, linked->key_capacity, linked->key_count + 1) ||
        !(linked->keys[linked->key_count] = strdup(key)))
        return NCREF_FAIL_MEMORY(err);
    linked->key_count++;
    return NC_NOERR;
}

static int prepare_request(const struct ncref_linked_metadata *linked, size_t i,
                           const struct ncref_store *store, struct ncref_request *request,
                           char **location, struct ncref_error *err)
{
    struct ncref_ref ref = {0};
    ncref_ref_list_get(&linked->refs, (uint32_t)i, &ref);
    bool is_range = ref.kind == NCREF_REF_RANGE;
    if (is_range && (ref.length == 0 || ref.length > LARGEST_DOCUMENT_BYTES))
        return NCREF_FAIL(err, NCREF_EBROKEN, "metadata must be from 1 byte to 1 GiB long");
    NCREF_TRY(ncref_ref_location(store, &ref, location, err));
    request->location = *location;
    request->span = is_range ? NCREF_SPAN_RANGE : NCREF_SPAN_WHOLE;
    request->offset = ref.offset;
    request->length = is_range ? ref.length : LARGEST_DOCUMENT_BYTES;
    return NC_NOERR;
}

static int fetch(const struct ncref_linked_metadata *linked, struct ncref_store *store,
                 struct ncref_request *requests, char **locations, struct ncref_error *err)
{
    for (size_t i = 0; i < linked->key_count; i++) {
        if (prepare_request(linked, i, store, &requests[i], &locations[i], err) != NC_NOERR) {
            ncref_error_prefix(err, "key \"%s\"", linked->keys[i]);
            return err->code;
        }
    }
    int status = ncref_io_run(store->settings, requests, linked->key_count, err);
    for (size_t i = 0; i < linked->key_count; i++) {
        const struct ncref_request *request = &requests[i];
        if (request->outcome == NCREF_GOT_ERROR) {
            *err = request->error;
            ncref_error_prefix(err, "key \"%s\"", linked->keys[i]);
            return err->code;
        }
        if (status == NC_NOERR)
            status = ncref_store_add_metadata_text(store, linked->keys[i], request->body.data,
                                                   request->body.size, err);
    }
    return status;
}

int ncref_linked_metadata_fetch(const struct ncref_linked_metadata *linked,
                                struct ncref_store *store, struct ncref_error *err)
{
    if (linked->key_count == 0)
        return NC_NOERR;
    struct ncref_request *requests = calloc(linked->key_count, sizeof *requests);
    char **locations = calloc(linked->key_count, sizeof *locations);
    int status = requests && locations ? fetch(linked, store, requests, locations, err)
                                       : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; requests && locations && i < linked->key_count; i++) {
        ncref_block_reset(&requests[i].body);
        free(locations[i]);
    }
    free(requests);
    free(locations);
    return status;
}

void ncref_linked_metadata_reset(struct ncref_linked_metadata *linked)
{
    for (size_t i = 0; i < linked->key_count; i++)
        free(linked->keys[i]);
    free(linked->keys);
    ncref_ref_list_reset(&linked->refs);
    *linked = (struct ncref_linked_metadata){0};
}
