/* The disk cache's entries, versions and claims. */
#include "base/checked.h"
#include "check.h"
#include "io/disk/disk.h"

#include <sys/wait.h>
#include <unistd.h>

static struct ncref_settings settings;

static struct ncref_disk_hash hash_of(uint64_t number)
{
    struct ncref_disk_hash hash = {0};
    ncref_disk_hash_add(&hash, &number, sizeof number);
    return hash;
}

static void put(const struct ncref_disk *disk, uint64_t number, uint64_t value)
{
    struct ncref_disk_hash key = hash_of(number);
    struct ncref_disk_hash version = hash_of(value);
    ncref_disk_put(disk, &key, &version, &value, sizeof value);
}

/* 0 if there is no such entry. */
static uint64_t get(const struct ncref_disk *disk, uint64_t number)
{
    struct ncref_disk_hash key = hash_of(number);
    struct ncref_disk_hash version;
    struct ncref_block block = {0};
    uint64_t value = 0;
    if (ncref_disk_get(disk, &key, &version, &block) && CHECK_UINT(block.size, sizeof value)) {
        memcpy(&value, block.data, sizeof value);
        struct ncref_disk_hash expected = hash_of(value);
        CHECK(ncref_disk_hashes_equal(&version, &expected));
    }
    ncref_block_reset(&block);
    return value;
}

static uint64_t clear(enum ncref_disk_kind kind)
{
    struct ncref_error err;
    uint64_t bytes;
    CHECK_OK(ncref_disk_files_measure(&settings, kind, true, &bytes, &err), &err);
    return bytes;
}

static void test_scans_are_kept_by_default(void)
{
    struct ncref_disk disk;
    CHECK(!ncref_disk_open(&disk, &settings, NCREF_DISK_CHUNKS));
    put(&disk, 1, 10);
    CHECK_UINT(get(&disk, 1), 0);
    ncref_disk_close(&disk);

    REQUIRE(ncref_disk_open(&disk, &settings, NCREF_DISK_SCANS));
    put(&disk, 1, 10);
    for (uint64_t number = 2; number < 100; number++) /* into the next level */
        put(&disk, number, number);
    CHECK_UINT(get(&disk, 1), 10);
    put(&disk, 1, 11);
    CHECK_UINT(get(&disk, 1), 11);
    CHECK_UINT(get(&disk, 100), 0);
    ncref_disk_close(&disk);
    CHECK(clear(NCREF_DISK_SCANS) > 0);
}

/* The smallest entries load the index most. */
static void test_the_index_keeps_up_with_the_ring(void)
{
    enum { PUTS = 5000, FITTING = 1000 };
    struct ncref_disk disk;
    settings.cache_disk_bytes = 4 * NCREF_MIB + 256 * NCREF_KIB;
    REQUIRE(ncref_disk_open(&disk, &settings, NCREF_DISK_CHUNKS));
    for (uint64_t number = 1; number <= PUTS; number++)
        put(&disk, number, number);
    size_t found = 0;
    for (uint64_t number = PUTS; number > PUTS - FITTING; number--)
        found += get(&disk, number) == number;
    CHECK(found >= FITTING - FITTING / 100);
    CHECK_UINT(get(&disk, 1), 0);
    ncref_disk_close(&disk);
    CHECK(clear(NCREF_DISK_CHUNKS) <= settings.cache_disk_bytes);
}

static void test_versions_of_local_files(void)
{
    struct ncref_identity file = {.inode = 7, .placed_ns = 5, .replied_ns = NCREF_SECOND_NS};
    struct ncref_disk_hash before = {0};
    struct ncref_disk_hash after = {0};
    CHECK(!ncref_disk_hash_add_version(&before, &file));
    file.replied_ns *= 3;
    CHECK(ncref_disk_hash_add_version(&before, &file));
    file.placed_ns++; /* it was overwritten, and given its old time */
    CHECK(ncref_disk_hash_add_version(&after, &file));
    CHECK(!ncref_disk_hashes_equal(&before, &after));
}

static void test_claims(void)
{
    struct ncref_disk_hash keys[] = {hash_of(1), hash_of(2)};
    uint64_t parents = ncref_disk_claim_name(&settings, &keys[0]);
    uint64_t childs = ncref_disk_claim_name(&settings, &keys[1]);
    CHECK(ncref_claim_try(parents));
    CHECK(!ncref_claim_wait(parents, 1000));
    pid_t child = fork();
    if (child == 0) {
        ncref_claim_release(parents);
        _exit(!ncref_claim_try(parents) && ncref_claim_try(childs) ? 0 : 1);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(ncref_claim_try(childs));
    ncref_claim_release(childs);
    ncref_claim_release(parents);
    CHECK(ncref_claim_try(parents));
    ncref_claim_release(parents);
}

int main(void)
{
    char folder[] = "/tmp/tst_disk.XXXXXX";
    settings.cache_dir = mkdtemp(folder);
    REQUIRE(settings.cache_dir);
    test_scans_are_kept_by_default();
    test_the_index_keeps_up_with_the_ring();
    test_versions_of_local_files();
    test_claims();
    CHECK_INT(rmdir(folder), 0);
    return check_summary();
}
