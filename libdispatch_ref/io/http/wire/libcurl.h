/* The libcurl to call.
 *
 * Debian's netCDF-C loads libcurl-gnutls. If LD_LIBRARY_PATH then supplies conda's libcurl, whose
 * symbols have no versions, that one's calls to itself land in the other and it crashes. So in a
 * process with both, ncref calls the one that was loaded first. */
#ifndef NCREF_IO_HTTP_WIRE_LIBCURL_H
#define NCREF_IO_HTTP_WIRE_LIBCURL_H

#include "base/error.h"

#include <curl/curl.h>
#include <stdbool.h>

/* For CURLOPT_QUICK_EXIT and CURL_WRITEFUNC_ERROR. */
#define NCREF_LEAST_CURL 0x075700
#if LIBCURL_VERSION_NUM < NCREF_LEAST_CURL
#error "ncref needs libcurl 7.87 or later"
#endif

/* clang-format off */
#define NCREF_CURL_FUNCTIONS(X)                                                                    \
    X(global_init) X(version_info) X(getdate) X(share_init) X(share_setopt)                        \
    X(easy_init) X(easy_reset) X(easy_setopt) X(easy_getinfo) X(easy_strerror)                     \
    X(multi_init) X(multi_setopt) X(multi_add_handle) X(multi_remove_handle)                       \
    X(multi_info_read) X(multi_socket_action) X(multi_timeout)
/* clang-format on */

/* The setopt functions check no types: numbers must be long or curl_off_t. */
extern struct ncref_curl {
#define NCREF_CURL_MEMBER(name) __typeof__(curl_##name) *(name);
    NCREF_CURL_FUNCTIONS(NCREF_CURL_MEMBER)
} ncref_curl;

/* Makes that choice, before any of the functions is called. */
void ncref_curl_choose(void);
/* The host program may have loaded an older one, which would ignore options without a word. */
int ncref_curl_check_version(struct ncref_error *err);
/* Whether several threads may send shared cookies. From 8.11 to 8.15, libcurl walks their list
 * without its lock, and crashes. */
bool ncref_curl_locks_cookies(void);

#endif
