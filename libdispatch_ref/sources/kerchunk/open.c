#include "sources/kerchunk/open.h"

#include "io/location.h"
#include "sources/kerchunk/parse.h"
#include "sources/kerchunk/recent.h"
#include "sources/kerchunk/text.h"

/* Most remote sets then cost one round trip. */
#define FIRST_REMOTE_BYTES (2 * NCREF_MIB)
#define FIRST_LOCAL_BYTES (60 * NCREF_KIB)

static bool contains(const uint8_t *start, size_t size, const char *text)
{
    return memmem(start, ncref_min(size, 512), text, strlen(text)) != NULL;
}

/* Why a file that people could take for a set is none, or null. */
static const char *explain_lookalike(const uint8_t *start, size_t size)
{
    static const char utf16_starts[][5] = {"\xff\xfe{\0", "\xfe\xff\0{", "{\0\"\0", "\0{\0\""};
    for (size_t i = 0; size >= 4 && i < NCREF_COUNT_OF(utf16_starts); i++) {
        if (memcmp(start, utf16_starts[i], 4) == 0)
            return "this is UTF-16 text; save the set as UTF-8";
    }
    if (size > 0 && start[0] == '<' && contains(start, size, "dmrpp"))
        return "this is a DMR++ document, not a Kerchunk set; run ncref scan on its data file";
    return NULL;
}

static bool starts_like_set(const uint8_t *start, size_t size)
{
    struct ncref_error unused;
    struct ncref_json json;
    ncref_json_init_text(&json, start, size, &unused);
    int first = ncref_json_peek(&json);
    return first == '{' || first == '[' || (first == NCREF_JSON_END && size > 0) ||
           ncref_set_text_is_compressed(start, size) || explain_lookalike(start, size);
}

static int parse(struct ncref_request *first, struct ncref_store **store, struct ncref_error *err)
{
    const char *explanation = explain_lookalike(first->body.data, first->body.size);
    if (explanation)
        return NCREF_FAIL(err, NCREF_EBROKEN, "%s", explanation);
    struct ncref_set_text *text;
    NCREF_TRY(ncref_set_text_open(first, &text, err));
    bool may_keep = ncref_recent_set_qualifies(&first->identity);
    bool is_self_contained;
    struct ncref_json json;
    ncref_json_init_source(&json, ncref_set_text_read, text, err);
    int status = ncref_json_set_parse(&json, first->location, store, &is_self_contained);
    ncref_json_reset(&json);
    ncref_set_text_free(text);
    if (status == NC_NOERR && may_keep && is_self_contained)
        ncref_recent_set_keep(*store, &first->identity);
    return status;
}

int ncref_json_set_open(const char *location, bool is_probe, struct ncref_store **store,
                        struct ncref_error *err)
{
    struct ncref_identity recent_identity;
    struct ncref_store *recent = ncref_recent_set_find(location, &recent_identity);
    struct ncref_request first = {
        .location = location,
        .span = NCREF_SPAN_START,
        .length = ncref_location_is_local(location) ? FIRST_LOCAL_BYTES : FIRST_REMOTE_BYTES,
        .flags = NCREF_ANY_CODING | (is_probe ? NCREF_PROBE : 0),
        .unless = recent ? &recent_identity : NULL,
        .accepts = starts_like_set,
    };
    int status = ncref_io_run(ncref_settings_current(), &first, 1, err);
    if (first.outcome == NCREF_GOT_UNCHANGED) {
        *store = recent;
        return NC_NOERR;
    }
    ncref_store_release(recent);
    if (status != NC_NOERR)
        return ncref_probe_failure(&first, err);
    status = first.outcome == NCREF_GOT_BYTES
                 ? parse(&first, store, err)
                 : NCREF_FAIL(err, NC_ENOTNC,
                              "not a reference set; ncref scan makes one of a netCDF or HDF5 file");
    ncref_block_reset(&first.body);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", ncref_location_shown(location).text);
    return status;
}
