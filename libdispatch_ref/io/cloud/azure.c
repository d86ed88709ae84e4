/* az:// and abfs:// locations, and https ones on Azure's own hosts, through its Blob service. */
#include "io/cloud/access.h"
#include "io/cloud/services.h"
#include "io/http/web/web.h"
#include "io/login/providers.h"
#include "io/user.h"

#include <stdio.h>
#include <string.h>

#define API_VERSION "2023-11-03"
#define MOST_NAME_BYTES 63
#define PUBLIC_CLOUD "core.windows.net"
#define KNOWN_CLOUDS PUBLIC_CLOUD ",core.usgovcloudapi.net,core.chinacloudapi.cn"
#define SERVICES "blob,dfs"
#define ZONED_CLOUD "storage.azure.net"

/* The storage account that the environment names. Each part is empty if nothing gives it. */
struct account {
    struct ncref_slice name;
    struct ncref_slice endpoint;
    struct ncref_slice cloud; /* the domain after "NAME.blob." */
    struct ncref_slice signature;
    bool has_key;
};

static struct ncref_slice setting_in(const char *connection_string, const char *name)
{
    for (struct ncref_slice rest = ncref_slice_of(connection_string); rest.size > 0;) {
        struct ncref_slice setting = ncref_slice_take(&rest, ';');
        if (ncref_slice_is(ncref_slice_trimmed(ncref_slice_take(&setting, '=')), name))
            return ncref_slice_trimmed(setting);
    }
    return ncref_slice_of(NULL);
}

/* An emulator has the account in the path, and Azure itself at the start of the host. */
static struct ncref_slice name_in(struct ncref_slice endpoint)
{
    struct ncref_slice rest = endpoint;
    struct ncref_slice host = ncref_slice_take(&rest, '/');
    if (ncref_slice_is(host, "https:") || ncref_slice_is(host, "http:")) {
        (void)ncref_slice_take(&rest, '/');
        host = ncref_slice_take(&rest, '/');
    }
    return rest.size > 0 ? ncref_slice_take(&rest, '/') : ncref_slice_take(&host, '.');
}

/* From the connection string if there is one, else from the single variables. */
static const struct account *users_account(void)
{
    static struct account account;
    static unsigned loaded_generation;
    unsigned generation = ncref_env_generation();
    if (loaded_generation == generation)
        return &account;
    loaded_generation = generation;
    const char *text = ncref_env("AZURE_STORAGE_CONNECTION_STRING");
    const char *owner = ncref_env_either("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT");
    account.name = text ? setting_in(text, "AccountName") : ncref_slice_of(owner);
    account.endpoint = text ? setting_in(text, "BlobEndpoint")
                            : ncref_slice_of(ncref_env("AZURE_STORAGE_ENDPOINT"));
    account.cloud = setting_in(text, "EndpointSuffix");
    account.signature = setting_in(text, "SharedAccessSignature");
    account.has_key =
        text ? setting_in(text, "AccountKey").size > 0
             : ncref_env_either("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY") != NULL;
    if (account.name.size == 0)
        account.name = name_in(account.endpoint);
    /* The token is for the account in the variable, and a connection string may name another. */
    if (account.signature.size == 0 && (!owner || ncref_slice_is(account.name, owner)))
        account.signature = ncref_slice_of(ncref_env("AZURE_STORAGE_SAS_TOKEN"));
    if (account.cloud.size == 0)
        account.cloud = ncref_slice_of(PUBLIC_CLOUD);
    if (ncref_slice_starts_with(account.signature, "?"))
        (void)ncref_slice_take(&account.signature, '?');
    return &account;
}

/* NAME, or NAME.dfs.CLOUD, or NAME.zNN.dfs.CLOUD, or those with "blob" for "dfs". */
struct account_host {
    struct ncref_slice name;
    struct ncref_slice zone; /* or empty */
    struct ncref_slice cloud;
};

static struct account_host split_host(struct ncref_slice host, struct ncref_slice usual_cloud)
{
    struct account_host parts = {.name = ncref_slice_take(&host, '.')};
    parts.zone = ncref_slice_take(&host, '.');
    if (ncref_slice_is_among(parts.zone, SERVICES))
        parts.zone.size = 0;
    else
        (void)ncref_slice_take(&host, '.');
    parts.cloud = host.size > 0 ? host : usual_cloud;
    return parts;
}

bool ncref_azure_is_web_url(const struct ncref_url *url)
{
    if (url->scheme != NCREF_SCHEME_HTTPS)
        return false;
    struct ncref_slice cloud = url->host;
    (void)ncref_slice_take(&cloud, '.');
    if (!ncref_slice_is_among(ncref_slice_take(&cloud, '.'), SERVICES))
        return ncref_slice_is_among(ncref_slice_take(&cloud, '.'), SERVICES) &&
               ncref_slice_is(cloud, ZONED_CLOUD);
    return ncref_slice_is_among(cloud, KNOWN_CLOUDS);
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
                             const struct account *account)
{
    if (account->name.size == 0)
        return ncref_typed_fragment(url) != NULL;
    bool is_known_cloud = host->zone.size > 0 ? ncref_slice_is(host->cloud, ZONED_CLOUD)
                                              : ncref_slices_are_same(host->cloud, account->cloud);
    return ncref_slices_are_same(host->name, account->name) &&
           (is_known_cloud || ncref_typed_fragment(url));
}

static int append_host(const struct account_host *host, struct ncref_buf *out,
                       struct ncref_error *err)
{
    if (host->name.size == 0)
        return NCREF_FAIL(err, NC_EURL,
                          "the URL names no storage account; set AZURE_STORAGE_ACCOUNT_NAME, or "
                          "write abfs://CONTAINER@ACCOUNT.dfs." PUBLIC_CLOUD "/PATH");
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

/* Where a location leads. */
struct place {
    struct account_host host;
    struct ncref_slice container;
    bool path_has_container;
    struct ncref_slice endpoint;  /* the user's, or empty */
    struct ncref_slice signature; /* the same */
};

static struct place place_of(const struct ncref_url *url)
{
    const struct account *account = users_account();
    struct place place = {.container = url->user.size > 0 ? url->user : url->host,
                          .path_has_container =
                              ncref_url_is_web(url) || ncref_azure_path_has_container(url)};
    bool names_account = url->user.size > 0 || place.path_has_container;
    place.host = split_host(names_account ? url->host : account->name, account->cloud);
    if (place.path_has_container) {
        struct ncref_slice rest = url->path;
        (void)ncref_slice_take(&rest, '/');
        place.container = ncref_slice_take(&rest, '/');
    }
    if (!names_account || is_users_account(url, &place.host, account)) {
        place.endpoint = account->endpoint;
        place.signature = account->signature;
    }
    return place;
}

static bool is_plain_name(struct ncref_slice name)
{
    return name.size > 0 && name.size <= MOST_NAME_BYTES &&
           strspn(name.start, "abcdefghijklmnopqrstuvwxyz0123456789-") >= name.size;
}

/* A set chooses these names, and they become the path of the request for a token. */
static bool may_be_planetary(const struct place *place)
{
    bool is_public_cloud = place->endpoint.size == 0 && place->host.zone.size == 0 &&
                           ncref_slice_is(place->host.cloud, PUBLIC_CLOUD);
    bool is_stand_in = place->endpoint.size > 0 && ncref_env("PC_SDK_SAS_URL");
    return (is_public_cloud || is_stand_in) && place->signature.size == 0 &&
           is_plain_name(place->host.name) && is_plain_name(place->container);
}

/* The key has the host, since containers of one name must not share what is sent to them. */
static struct ncref_access *access_for(const struct ncref_url *url, const struct place *place)
{
    char key[512];
    (void)snprintf(key, sizeof key, "%s/%.*s", ncref_url_origin(url).text,
                   NCREF_SLICE_ARGS(place->container));
    struct ncref_access *access = ncref_access_for(ncref_slice_of(key));
    if (!access)
        return NULL;
    access->is_configured = place->signature.size > 0;
    access->fallback = NULL;
    if (!may_be_planetary(place))
        return access;
    (void)snprintf(key, sizeof key, "%.*s/%.*s", NCREF_SLICE_ARGS(place->host.name),
                   NCREF_SLICE_ARGS(place->container));
    access->fallback = ncref_login_for(&ncref_planetary_provider, ncref_slice_of(key));
    return access->fallback ? access : NULL;
}

/* Only its query gives a URL a '?', since that is escaped in a path. */
static void append_parameters(struct ncref_slice parameters, struct ncref_buf *out)
{
    if (parameters.size == 0 || out->failed)
        return;
    ncref_buf_puts(out, strchr(out->data, '?') ? "&" : "?");
    ncref_url_escape(parameters, NCREF_ESCAPE_ILLEGAL, out);
}

static int address(struct ncref_call *call, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    struct place place = place_of(&url);
    NCREF_TRY(place.endpoint.size > 0
                  ? ncref_cloud_append_endpoint(place.endpoint, "https://", out, call->err)
                  : append_host(&place.host, out, call->err));
    if (ncref_url_is_web(&url))
        ncref_url_escape(url.path.size ? url.path : ncref_slice_of("/"), NCREF_ESCAPE_ILLEGAL, out);
    else
        ncref_cloud_append_path(
            call, place.path_has_container ? ncref_slice_of("") : place.container, out);

    append_parameters(url.query, out);
    if (ncref_query_find(url.query, "sig", NULL))
        return NC_NOERR;
    struct ncref_access *access = call->service_state = access_for(&url, &place);
    if (!access)
        return NCREF_FAIL_MEMORY(call->err);
    NCREF_TRY(ncref_access_prepare(access, call));
    enum ncref_auth auth = ncref_access_use(access, call);
    if (auth == NCREF_AUTH_CONFIGURED)
        append_parameters(place.signature, out);
    else if (auth == NCREF_AUTH_FALLBACK)
        append_parameters(ncref_slice_of(ncref_login_credentials(access->fallback)->token), out);
    return NC_NOERR;
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    ncref_headers_add(headers, "x-ms-version", API_VERSION); /* older ones have no quoted ETags */
    if (ncref_slice_starts_with(ncref_slice_of(call->location), "https:"))
        ncref_web_service.authorize(call, headers); /* what the user has set for the host */
}

static bool reconsider(struct ncref_call *call, const struct ncref_reply *reply)
{
    enum ncref_denial denial = NCREF_NOT_DENIED;
    if (ncref_reply_has_code(reply, "AuthenticationFailed"))
        denial = NCREF_DENIED_AS_EXPIRED;
    else if (ncref_reply_is_denial(reply))
        denial = NCREF_DENIED;
    /* A location with a signature of its own has no state. */
    return call->service_state && ncref_access_reconsider(call->service_state, call, reply, denial);
}

static const char *advice(const struct ncref_call *call)
{
    if (ncref_query_find(ncref_url_split(call->url).query, "sig", NULL))
        return "the shared access signature is wrong, has expired or lacks the right";
    if (users_account()->has_key)
        return "ncref does not sign with an account key; make a shared access signature, for "
               "AZURE_STORAGE_SAS_TOKEN or the connection string";
    const char *failure =
        call->service_state ? ncref_access_failure(call->service_state, call) : NULL;
    return failure ? failure : NCREF_TRY_AZURE_SIGNATURE;
}

const struct ncref_service ncref_azure_service = {
    .address = address,
    .authorize = authorize,
    .reconsider = reconsider,
    .advice = advice,
    .lacks_suffix_ranges = true,
};
