/* How settings are spelled, and which source wins. */
#include "base/rcfile.h"
#include "io/io.h"
#include "nc_test/unit/check.h"
#include "settings/capture.h"
#include "settings/share.h"

#include <pthread.h>
#include <unistd.h>

static struct ncref_error err;

static const struct ncref_settings *captured(void)
{
    const struct ncref_settings *settings;
    CHECK_OK(ncref_settings_capture(&settings, &err), &err);
    return settings;
}

static void check_size(const char *text, uint64_t bytes)
{
    CHECK_OK(ncref_settings_override("cache_cap", text, &err), &err);
    CHECK_UINT(captured()->cache_cap_bytes, bytes);
}

static void check_refused(const char *name, const char *text)
{
    CHECK_INT(ncref_settings_override(name, text, &err), NC_EINVAL);
    CHECK_CONTAINS(err.text, name);
}

static void test_spellings(void)
{
    check_size("0", 0);
    check_size("123B", 123);
    check_size("2k", 2048);
    check_size(" 64 MiB\r", 64 << 20);
    check_size("1.5gb", 3U << 29);
    const char *const bad_sizes[] = {"-1", "M", "1X", "1MM", "1iB", "1e3", "nan", "9999999999T"};
    for (size_t i = 0; i < sizeof bad_sizes / sizeof *bad_sizes; i++)
        check_refused("CACHE_CAP", bad_sizes[i]);
    CHECK_UINT(captured()->cache_cap_bytes, 3U << 29);

    check_refused("THREADS", "0");
    check_refused("CONNECTIONS", "4.5");
    check_refused("READAHEAD", "fil");
    check_refused("STRICT", "perhaps");
    check_refused("NO_SUCH", "1");
    static const char *const spellings[][4] = {
        [NCREF_STRICT_OFF] = {"off", "0", "No", "false"},
        [NCREF_STRICT_ON] = {"ON", "1", "yes", "True"},
        [NCREF_STRICT_AUTO] = {"auto", "Auto", "", NULL},
    };
    for (size_t i = 0; i < 4; i++) {
        for (size_t strict = 0; strict <= NCREF_STRICT_AUTO; strict++) {
            CHECK_OK(ncref_settings_override("STRICT", spellings[strict][i], &err), &err);
            CHECK_UINT(captured()->strict, strict);
        }
    }
}

static void test_precedence(void)
{
    CHECK_UINT(captured()->retry_seconds, 7);
    setenv("NCREF_RETRY_SECONDS", "8", 1);
    CHECK_OK(ncref_settings_override("RETRY_SECONDS", "9", &err), &err);
    CHECK_UINT(captured()->retry_seconds, 9);
    CHECK_OK(ncref_settings_override("RETRY_SECONDS", NULL, &err), &err);
    CHECK_UINT(captured()->retry_seconds, 8);

    setenv("NCREF_RETRY_SECONDS", "soon", 1);
    const struct ncref_settings *settings;
    CHECK_INT(ncref_settings_capture(&settings, &err), NC_EINVAL);
    CHECK_CONTAINS(err.text, "NCREF_RETRY_SECONDS: \"soon\"");
    unsetenv("NCREF_RETRY_SECONDS");
}

static void *change_settings(void *unused)
{
    CHECK_OK(ncref_settings_override("READAHEAD", "off", &err), &err);
    CHECK_OK(ncref_settings_override("THREADS", "777", &err), &err);
    return unused;
}

static void test_another_thread_does_not_disturb_an_open(void)
{
    CHECK_OK(ncref_settings_override("READAHEAD", "file", &err), &err);
    const struct ncref_settings *at_open = captured();
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, change_settings, NULL) == 0);
    pthread_join(other, NULL);
    CHECK_UINT(at_open->readahead, NCREF_READAHEAD_FILE);
    CHECK_UINT(ncref_pool_threads(), 777);
    CHECK_UINT(captured()->readahead, NCREF_READAHEAD_OFF);
}

static void test_ranks_share_connections(void)
{
    unsetenv("NCREF_CONNECTIONS");
    setenv("OMPI_COMM_WORLD_SIZE", "8", 1);
    captured();
    CHECK_UINT(ncref_io_connections(), 16);
    setenv("OMPI_COMM_WORLD_SIZE", "1000", 1);
    captured();
    CHECK_UINT(ncref_io_connections(), 4);
}

static void test_slurm_nodes_with_unequal_tasks(void)
{
    static const uint64_t tasks[] = {1, 16, 16, 16, 7};
    setenv("SLURM_STEP_TASKS_PER_NODE", "1,16(x3),7", 1);
    for (int node = 0; node < 5; node++) {
        setenv("SLURM_NODEID", (char[]){(char)('0' + node), '\0'}, 1);
        CHECK_UINT(ncref_node_ranks(), tasks[node]);
    }
}

static void test_entries_for_urls(void)
{
    CHECK_STR(ncref_rc_get("KEY", NULL), "general");
    CHECK_STR(ncref_rc_get("KEY", "https://user@A.example/x?y"), "host");
    CHECK_STR(ncref_rc_get("KEY", "https://a.example:8443/x"), "general");
    CHECK_STR(ncref_rc_get("KEY", "https://a.example.other.example/x"), "general");
    CHECK_STR(ncref_rc_get("KEY", "http://[::1]:80/only"), "path");
    CHECK_STR(ncref_rc_get("KEY", "http://[::1]:80/only/not"), "general");
    CHECK_STR(ncref_rc_get("PASSWORD", NULL), "'a #b'");
    CHECK_STR(ncref_rc_get("NCREF.REMAP", NULL), "/a #1/=/b/");
    CHECK_STR(ncref_rc_get("NCREF.RECORD_DIM", NULL), "#a#b");
    CHECK_STR(ncref_rc_get("HIDDEN", NULL), NULL);
}

int main(void)
{
    char path[] = "ncrc.XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    REQUIRE(file);
    fputs("\xef\xbb\xbfNCREF.RETRY_SECONDS = 7\r\n#HIDDEN=1\n[https://a.example/]KEY=host\n"
          "PASSWORD='a #b'\nNCREF.REMAP='/a #1/=/b/' # c\nNCREF.RECORD_DIM=#a#b\n"
          "KEY=first\nKEY=general\n[http://[::1]:80/only]KEY=path",
          file);
    REQUIRE(fclose(file) == 0);
    unsetenv("NCRCENV_IGNORE");
    unsetenv("NCREF_RETRY_SECONDS");
    setenv("NCRCENV_RC", path, 1);

    test_precedence();
    test_spellings();
    test_another_thread_does_not_disturb_an_open();
    test_ranks_share_connections();
    test_slurm_nodes_with_unequal_tasks();
    test_entries_for_urls();
    unlink(path);
    return check_summary();
}
