#include "open/link/names.h"

#include "io/location.h"
#include "open/revision.h"
#include "open/wildcards.h"

#include <stdlib.h>
#include <string.h>

const char *ncref_link_source_name(const struct ncref_item *source)
{
    const char *name = ncref_json_is_object(source) ? ncref_json_member_text(source, "file")
                                                    : ncref_json_text(source);
    return name && *name ? name : NULL;
}

bool ncref_link_source_is_pattern(const struct ncref_item *source)
{
    return ncref_json_is_string(source) && strpbrk(source->text, NCREF_WILDCARDS);
}

/* A link may name what a set in its place may, and the user has typed none of it. REMAP is left for
 * the targets of its sources, as it would be without the link. */
static int locate(const char *link, const char *name, char **location, struct ncref_error *err)
{
    static const struct ncref_settings without_remap = {.remap = ""};
    int status = ncref_location_from_target(&without_remap, link, name, location, err);
    if (status == NCREF_EBARRED)
        return NCREF_FAIL(err, status, "a link from a URL cannot name the local file %s", name);
    if (status != NC_NOERR || !ncref_location_is_local(*location))
        return status;
    char *unresolved = *location;
    *location = ncref_path_resolved(unresolved);
    free(unresolved);
    return *location ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_link_locate(const char *link, const char *name, char **location, struct ncref_error *err)
{
    return ncref_locate_with_revision(name, locate, link, location, err);
}

int ncref_link_settings(const char *link, const struct ncref_settings *outer,
                        const struct ncref_settings **inner, struct ncref_error *err)
{
    *inner = outer;
    if (ncref_location_is_local(link))
        return NC_NOERR;
    struct ncref_shown shown = ncref_location_shown(link);
    struct ncref_settings changed = *outer;
    changed.remote_link = shown.text;
    return ncref_settings_keep(changed, inner, err);
}
