#include "io/cloud/azure_account.h"

#include "io/user.h"

static struct ncref_slice or_nothing(const char *text)
{
    return ncref_slice_of(text ? text : "");
}

static struct ncref_slice setting_in(const char *connection_string, const char *name)
{
    for (struct ncref_slice rest = ncref_slice_of(connection_string); rest.size > 0;) {
        struct ncref_slice setting = ncref_slice_take(&rest, ';');
        if (ncref_slice_is(ncref_slice_trimmed(ncref_slice_take(&setting, '=')), name))
            return ncref_slice_trimmed(setting);
    }
    return or_nothing(NULL);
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

static const char *name_in_variable(void)
{
    return ncref_env_either("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT");
}

static struct ncref_azure_account load(void)
{
    const char *text = ncref_env("AZURE_STORAGE_CONNECTION_STRING");
    if (text)
        return (struct ncref_azure_account){.name = setting_in(text, "AccountName"),
                                            .endpoint = setting_in(text, "BlobEndpoint"),
                                            .cloud = setting_in(text, "EndpointSuffix"),
                                            .signature = setting_in(text, "SharedAccessSignature"),
                                            .has_key = setting_in(text, "AccountKey").size > 0};
    return (struct ncref_azure_account){
        .name = or_nothing(name_in_variable()),
        .endpoint = or_nothing(ncref_env("AZURE_STORAGE_ENDPOINT")),
        .cloud = or_nothing(NULL),
        .has_key = ncref_env_either("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY") != NULL};
}

const struct ncref_azure_account *ncref_azure_account(void)
{
    static struct ncref_azure_account account;
    static unsigned loaded_generation;
    unsigned generation = ncref_env_generation();
    if (loaded_generation == generation)
        return &account;
    loaded_generation = generation;
    account = load();
    if (account.name.size == 0)
        account.name = name_in(account.endpoint);
    /* The token is for the account in the variable, and a connection string may name another. */
    const char *owner = name_in_variable();
    if (account.signature.size == 0 && (!owner || ncref_slice_is(account.name, owner)))
        account.signature = or_nothing(ncref_env("AZURE_STORAGE_SAS_TOKEN"));
    if (account.cloud.size == 0)
        account.cloud = ncref_slice_of(NCREF_AZURE_PUBLIC_CLOUD);
    if (ncref_slice_starts_with(account.signature, "?"))
        (void)ncref_slice_take(&account.signature, '?');
    return &account;
}
