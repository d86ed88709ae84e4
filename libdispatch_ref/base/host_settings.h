/* What .ncrc says of one web server, in lines such as "[https://host]NCREF.CONNECTIONS=3". */
#ifndef NCREF_BASE_HOST_SETTINGS_H
#define NCREF_BASE_HOST_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

struct ncref_host_settings {
    size_t connections;       /* a ceiling, or SIZE_MAX */
    const char *bearer_token; /* or null; it lives as long as the process */
    bool ignores_etags;       /* and modification times, since its back ends disagree on both */
};

/* From any thread. Only the URL's origin counts. */
struct ncref_host_settings ncref_host_settings(const char *url);

/* Whether NCREF.`name` can be set for a host. */
bool ncref_is_host_setting(const char *name);
/* Why a line with such a name has no effect, or null if it has. */
const char *ncref_host_setting_problem(const char *name, const char *url, const char *value);

#endif
