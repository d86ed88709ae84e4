#include "io/http/wire/libcurl.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define RIVAL "libcurl-gnutls.so.4"

#define LINKED(name) .name = curl_##name,
struct ncref_curl ncref_curl = {NCREF_CURL_FUNCTIONS(LINKED)};

enum { FOUND_NEITHER, FOUND_LINKED, FOUND_RIVAL };

static int find_first(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (strstr(object->dlpi_name, "/" RIVAL))
        return FOUND_RIVAL;
    return strstr(object->dlpi_name, "/libcurl.so.") ? FOUND_LINKED : FOUND_NEITHER;
}

static bool find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

void ncref_curl_choose(void)
{
    if (dl_iterate_phdr(find_first, NULL) != FOUND_RIVAL)
        return;
    void *library = dlopen(RIVAL, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    struct ncref_curl rival;
    bool is_complete = true;
#define FIND(name) is_complete &= find(library, "curl_" #name, &rival.name);
    NCREF_CURL_FUNCTIONS(FIND)
    /* The system's own two get along, and the one on OpenSSL parses its CA bundle only once. */
    if (is_complete && rival.version_info(CURLVERSION_FIRST)->version_num !=
                           ncref_curl.version_info(CURLVERSION_FIRST)->version_num)
        ncref_curl = rival;
}

int ncref_curl_check_version(struct ncref_error *err)
{
    const curl_version_info_data *info = ncref_curl.version_info(CURLVERSION_FIRST);
    if (info->version_num >= NCREF_LEAST_CURL)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "this program has loaded libcurl %s, and ncref needs 7.87 or later",
                      info->version);
}

bool ncref_curl_locks_cookies(void)
{
    unsigned version = ncref_curl.version_info(CURLVERSION_FIRST)->version_num;
    return version < 0x080b00 || version >= 0x081000;
}
