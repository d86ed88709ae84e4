#include "join/provenance/ids.h"

#include "io/location.h"
#include "join/inputs/inputs.h"
#include "model/fingerprint.h"

#include <inttypes.h>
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

struct ncref_file_id ncref_location_hash(const char *location)
{
    return id_of("", ncref_location_shown(location).text);
}

struct ncref_file_id ncref_store_id(const char *location)
{
    struct ncref_shown folder = ncref_location_shown(location);
    for (size_t size = strlen(folder.text); size > 0 && folder.text[size - 1] == '/';)
        folder.text[--size] = '\0';
    return id_of("@", folder.text);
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
