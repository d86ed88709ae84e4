/* az:// and abfs:// locations, through Azure's Blob service. */
#include "io/cloud/azure_account.h"
#include "io/cloud/services.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>

#define API_VERSION "2023-11-03"
#define ZONED_CLOUD "storage.azure.net"

/* NAME, or NAME.dfs.CLOUD, or NAME.zNN.dfs.CLOUD, or those with "blob" for "dfs". */
struct account_host {
    struct ncref_slice name;
    struct ncref_slice zone; /* or empty */
    struct ncref_slice cloud;
};

static bool is_same(struct ncref_slice a, struct ncref_slice b)
{
    return a.size == b.size && strncasecmp(a.start, b.start, a.size) == 0;
}

static struct account_host split_host(struct ncref_slice host, struct ncref_slice usual_cloud)
{
    struct account_host parts = {.name = ncref_slice_take(&host, '.')};
    parts.zone = ncref_slice_take(&host, '.');
    if (ncref_slice_is(parts.zone, "dfs") || ncref_slice_is(parts.zone, "blob"))
        parts.zone.size = 0;
    else
        (void)ncref_slice_take(&host, '.');
    parts.cloud = host.size > 0 ? host : usual_cloud;
    return parts;
}

/* A container's name has no dot. */
bool ncref_azure_path_has_container(const struct ncref_url *url)
{
    return url->scheme == NCREF_SCHEME_AZURE && url->user.size == 0 &&
           memchr(url->host.start, '.', url->host.size);
}

/* The environment's endpoint and signature are for the account named there. Without one, a
 * signature goes only where the user pointed. */
static bool is_users_account(const struct ncref_url *url, const struct account_host *host,
                             const struct ncref_azure_account *account)
{
    if (account->name.size == 0)
        return ncref_typed_fragment(url) != NULL;
    bool is_known_cloud = host->zone.size > 0 ? ncref_slice_is(host->cloud, ZONED_CLOUD)
                                              : is_same(host->cloud, account->cloud);
    return is_same(host->name, account->name) && (is_known_cloud || ncref_typed_fragment(url));
}

static int append_endpoint(struct ncref_slice endpoint, struct ncref_buf *out,
                           struct ncref_error *err)
{
    char *text = strndup(endpoint.start, endpoint.size);
    int status =
        text ? ncref_cloud_append_endpoint(text, "https://", out, err) : NCREF_FAIL_MEMORY(err);
    free(text);
    return status;
}

static int append_host(const struct account_host *host, struct ncref_buf *out,
                       struct ncref_error *err)
{
    if (host->name.size == 0)
        return NCREF_FAIL(err, NC_EURL,
                          "the URL names no storage account; set AZURE_STORAGE_ACCOUNT_NAME, or "
                          "write abfs://CONTAINER@ACCOUNT.dfs." NCREF_AZURE_PUBLIC_CLOUD "/PATH");
    ncref_buf_puts(out, "https://");
    ncref_url_escape(host->name, NCREF_ESCAPE_VALUE, out);
    if (host->zone.size > 0) {
        ncref_buf_puts(out, ".");
        ncref_url_escape(host->zone, NCREF_ESCAPE_VALUE, out);
    }
    ncref_buf_puts(out, ".blob.");
    ncref_url_escape(host->cloud, NCREF_ESCAPE_VALUE, out);
    return NC_NOERR;
}

static enum ncref_addressing address(struct ncref_call *call, struct ncref_buf *out)
{
    const struct ncref_azure_account *account = ncref_azure_account();
    struct ncref_url url = ncref_url_split(call->location);
    bool names_account = url.user.size > 0 || ncref_azure_path_has_container(&url);
    struct account_host host = split_host(names_account ? url.host : account->name, account->cloud);
    bool is_users = !names_account || is_users_account(&url, &host, account);
    int status = is_users && account->endpoint.size > 0
                     ? append_endpoint(account->endpoint, out, call->err)
                     : append_host(&host, out, call->err);
    if (status != NC_NOERR)
        return NCREF_ADDRESS_FAILED;
    ncref_cloud_append_path(call, names_account ? url.user : url.host, out);

    struct ncref_slice signature = url.query.size == 0 && is_users ? account->signature : url.query;
    if (signature.size > 0) {
        ncref_buf_puts(out, call->query ? "&" : "?");
        ncref_url_escape(signature, NCREF_ESCAPE_ILLEGAL, out);
    }
    return NCREF_ADDRESS_READY;
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    (void)call;
    ncref_headers_add(headers, "x-ms-version", API_VERSION); /* older ones have no quoted ETags */
}

static const char *advice(const struct ncref_call *call)
{
    if (ncref_query_find(ncref_url_split(call->url).query, "sig", NULL))
        return "the shared access signature is wrong, has expired or lacks the right";
    if (ncref_azure_account()->has_key)
        return "ncref does not sign with an account key; make a shared access signature, for "
               "AZURE_STORAGE_SAS_TOKEN or the connection string";
    return "no signature was sent; set AZURE_STORAGE_SAS_TOKEN and AZURE_STORAGE_ACCOUNT_NAME";
}

const struct ncref_service ncref_azure_service = {
    .address = address,
    .authorize = authorize,
    .advice = advice,
    .lacks_suffix_ranges = true,
};
