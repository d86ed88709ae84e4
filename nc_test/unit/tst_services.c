/* The addresses and credentials that each service chooses, as text. Nothing here opens a socket. */
#include "io/cloud/services.h"
#include "io/http/calls/call.h"
#include "io/http/hosts/host.h"
#include "io/http/wire/libcurl.h"
#include "io/login/providers.h"
#include "io/login/request.h"
#include "io/user.h"
#include "nc_test/unit/check.h"
#include "settings/capture.h"

static const struct ncref_settings *settings;

/* Pairs of a name and a value replace the whole environment. */
#define USE_VARIABLES(...) use_variables((const char *[]){__VA_ARGS__, NULL})

static void use_variables(const char *const *pairs)
{
    REQUIRE(clearenv() == 0);
    REQUIRE(setenv("AWS_EC2_METADATA_DISABLED", "true", 1) == 0);
    REQUIRE(setenv("NO_GCE_CHECK", "true", 1) == 0);
    for (; *pairs; pairs += 2)
        REQUIRE(setenv(pairs[0], pairs[1], 1) == 0);
    ncref_env_refresh();
}

/* The URL, or the message, until the next call. */
static const char *url_for(const char *location)
{
    static struct ncref_error result;
    struct ncref_call call = {.location = location, .settings = settings, .err = &result};
    struct ncref_buf url = {0};
    if (ncref_service_for(location)->address(&call, &url) == NC_NOERR)
        ncref_error_set(&result, NC_NOERR, "%s", url.data);
    ncref_buf_reset(&url);
    return result.text;
}

static void check_azure_hosts(void)
{
    USE_VARIABLES("AZURE_STORAGE_ACCOUNT_NAME", "me", "AZURE_STORAGE_SAS_TOKEN", "?sig=1");
    CHECK_STR(url_for("az://c/k"), "https://me.blob.core.windows.net/c/k?sig=1");
    CHECK_STR(url_for("abfs://c@me.z07.dfs.storage.azure.net/k"),
              "https://me.z07.blob.storage.azure.net/c/k?sig=1");
    CHECK_STR(url_for("abfs://c@you.z7.blob.storage.azure.net/k"),
              "https://you.z7.blob.storage.azure.net/c/k");
    CHECK_STR(url_for("abfs://me.dfs.core.windows.net/c/k"),
              "https://me.blob.core.windows.net/c/k?sig=1");
    CHECK_STR(url_for("abfs://you.dfs.core.windows.net/c/k"),
              "https://you.blob.core.windows.net/c/k");
    CHECK_STR(url_for("abfs://c@me.dfs.example/k"), "https://me.blob.example/c/k");
    CHECK_STR(url_for("abfs://me.z7.dfs.core.windows.net/c/k"),
              "https://me.z7.blob.core.windows.net/c/k");
}

static void check_azure_endpoints(void)
{
    USE_VARIABLES("AZURE_STORAGE_ENDPOINT", "http://127.0.0.1:1/me/", "AZURE_STORAGE_SAS_TOKEN",
                  "sig=1");
    CHECK_STR(url_for("abfs://c@me.dfs.core.windows.net/k"), "http://127.0.0.1:1/me/c/k?sig=1");
    CHECK_STR(url_for("abfs://c@you.dfs.core.windows.net/k"),
              "https://you.blob.core.windows.net/c/k");

    USE_VARIABLES("AZURE_STORAGE_ACCOUNT_NAME", "you", "AZURE_STORAGE_CONNECTION_STRING",
                  "BlobEndpoint=https://me.blob.example/;SharedAccessSignature=sv=1&sig=a%3D;");
    CHECK_STR(url_for("az://c/k"), "https://me.blob.example/c/k?sv=1&sig=a%3D");
    CHECK_STR(url_for("az://c@me/k"), "https://me.blob.example/c/k?sv=1&sig=a%3D");
    CHECK_STR(url_for("az://c@you/k"), "https://you.blob.core.windows.net/c/k");

    USE_VARIABLES("AZURE_STORAGE_CONNECTION_STRING",
                  "accountname=me;AccountKey=a==;EndpointSuffix=example");
    CHECK_STR(url_for("az://c/k"), "https://me.blob.example/c/k");
    CHECK_STR(url_for("az://c@you/k"), "https://you.blob.example/c/k");
    USE_VARIABLES("AZURE_STORAGE_CONNECTION_STRING", "AccountName=me", "AZURE_STORAGE_SAS_TOKEN",
                  "sig=a");
    CHECK_STR(url_for("az://c/k"), "https://me.blob.core.windows.net/c/k?sig=a");
    USE_VARIABLES("AZURE_STORAGE_CONNECTION_STRING", "AccountName=me", "AZURE_STORAGE_SAS_TOKEN",
                  "sig=yours", "AZURE_STORAGE_ACCOUNT_NAME", "you");
    CHECK_STR(url_for("az://c/k"), "https://me.blob.core.windows.net/c/k");
    USE_VARIABLES("AZURE_STORAGE_CONNECTION_STRING", "nonsense");
    CHECK_CONTAINS(url_for("az://c/k"), "names no storage account");
}

static void check_azure_web_hosts(void)
{
    USE_VARIABLES("AZURE_STORAGE_ACCOUNT_NAME", "me", "AZURE_STORAGE_SAS_TOKEN", "sig=1");
    CHECK_STR(url_for("https://me.dfs.core.windows.net/c/k"),
              "https://me.blob.core.windows.net/c/k?sig=1");
    CHECK_STR(url_for("https://me.z7.blob.storage.azure.net/c/k"),
              "https://me.z7.blob.storage.azure.net/c/k?sig=1");
    static const char *const others[] = {
        "https://you.blob.core.windows.net/c/k", "https://me.blob.core.windows.net.example/c/k",
        "http://me.blob.core.windows.net/c/k",   "https://me.blob.core.windows.net:444/c/k",
        "https://me.z7.web.core.windows.net/k",  "https://me.blob.core.chinacloudapi.cn/c/k",
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        CHECK_STR(url_for(others[i]), others[i]);
}

static void check_private_urls(void)
{
    REQUIRE(ncref_url_is_private("https://example.org/a"));
    REQUIRE(ncref_url_is_private("http://127.8.0.1:80/a"));
    REQUIRE(ncref_url_is_private("http://[::1]:80/a"));
    REQUIRE(!ncref_url_is_private("http://127.0.0.1.example/a"));
    REQUIRE(!ncref_url_is_private("http://127.255.255.255.example/a"));
    REQUIRE(!ncref_url_is_private("http://localhost@example.org/a"));
}

static const char *address_of(const struct ncref_instance_kind *kind)
{
    const char *address = ncref_instance_address(kind);
    return address ? address : "none";
}

/* The machine's files are replaced by one of the test's own. */
static void check_instance(struct ncref_instance_kind kind, size_t mark, const char *word)
{
    FILE *file = tmpfile();
    REQUIRE(file);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    kind.marks[mark].path = path;
    kind.marks[1 - mark].path = NULL;
    kind.usual_address = "usual";
    USE_VARIABLES(kind.off_variable, "", kind.address_variable, "named");
    CHECK_STR(address_of(&kind), "named");
    USE_VARIABLES(kind.off_variable, "false");
    REQUIRE(fputs("QEMU\n", file) >= 0 && fflush(file) == 0);
    CHECK_STR(address_of(&kind), "none");
    REQUIRE(fseek(file, 0, SEEK_SET) == 0 && fputs(word, file) >= 0 && fflush(file) == 0);
    CHECK_STR(address_of(&kind), "usual");
    USE_VARIABLES(kind.off_variable, "1", kind.address_variable, "named");
    CHECK_STR(address_of(&kind), "none");
    fclose(file);
}

static void check_google_endpoints(void)
{
    USE_VARIABLES("STORAGE_EMULATOR_HOST", "127.0.0.1:1");
    CHECK_STR(url_for("gs://b/k"), "http://127.0.0.1:1/b/k");
    USE_VARIABLES("STORAGE_EMULATOR_HOST", "default");
    CHECK_STR(url_for("gs://b/k"), "https://storage.googleapis.com/b/k");
}

static void check_authorization(const char *url, const char *expected)
{
    struct ncref_http_host *host = ncref_http_host_for(url);
    struct ncref_call call = {.location = url,
                              .settings = settings,
                              .url = (char *)url,
                              .host = host,
                              .first_host = host};
    struct ncref_headers headers = {0};
    ncref_service_for(url)->authorize(&call, &headers);
    CHECK_STR(headers.count > 0 ? headers.text.data + strlen("authorization: ") : "", expected);
    ncref_buf_reset(&headers.text);
}

static void check_earthdata(void)
{
    USE_VARIABLES("EARTHDATA_USERNAME", "a", "EARTHDATA_PASSWORD", "b");
    check_authorization("https://urs.earthdata.nasa.gov/oauth", "Basic YTpi");
    check_authorization("http://urs.earthdata.nasa.gov/oauth", "");
    check_authorization("https://urs.earthdata.nasa.gov.example/oauth", "");
    check_authorization("https://data.earthdata.nasa.gov/a", "");

    USE_VARIABLES("EARTHDATA_USERNAME", "a", "EARTHDATA_PASSWORD", "b", "EARTHDATA_TOKEN", "t");
    check_authorization("https://urs.earthdata.nasa.gov/oauth", "Basic YTpi");
    check_authorization("https://data.earthdata.nasa.gov/a", "Bearer t");
    check_authorization("http://data.earthdata.nasa.gov/a", "");
    check_authorization("https://data.earthdata.nasa.gov/a?sv=1&sig=1", "");
    check_authorization("https://data.earthdata.nasa.gov/a?X-Goog-Signature=1", "");
}

static void check_aws_endpoint(const char *expected)
{
    struct ncref_credentials config = {0};
    struct ncref_error err;
    CHECK_OK(ncref_aws_provider.fetch(settings, "", &config, &err), &err);
    CHECK_STR(config.endpoint ? config.endpoint : "", expected);
    ncref_credentials_reset(&config);
}

static void check_ignored_aws_endpoints(void)
{
    FILE *file = tmpfile();
    REQUIRE(file);
    fputs("[default]\nendpoint_url = a\nignore_configured_endpoint_urls = True\n", file);
    REQUIRE(fflush(file) == 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    USE_VARIABLES("AWS_CONFIG_FILE", path, "AWS_ENDPOINT_URL", "b");
    check_aws_endpoint("");
    USE_VARIABLES("AWS_CONFIG_FILE", path, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false");
    check_aws_endpoint("a");
    USE_VARIABLES("AWS_CONFIG_FILE", path, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "1");
    check_aws_endpoint("a"); /* botocore knows only "true" */
    fclose(file);
}

static curl_version_info_data feigned = {.version = "7.86.0", .version_num = 0x075600};

static curl_version_info_data *feign_version(CURLversion age)
{
    (void)age;
    return &feigned;
}

static void check_libcurl_versions(void)
{
    struct ncref_error err;
    ncref_curl_choose();
    CHECK_OK(ncref_curl_check_version(&err), &err);
    ncref_curl.version_info = feign_version;
    CHECK_INT(ncref_network_start(&err), NCREF_EFETCH);
    CHECK_CONTAINS(err.text, "libcurl 7.86.0");
    for (unsigned minor = 10; minor <= 16; minor++) {
        feigned.version_num = 0x080001 | minor << 8;
        CHECK_INT(ncref_curl_locks_cookies(), minor == 10 || minor == 16);
    }
}

int main(void)
{
    struct ncref_error err;
    USE_VARIABLES("NCRCENV_IGNORE", "1");
    CHECK_OK(ncref_settings_capture(&settings, &err), &err);
    check_azure_hosts();
    check_azure_endpoints();
    check_azure_web_hosts();
    check_private_urls();
    check_instance(ncref_ec2_instance, 0, "Amazon EC2\n");
    check_instance(ncref_ec2_instance, 1, "ec2e1916-9099\n");
    check_instance(ncref_gce_instance, 0, "Google Compute Engine\n");
    check_google_endpoints();
    check_earthdata();
    check_ignored_aws_endpoints();
    check_libcurl_versions();
    return check_summary();
}
