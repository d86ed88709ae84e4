/* Locations as text. Nothing here opens a file or a socket. */
#include "io/cloud/services.h"
#include "io/location.h"
#include "io/remap.h"
#include "nc_test/unit/check.h"
#include "settings/capture.h"

static const struct ncref_settings *settings;

/* The location, or the message, until the next call. */
static const char *resolved(const char *set, const char *target)
{
    static struct ncref_error result;
    char *location = NULL;
    if (ncref_location_from_target(settings, set, target, &location, &result) == NC_NOERR)
        ncref_error_set(&result, NC_NOERR, "%s", location);
    free(location);
    return result.text;
}

static void check_targets(void)
{
    CHECK_STR(resolved("/a/b/set.json", "./c/d.nc"), "/a/b/c/d.nc");
    CHECK_STR(resolved("/a/b/set.parq/", "../d.nc"), "/a/b/../d.nc");
    CHECK_STR(resolved("/set.json", "file:///no/a%20b.nc"), "/no/a b.nc");
    CHECK_STR(resolved("http://h/a/b/s.json?x=1", "../c d?.nc"), "http://h/a/c%20d%3F.nc");
    CHECK_STR(resolved("http://h/s.json?sig=1", "../../c"), "http://h/c?sig=1");
    CHECK_STR(resolved("s3://b/a/s.json", "c d?#.nc"), "s3://b/a/c d?#.nc");
    CHECK_STR(resolved("/s.json", "https://h/a.nc#mode=bytes"), "https://h/a.nc");
    CHECK_CONTAINS(resolved("s3://b/s.json", "/a.nc"), "cannot name a local file");
    CHECK_CONTAINS(resolved("/s.json", "ftp://h/a.nc"), "not ftp://");
    CHECK_CONTAINS(resolved("/s.json", "simplecache::s3://b/a.nc"), "not simplecache::s3://");
    CHECK_CONTAINS(resolved("/s.json", "s3://b#/a.nc"), "no valid host or bucket");
    CHECK_CONTAINS(resolved("/s.json", "http://h\r\nx/a.nc"), "no valid host or bucket");
}

static void check_remapping(void)
{
    struct ncref_error err;
    CHECK_OK(ncref_settings_override("REMAP", "/a/=s3://b/, /a/y=1/=/c/z=2/,=gs://", &err), &err);
    CHECK_OK(ncref_settings_capture(&settings, &err), &err);
    CHECK_STR(resolved("/s.json", "/a/x.nc"), "s3://b/x.nc");
    CHECK_STR(resolved("/s.json", "file:///a/y=1/x.nc"), "/c/z=2/x.nc");
    CHECK_STR(resolved("/s.json", "bucket/x.nc"), "gs://bucket/x.nc");
    CHECK_STR(resolved("/s.json", "/b/x.nc"), "/b/x.nc");
}

/* The rules as "[OLD][NEW]", or the message, until the next call. */
static const char *parsed(const char *text)
{
    static struct ncref_error result;
    struct ncref_remap remap = {0};
    struct ncref_buf rules = {0};
    int status = ncref_remap_parse(text, &remap, &result);
    for (size_t i = 0; i < remap.count; i++)
        ncref_buf_printf(&rules, "[%s][%s]", remap.rules[i].old, remap.rules[i].new);
    if (status == NC_NOERR)
        ncref_error_set(&result, NC_NOERR, "%s", rules.data);
    ncref_buf_reset(&rules);
    ncref_remap_reset(&remap);
    return result.text;
}

static void check_rules(void)
{
    CHECK_STR(parsed("/a/y=1/=https://h/x?u=/b"), "[/a/y=1/][https://h/x?u=/b]");
    CHECK_STR(parsed("/a/y=1=s3://b/y=1"), "[/a/y=1][s3://b/y=1]");
    CHECK_STR(parsed("y=1/=z=2/"), "[y=1/][z=2/]");
    CHECK_STR(parsed("y=1=../z=2"), "[y=1][../z=2]");
    CHECK_STR(parsed("(null)=y=1/a.nc"), "[(null)][y=1/a.nc]");
    CHECK_STR(parsed(" a = b , c=d,,=e/y=1/,"), "[a][b][c][d][][e/y=1/]");
    CHECK_STR(parsed("/a,b/=/c,d/,/e/="), "[/a,b/][/c,d/][/e/][]");
    CHECK_CONTAINS(parsed("/a/=/b/,/c/"), "rule 2 is not OLD=NEW");
    CHECK_CONTAINS(parsed("/a/y=1=b"), "rule 1 has several '='");
}

static void check_without_secrets(const char *location, const char *expected)
{
    char *stripped = ncref_location_without_secrets(location);
    CHECK_STR(stripped, expected);
    free(stripped);
}

static void check_secrets(void)
{
    CHECK_STR(ncref_location_shown("https://u:p@w@h:1/a?sig=x#y").text, "https://h:1/a");
    CHECK_STR(ncref_location_shown("https://u:p/w@h/a").text, "https://h/a");
    CHECK_STR(ncref_location_shown("abfs://c@a.dfs.x/k?sv=1&sig=x").text, "abfs://c@a.dfs.x/k");
    check_without_secrets("http://u:p@h/a?id=5&X-Amz-Signature=x&se=2", "http://h/a?id=5&se=2");
    check_without_secrets("https://h/a?sv=1&se=2&sig=x", "https://h/a");
    check_without_secrets("s3://b/a?token=x", "s3://b/a?token=x");
    check_without_secrets("/a/u:p@h?b", "/a/u:p@h?b");

    char path[1000];
    snprintf(path, sizeof path, "/first/%0900d/last.nc", 0);
    CHECK_CONTAINS(ncref_location_shown(path).text, "/first/");
    CHECK_CONTAINS(ncref_location_shown(path).text, "/last.nc");
}

static void check_s3_origin(const char *bucket, const char *region, const char *expected,
                            bool path_names_bucket)
{
    struct ncref_buf origin = {0};
    struct ncref_slice rest = ncref_s3_append_origin(ncref_slice_of(bucket), region, &origin);
    CHECK_STR(origin.data, expected);
    CHECK_UINT(rest.size, path_names_bucket ? strlen(bucket) : 0);
    ncref_buf_reset(&origin);
}

int main(void)
{
    struct ncref_error err;
    CHECK_OK(ncref_settings_capture(&settings, &err), &err);
    check_targets();
    check_remapping();
    check_rules();
    check_secrets();
    check_s3_origin("a-b", "eu-west-1", "https://a-b.s3.eu-west-1.amazonaws.com", false);
    check_s3_origin("a.b", "cn-north-1", "https://s3.cn-north-1.amazonaws.com.cn", true);
    check_s3_origin("A_b", "us-gov-west-1", "https://s3.us-gov-west-1.amazonaws.com", true);
    check_s3_origin("abc-", "us-east-1", "https://s3.us-east-1.amazonaws.com", true);
    check_s3_origin("abc", "eusc-de-east-1", "https://abc.s3.eusc-de-east-1.amazonaws.eu", false);
    check_s3_origin("abc", "us-isob-east-1", "https://abc.s3.us-isob-east-1.sc2s.sgov.gov", false);
    return check_summary();
}
