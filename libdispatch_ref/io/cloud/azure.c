/* az:// and abfs:// locations, through Azure's Blob service. */
#include "io/cloud/services.h"
#include "io/user.h"

#define API_VERSION "2023-11-03"
#define PUBLIC_CLOUD "core.windows.net"

/* ACCOUNT, or ACCOUNT.dfs.CLOUD, or ACCOUNT.blob.CLOUD. */
struct account {
    struct ncref_slice name;
    struct ncref_slice cloud;
};

static struct account split_account(struct ncref_slice host)
{
    struct account account = {.name = ncref_slice_take(&host, '.')};
    (void)ncref_slice_take(&host, '.');
    account.cloud = host.size > 0 ? host : ncref_slice_of(PUBLIC_CLOUD);
    return account;
}

/* A signature in the environment is for the account named there. Without one, it goes only where
 * the user pointed. */
static bool is_users_account(const struct ncref_url *url, const char *configured)
{
    if (url->user.size == 0)
        return true;
    if (!configured)
        return ncref_typed_fragment(url) != NULL;
    struct account account = split_account(url->host);
    return ncref_slice_is(account.name, configured) &&
           (ncref_slice_is(account.cloud, PUBLIC_CLOUD) || ncref_typed_fragment(url));
}

static int append_origin(const struct ncref_url *url, const char *configured, struct ncref_buf *out,
                         struct ncref_error *err)
{
    const char *endpoint = ncref_env("AZURE_STORAGE_ENDPOINT");
    if (endpoint && (!configured || is_users_account(url, configured)))
        return ncref_cloud_append_endpoint(endpoint, "https://", out, err);
    if (url->user.size == 0 && !configured)
        return NCREF_FAIL(err, NC_EURL,
                          "the URL names no storage account; set AZURE_STORAGE_ACCOUNT_NAME, or "
                          "write abfs://CONTAINER@ACCOUNT.dfs." PUBLIC_CLOUD "/PATH");
    struct account account = split_account(url->user.size ? url->host : ncref_slice_of(configured));
    ncref_buf_puts(out, "https://");
    ncref_url_escape(account.name, NCREF_ESCAPE_VALUE, out);
    ncref_buf_puts(out, ".blob.");
    ncref_url_escape(account.cloud, NCREF_ESCAPE_VALUE, out);
    return NC_NOERR;
}

static enum ncref_addressing address(struct ncref_call *call, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    const char *configured =
        ncref_env_either("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT");
    if (append_origin(&url, configured, out, call->err) != NC_NOERR)
        return NCREF_ADDRESS_FAILED;
    ncref_cloud_append_path(call, url.user.size ? url.user : url.host, out);

    const char *token = ncref_env("AZURE_STORAGE_SAS_TOKEN");
    struct ncref_slice signature = url.query;
    if (signature.size == 0 && token && is_users_account(&url, configured))
        signature = ncref_slice_of(token + (token[0] == '?'));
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
    return "no signature was sent; set AZURE_STORAGE_SAS_TOKEN and AZURE_STORAGE_ACCOUNT_NAME";
}

const struct ncref_service ncref_azure_service = {
    .address = address,
    .authorize = authorize,
    .advice = advice,
    .lacks_suffix_ranges = true,
};
