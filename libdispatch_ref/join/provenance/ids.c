#include "join/provenance/ids.h"

#include "base/checked.h"
#include "io/location.h"
#include "io/secrets.h"
#include "io/url.h"
#include "join/inputs/inputs.h"
#include "model/fingerprint.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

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

/* Of the location with only so much of its path. A message shows no secrets, but it would leave out
 * the middle of a long path. */
static struct ncref_file_id id_of_location(const char *mark, const char *location, size_t path_size)
{
    struct ncref_url url = ncref_url_split(location);
    struct ncref_slice path = {url.path.start, ncref_min(path_size, url.path.size)};
    while (path.size > 0 && path.start[path.size - 1] == '/')
        path.size--;
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%.*s", (int)(path.start - location), location);
    struct ncref_shown origin = ncref_location_shown(text);
    snprintf(text, sizeof text, "%s%.*s", origin.text, NCREF_SLICE_ARGS(path));
    for (struct ncref_slice rest = url.query; rest.size > 0;) {
        struct ncref_slice parameter = ncref_slice_take(&rest, '&');
        size_t size = strlen(text);
        if (ncref_parameter_names_object(&url, parameter))
            snprintf(text + size, sizeof text - size, "?%.*s", NCREF_SLICE_ARGS(parameter));
    }
    return id_of(mark, text);
}

struct ncref_file_id ncref_location_hash(const char *location)
{
    return id_of_location("", location, SIZE_MAX);
}

struct ncref_file_id ncref_folder_id(const char *location, struct ncref_slice *path)
{
    while (path->size > 0 && path->start[--path->size] != '/')
        continue;
    return id_of_location("@", location, path->size);
}

struct ncref_file_id ncref_source_id(const struct ncref_dataset *dataset)
{
    if (dataset->is_store)
        return id_of_location("@", dataset->location, SIZE_MAX);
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
