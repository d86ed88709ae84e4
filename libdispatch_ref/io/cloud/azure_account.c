#include "io/cloud/azure_account.h"

#include "io/user.h"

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

const struct ncref_azure_account *ncref_azure_account(void)
{
    static struct ncref_azure_account account;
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
        account.cloud = ncref_slice_of(NCREF_AZURE_PUBLIC_CLOUD);
    if (ncref_slice_starts_with(account.signature, "?"))
        (void)ncref_slice_take(&account.signature, '?');
    return &account;
}
