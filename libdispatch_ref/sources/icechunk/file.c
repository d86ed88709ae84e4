#include "sources/icechunk/file.h"

#include <stdio.h>
#include <string.h>
#include <zstd.h>

#define MAGIC                                                                                      \
    "ICE\xf0\x9f\xa7\x8a"                                                                          \
    "CHUNK"
#define NEWEST_SPEC 2

/* A file may inflate to this size, or beyond it by this factor. */
#define ALWAYS_ALLOWED_BYTES (64 * NCREF_MIB)
#define LARGEST_RATIO 1000
#define USUAL_RATIO 8

/* The header has the magic, the writer's name and then these. */
enum { SPEC_AT = 36, TYPE_AT, COMPRESSION_AT, HEADER_BYTES };
enum { UNCOMPRESSED, ZSTD };

/* Crockford's base 32. */
static const char digits[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

struct ncref_icechunk_id ncref_icechunk_id_of(const uint8_t *bytes)
{
    struct ncref_icechunk_id id = {0};
    for (size_t i = 0; i < sizeof id.text - 1; i++) {
        size_t byte = 5 * i / 8;
        unsigned next = byte + 1 < NCREF_ICECHUNK_ID_BYTES ? bytes[byte + 1] : 0;
        id.text[i] = digits[((unsigned)bytes[byte] << 8 | next) >> (11 - 5 * i % 8) & 31];
    }
    return id;
}

struct ncref_icechunk_id ncref_icechunk_id_in(struct ncref_flat *flat, size_t table, int slot)
{
    const uint8_t *bytes = ncref_flat_struct(flat, table, slot, NCREF_ICECHUNK_ID_BYTES);
    flat->is_damaged |= !bytes;
    return bytes ? ncref_icechunk_id_of(bytes) : (struct ncref_icechunk_id){0};
}

bool ncref_icechunk_id_parse(const char *text, struct ncref_icechunk_id *id)
{
    *id = (struct ncref_icechunk_id){0};
    if (strlen(text) != sizeof id->text - 1)
        return false;
    for (size_t i = 0; text[i]; i++)
        id->text[i] = (char)(text[i] >= 'a' && text[i] <= 'z' ? text[i] - 'a' + 'A' : text[i]);
    return strspn(id->text, digits) == sizeof id->text - 1;
}

int ncref_icechunk_ask_for(struct ncref_key_batch *batch, const char *repository,
                           const char *folder, const struct ncref_icechunk_id *id,
                           struct ncref_error *err)
{
    const struct ncref_request request = {.span = NCREF_SPAN_WHOLE,
                                          .length = NCREF_ICECHUNK_MAX_FILE_BYTES};
    char key[64];
    (void)snprintf(key, sizeof key, "%s/%s", folder, id->text);
    return ncref_key_batch_add(batch, repository, key, &request, err);
}

int ncref_icechunk_check_spec(int spec, struct ncref_error *err)
{
    return spec <= NEWEST_SPEC
               ? NC_NOERR
               : NCREF_FAIL(err, NCREF_EBROKEN,
                            "it follows Icechunk's spec %d, and ncref reads only specs 1 and 2",
                            spec);
}

bool ncref_icechunk_has_magic(const uint8_t *file, size_t size)
{
    return size >= strlen(MAGIC) && memcmp(file, MAGIC, strlen(MAGIC)) == 0;
}

/* Icechunk's frames do not state their size. */
static int inflate(ZSTD_DStream *stream, ZSTD_inBuffer in, struct ncref_block *body,
                   struct ncref_error *err)
{
    size_t limit = ncref_min(ncref_max(ALWAYS_ALLOWED_BYTES, LARGEST_RATIO * in.size),
                             NCREF_ICECHUNK_MAX_FILE_BYTES);
    ZSTD_outBuffer out = {0};
    for (size_t wanted = 1; wanted > 0 || in.pos < in.size;) {
        if (out.pos == limit)
            return NCREF_FAIL(err, NCREF_EBROKEN, "it inflates to more than the limit of %zu bytes",
                              limit);
        if (out.pos == out.size) {
            size_t size = ncref_max(USUAL_RATIO * in.size + 1, out.size + out.size / 2);
            NCREF_TRY(ncref_block_resize(body, ncref_min(size, limit), err));
            out = (ZSTD_outBuffer){body->data, body->size, out.pos};
        }
        wanted = ZSTD_decompressStream(stream, &out, &in);
        if (ZSTD_isError(wanted))
            return NCREF_FAIL(err, NCREF_EBROKEN, "it is damaged: %s", ZSTD_getErrorName(wanted));
        if (wanted > 0 && in.pos == in.size && out.pos < out.size)
            return NCREF_FAIL(err, NCREF_EBROKEN, "it is truncated");
    }
    body->size = out.pos;
    return NC_NOERR;
}

static int take_body(const uint8_t *file, size_t size, struct ncref_block *body,
                     struct ncref_error *err)
{
    ZSTD_inBuffer in = {file + HEADER_BYTES, size - HEADER_BYTES, 0};
    if (file[COMPRESSION_AT] == UNCOMPRESSED) {
        NCREF_TRY(ncref_block_resize(body, in.size, err));
        memcpy(body->data, in.src, in.size);
        return NC_NOERR;
    }
    if (file[COMPRESSION_AT] != ZSTD)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "it has the unknown compression %d",
                          file[COMPRESSION_AT]);
    ZSTD_DStream *stream = ZSTD_createDStream();
    int status = stream ? inflate(stream, in, body, err) : NCREF_FAIL_MEMORY(err);
    ZSTD_freeDStream(stream);
    return status;
}

int ncref_icechunk_unpack(const uint8_t *file, size_t size, enum ncref_icechunk_file_type type,
                          const struct ncref_icechunk_id *id, struct ncref_block *body,
                          struct ncref_error *err)
{
    if (size < HEADER_BYTES || !ncref_icechunk_has_magic(file, size))
        return NCREF_FAIL(err, NCREF_EBROKEN, "it lacks the header of an Icechunk file");
    NCREF_TRY(ncref_icechunk_check_spec(file[SPEC_AT], err));
    if (file[TYPE_AT] != type)
        return NCREF_FAIL(err, NCREF_EBROKEN, "it is an Icechunk file of type %d, not %d",
                          file[TYPE_AT], type);
    NCREF_TRY(take_body(file, size, body, err));
    if (!id)
        return NC_NOERR;
    struct ncref_flat flat = {body->data, body->size, false};
    struct ncref_icechunk_id own = ncref_icechunk_id_in(&flat, ncref_flat_root(&flat), 0);
    NCREF_TRY(ncref_icechunk_check(&flat, err));
    return strcmp(own.text, id->text) == 0
               ? NC_NOERR
               : NCREF_FAIL(err, NCREF_EBROKEN, "it holds another file, %s", own.text);
}
