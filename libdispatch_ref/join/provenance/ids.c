#include "join/provenance/ids.h"

#include "io/location.h"
#include "io/url.h"
#include "join/inputs/inputs.h"
#include "model/fingerprint.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static struct ncref_file_id id_of(const char *mark, const char *text)
{
    struct ncref_file_id id;
    snprintf(id.text, sizeof id.text, "%s%016" PRIx64, mark, ncref_hash_text(text));
    return id;
}

struct ncref_file_id ncref_file_id_of(const char *fingerprint)
{
    return id_of("", ncref_fingerprint_of_scan(fingerprint));
}

/* A message shows no secrets, but it would leave out the middle of a long path. */
static struct ncref_file_id id_of_location(const char *mark, const char *location)
{
    struct ncref_slice path = ncref_url_split(location).path;
    while (path.size > 0 && path.start[path.size - 1] == '/')
        path.size--;
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%.*s", (int)(path.start - location), location);
    struct ncref_shown origin = ncref_location_shown(text);
    snprintf(text, sizeof text, "%s%.*s", origin.text, NCREF_SLICE_ARGS(path));
    return id_of(mark, text);
}

struct ncref_file_id ncref_location_hash(const char *location)
{
    return id_of_location("", location);
}

struct ncref_file_id ncref_store_id(const char *location)
{
    return id_of_location("@", location);
}

struct ncref_file_id ncref_source_id(const struct ncref_dataset *dataset)
{
    if (dataset->is_store)
        return ncref_store_id(dataset->location);
    struct ncref_file_id id = {""};
    if (dataset->join.steps)
        return id;
    /* No dimension was joined, so the origins cover all its variables. */
    const struct ncref_item *origin = ncref_json_at(dataset->join.origins, 0);
    if (origin && !origin->next && ncref_id_is_store(origin->text))
        snprintf(id.text, sizeof id.text, "%s", origin->text);
    else if (dataset->fingerprints.count == 1)
        id = ncref_file_id_of(dataset->fingerprints.entries->value);
    return id;
}
