/* Links as a form of data. Their row is here and not in sources/, since they open other names. */
#include "open/link/link.h"

#include "base/checked.h"
#include "io/gunzip.h"
#include "io/location.h"
#include "open/joined.h"
#include "open/link/file.h"
#include "open/link/names.h"
#include "open/link/signature.h"
#include "sources/scan/scan.h"

#include <stdatomic.h>
#include <stdlib.h>

#define MAX_LINK_BYTES (256 * NCREF_MIB)
#define MAX_DEPTH 4
#define MAX_LINKS 1000

/* A link that is being opened, and those that led to it. */
struct ncref_link_trail {
    const char *location;
    const struct ncref_link_trail *outer;
    atomic_int *followed; /* for the outermost one, on any way; a few links can name very many */
};

static int check_trail(const struct ncref_link_trail *trail, struct ncref_error *err)
{
    int depth = 1;
    for (const struct ncref_link_trail *outer = trail->outer; outer; outer = outer->outer, depth++)
        if (strcmp(outer->location, trail->location) == 0)
            return NCREF_FAIL(err, NCREF_EBROKEN, "the link leads back to itself");
    if (depth > MAX_DEPTH)
        return NCREF_FAIL(err, NCREF_EBROKEN, "links lead to links more than %d deep", MAX_DEPTH);
    if (++*trail->followed > MAX_LINKS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "one name leads to more than %d links", MAX_LINKS);
    return NC_NOERR;
}

static int fail_malformed(struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN, "the link's list of sources or options is malformed");
}

/* A pattern such as "*.nc" matches the link beside its files, and does not mean that. */
static int add_source(const char *link, const struct ncref_item *source,
                      const struct ncref_settings *settings, struct ncref_locations *sources,
                      struct ncref_error *err)
{
    const char *name = ncref_link_source_name(source);
    if (!name)
        return fail_malformed(err);
    char *location = NULL;
    NCREF_TRY(ncref_link_locate(link, name, &location, err));
    if (strcmp(location, link) == 0) {
        free(location);
        return NCREF_FAIL(err, NCREF_EBROKEN, "the link is among its own sources");
    }
    if (!ncref_link_source_is_pattern(source))
        return ncref_locations_take(sources, location, err);
    size_t first = sources->count;
    NCREF_TRY(ncref_locations_take_pattern(sources, location, settings, err));
    size_t kept = first;
    for (size_t i = first; i < sources->count; i++) {
        if (strcmp(sources->items[i], link) == 0)
            free(sources->items[i]);
        else
            sources->items[kept++] = sources->items[i];
    }
    sources->count = kept;
    return kept > first ? NC_NOERR
                        : NCREF_FAIL(err, NCREF_EMISSING, "no file but the link matches %s",
                                     ncref_location_shown(name).text);
}

static int read_contents(const char *link, const struct ncref_item *contents,
                         struct ncref_locations *sources, struct ncref_join_options *join,
                         struct ncref_error *err)
{
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, ncref_json_member(contents, "options")) {
        const char *name = ncref_json_text(ncref_json_at(item, 0));
        const char *value = ncref_json_text(ncref_json_at(item, 1));
        NCREF_TRY(name && value ? ncref_join_options_add(join, name, value, err)
                                : fail_malformed(err));
    }
    NCREF_JSON_EACH (item, ncref_json_member(contents, "sources"))
        NCREF_TRY(add_source(link, item, join->settings, sources, err));
    return sources->count > 0 ? NC_NOERR : fail_malformed(err);
}

int ncref_link_follow(const char *location, const struct ncref_item *contents,
                      const struct ncref_open_options *options,
                      const struct ncref_observer *observer, struct ncref_dataset **dataset,
                      struct ncref_error *err)
{
    atomic_int followed = 0;
    struct ncref_link_trail trail = {location, options->trail,
                                     options->trail ? options->trail->followed : &followed};
    NCREF_TRY(check_trail(&trail, err));
    struct ncref_open_options inner = *options;
    inner.trail = &trail;
    if (!inner.plain) /* nobody else can open a plain file behind a link */
        inner.plain = &ncref_scan_for_reading;
    NCREF_TRY(ncref_link_settings(location, options->settings, &inner.settings, err));

    struct ncref_locations sources = {0};
    struct ncref_join_options join = {.settings = inner.settings, .observer = observer};
    int status = read_contents(location, contents, &sources, &join, err);
    if (status == NC_NOERR)
        status = ncref_open_joined(&sources, &join, &inner, location, dataset, err);
    /* What was named is no plain file, so a scan must treat it as it does a set. */
    if (status == NC_NOERR)
        (*dataset)->is_scanned = false;
    ncref_join_options_reset(&join);
    ncref_locations_reset(&sources);
    return status;
}

/* Some servers compress whatever they send. */
static bool is_gzipped_link(struct ncref_slice input)
{
    char start[NCREF_LINK_SIGNATURE_BYTES];
    size_t size = sizeof start;
    struct ncref_error unused;
    struct ncref_gunzip *gunzip = ncref_gunzip_new();
    bool is_inflated = gunzip && ncref_gunzip_step(gunzip, (const uint8_t *)input.start,
                                                   &input.size, start, &size, &unused) == NC_NOERR;
    ncref_gunzip_free(gunzip);
    return is_inflated && ncref_link_has_signature(start, size);
}

static bool is_link(const struct ncref_probe *probe)
{
    return probe->head && probe->head->has_coding
               ? is_gzipped_link(probe->start)
               : ncref_link_has_signature(probe->start.start, probe->start.size);
}

static int fetch_contents(const struct ncref_probe *probe, struct ncref_item **contents,
                          struct ncref_error *err)
{
    struct ncref_request whole = {
        .location = probe->location, .span = NCREF_SPAN_WHOLE, .length = MAX_LINK_BYTES};
    bool has_all = !probe->head->has_coding && probe->head->body.size == probe->head->identity.size;
    int status = has_all ? NC_NOERR : ncref_io_run(probe->options->settings, &whole, 1, err);
    const struct ncref_block *file = has_all ? &probe->head->body : &whole.body;
    if (status == NC_NOERR)
        status = ncref_link_decode((const char *)file->data, file->size, contents, err);
    ncref_block_reset(&whole.body);
    return status;
}

static int open_link(struct ncref_probe *probe, struct ncref_dataset **dataset,
                     struct ncref_error *err)
{
    struct ncref_item *contents = NULL;
    NCREF_TRY(fetch_contents(probe, &contents, err));
    int status = ncref_link_follow(probe->location, contents, probe->options, NULL, dataset, err);
    ncref_json_free(contents);
    /* The options no longer suit the sources, which is not the fault of whoever opens the link. */
    return status == NCREF_EUSAGE ? (err->code = NCREF_ECLASH) : status;
}

const struct ncref_source ncref_source_link = {.sniff = is_link, .open = open_link};
