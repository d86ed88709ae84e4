#include "settings/cache_dir.h"

#include "base/buf.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static char *below(const char *folder, const char *name)
{
    return folder && *folder == '/' ? ncref_format("%s/%s", folder, name) : NULL;
}

char *ncref_cache_dir_of(const char *text)
{
    if (strcasecmp(text, "none") == 0)
        return NULL;
    if (*text == '/')
        return strdup(text);
    if (strncmp(text, "~/", 2) == 0) /* no shell expands it in .ncrc */
        return below(getenv("HOME"), text + 2);
    if (!*text) {
        char *path = below(getenv("XDG_CACHE_HOME"), "ncref");
        return path ? path : below(getenv("HOME"), ".cache/ncref");
    }
    char *working_folder = getcwd(NULL, 0);
    char *path = below(working_folder, text);
    free(working_folder);
    return path;
}
