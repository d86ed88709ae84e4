#include "io/user.h"

#include "base/checked.h"
#include "base/map.h"
#include "io/transfer.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_USER_FILE_BYTES (16 * NCREF_MIB)

static const char *const prefixes[] = {
    "AWS_",
    "AZURE_",
    "GCS_",
    "GS_",
    "STORAGE_EMULATOR_HOST=",
    "EARTHDATA_",
    "SSL_CERT_",
    "NETRC=",
    "HOME=",
    "CURL_CA_BUNDLE=",
    "no_proxy=",
    "http_proxy=",
    "all_proxy=",
    "https_proxy=",
    "REQUESTS_CA_BUNDLE=",
    "GOOGLE_",
    "GCE_",
    "NO_GCE_CHECK=",
    "CLOUDSDK_CONFIG=",
    "PC_SDK_",
};

/* All under the io lock. */
static struct ncref_map strings; /* keeps one copy of each text for ever */
static struct ncref_map typed;   /* origin to fragment */
static const char *variables;    /* "NAME=value" strings, then an empty one */
static atomic_uint generation;

static const char *keep_locked(const char *text, size_t size)
{
    const struct ncref_map_entry *entry = ncref_map_add(&strings, text, size);
    return entry ? entry->key : NULL;
}

const char *ncref_text_keep(const char *text)
{
    ncref_io_lock();
    const char *kept = keep_locked(text, strlen(text));
    ncref_io_unlock();
    return kept;
}

void ncref_env_refresh(void)
{
    struct ncref_buf copy = {0};
    ncref_buf_puts(&copy, "");
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        struct ncref_slice text = ncref_slice_trimmed(ncref_slice_of(*assignment));
        for (size_t i = 0; i < NCREF_COUNT_OF(prefixes); i++)
            if (ncref_slice_starts_with(text, prefixes[i]))
                ncref_buf_printf(&copy, "%.*s%c", NCREF_SLICE_ARGS(text), '\0');
    }

    ncref_io_lock();
    const char *kept = copy.failed ? NULL : keep_locked(copy.data, copy.size);
    if (kept && kept != variables) {
        variables = kept;
        generation++;
    }
    ncref_io_unlock();
    ncref_buf_reset(&copy);
}

unsigned ncref_env_generation(void)
{
    if (generation == 0)
        ncref_env_refresh();
    return generation;
}

const char *ncref_env(const char *name)
{
    (void)ncref_env_generation();
    ncref_io_lock();
    const char *assignment = variables;
    ncref_io_unlock();

    size_t size = strlen(name);
    for (; assignment && *assignment; assignment += strlen(assignment) + 1)
        if (strncmp(assignment, name, size) == 0 && assignment[size] == '=')
            return assignment[size + 1] ? assignment + size + 1 : NULL;
    return NULL;
}

const char *ncref_env_either(const char *name, const char *other_name)
{
    const char *value = ncref_env(name);
    return value ? value : ncref_env(other_name);
}

bool ncref_env_is_on(const char *name)
{
    return ncref_slice_is_among(ncref_slice_of(ncref_env(name)), "true,yes,on,1");
}

bool ncref_read_user_file(const char *path, const char *home_path, struct ncref_buf *out)
{
    bool is_in_home = !path || strncmp(path, "~/", 2) == 0;
    const char *home = is_in_home ? ncref_env("HOME") : NULL;
    char *full = home ? ncref_format("%s/%s", home, path ? path + 2 : home_path) : NULL;
    FILE *file = full || !is_in_home ? fopen(full ? full : path, "re") : NULL;
    free(full);
    if (!file)
        return false;
    char piece[4096];
    size_t size = fread(piece, 1, sizeof piece, file);
    size_t mark = size >= 3 && memcmp(piece, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    ncref_buf_append(out, piece + mark, size - mark);
    while (size == sizeof piece && out->size < MAX_USER_FILE_BYTES && !out->failed) {
        size = fread(piece, 1, sizeof piece, file);
        ncref_buf_append(out, piece, size);
    }
    (void)fclose(file);
    return !out->failed;
}

bool ncref_typed_add(const struct ncref_url *url, const char *fragment)
{
    struct ncref_url_origin origin = ncref_url_origin(url);
    ncref_io_lock();
    const char *kept = keep_locked(fragment, strlen(fragment));
    struct ncref_map_entry *entry =
        kept ? ncref_map_add(&typed, origin.text, strlen(origin.text)) : NULL;
    if (entry && (*kept || !entry->value))
        entry->value = (void *)kept;
    ncref_io_unlock();
    return entry != NULL;
}

const char *ncref_typed_fragment(const struct ncref_url *url)
{
    struct ncref_url_origin origin = ncref_url_origin(url);
    ncref_io_lock();
    const char *fragment = ncref_map_get(&typed, origin.text);
    ncref_io_unlock();
    return fragment;
}
