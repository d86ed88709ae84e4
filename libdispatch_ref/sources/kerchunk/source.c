/* Kerchunk's JSON reference sets as a source. */
#include "sources/source.h"

#include "sources/kerchunk/parse.h"

static bool is_utf16(struct ncref_slice start)
{
    static const char starts[][5] = {"\xff\xfe{\0", "\xfe\xff\0{", "{\0\"\0", "\0{\0\""};
    for (size_t i = 0; start.size >= 4 && i < NCREF_COUNT_OF(starts); i++)
        if (memcmp(start.start, starts[i], 4) == 0)
            return true;
    return false;
}

static bool starts_like_set(const struct ncref_probe *probe)
{
    struct ncref_slice start = probe->start;
    struct ncref_error unused;
    struct ncref_json json;
    ncref_json_init_text(&json, start.start, start.size, &unused);
    int first = ncref_json_peek(&json);
    return first == '{' || first == '[' || (first == NCREF_JSON_END && start.size > 0) ||
           ncref_set_text_is_compressed((const uint8_t *)start.start, start.size) ||
           is_utf16(start);
}

static int open_set(struct ncref_probe *probe, struct ncref_dataset **dataset,
                    struct ncref_error *err)
{
    if (is_utf16(probe->start))
        return NCREF_FAIL(err, NCREF_EBROKEN, "this is UTF-16 text; save the set as UTF-8");
    struct ncref_store *store = NULL;
    int status = ncref_set_text_parse(probe->options->settings, probe->head, &store, err);
    if (!store)
        return status;
    status = ncref_dataset_import(store, dataset, err);
    ncref_store_release(store);
    return status;
}

const struct ncref_source ncref_source_kerchunk = {
    .suffixes = {".json"},
    .sniff = starts_like_set,
    .open = open_set,
};
