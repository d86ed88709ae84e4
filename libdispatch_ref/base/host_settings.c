#include "base/host_settings.h"

#include "base/rcfile.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* 0 if the text is no positive number. */
static size_t parse_connections(const char *text)
{
    return text && !text[strspn(text, "0123456789")] ? strtoull(text, NULL, 10) : 0;
}

struct ncref_host_settings ncref_host_settings(const char *url)
{
    size_t connections = parse_connections(ncref_rc_get_for_origin("NCREF.CONNECTIONS", url));
    const char *token = ncref_rc_get_for_origin("NCREF.BEARER_TOKEN", url);
    const char *etags = ncref_rc_get_for_origin("NCREF.ETAGS", url);
    return (struct ncref_host_settings){
        .connections = connections > 0 ? connections : SIZE_MAX,
        .bearer_token = token && *token ? token : NULL,
        .ignores_etags = etags && strcasecmp(etags, "ignore") == 0,
    };
}

bool ncref_is_host_setting(const char *name)
{
    return strcasecmp(name, "CONNECTIONS") == 0 || strcasecmp(name, "BEARER_TOKEN") == 0 ||
           strcasecmp(name, "ETAGS") == 0;
}

const char *ncref_host_setting_problem(const char *name, const char *url, const char *value)
{
    if (!url || !ncref_rc_is_origin(url))
        return "put its server in front of it, as [https://host], with no path";
    if (strcasecmp(name, "CONNECTIONS") == 0 && parse_connections(value) == 0)
        return "its value is not a whole number from 1 on";
    if (strcasecmp(name, "ETAGS") == 0 && strcasecmp(value, "ignore") != 0 &&
        strcasecmp(value, "check") != 0)
        return "its value is neither check nor ignore";
    return NULL;
}
