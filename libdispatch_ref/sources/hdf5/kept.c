#include "sources/hdf5/kept.h"

#include "base/crc32c.h"
#include "base/installed.h"
#include "io/disk/disk.h"
#include "io/location.h"
#include "sources/hdf5/protocol.h"

/* A larger answer holds values, and would push many others out. */
#define MOST_BYTES (16 * NCREF_MIB)

bool ncref_hdf5_hash_build(struct ncref_disk_hash *key)
{
    char path[PATH_MAX];
    struct ncref_error unused;
    struct ncref_identity helper;
    if (ncref_installed_path(NCREF_HDF5_HELPER, path, &unused) != NC_NOERR ||
        !ncref_local_identify(path, &helper))
        return false;
    const uint64_t build[] = {helper.size, (uint64_t)helper.modified_ns};
    ncref_disk_hash_add(key, build, sizeof build);
    return true;
}

static bool make_key(const char *location, const struct ncref_place *place,
                     struct ncref_disk_hash *key)
{
    if (ncref_location_is_local(location) || !ncref_hdf5_hash_build(key))
        return false;
    ncref_disk_hash_add(key, place, sizeof *place);
    return ncref_disk_hash_add_location(key, location);
}

/* A web server makes its ETag of the size and time, which a new file can have too. The first bytes
 * are at hand, and hold most of the metadata. */
static bool make_version(const struct ncref_input *input, struct ncref_disk_hash *version)
{
    uint32_t checksum = ncref_crc32c(0, input->head.data, input->head.size);
    ncref_disk_hash_add(version, &checksum, sizeof checksum);
    return ncref_disk_hash_add_version(version, &input->identity);
}

static bool get(const char *location, const struct ncref_settings *settings,
                const struct ncref_place *place, struct ncref_disk_hash *version,
                struct ncref_block *answer)
{
    struct ncref_disk disk;
    struct ncref_disk_hash key = {0};
    if (!make_key(location, place, &key))
        return false;
    bool is_found = ncref_disk_open(&disk, settings, NCREF_DISK_SCANS) &&
                    ncref_disk_get(&disk, &key, version, answer);
    ncref_disk_close(&disk);
    return is_found;
}

bool ncref_hdf5_is_kept(const char *location, const struct ncref_settings *settings)
{
    struct ncref_disk_hash version;
    struct ncref_block answer = {0};
    bool is_found = get(location, settings, &(struct ncref_place){0}, &version, &answer);
    ncref_block_reset(&answer);
    return is_found;
}

bool ncref_hdf5_get_kept(const struct ncref_input *input, const struct ncref_place *place,
                         struct ncref_block *answer)
{
    struct ncref_disk_hash now = {0};
    struct ncref_disk_hash then;
    return make_version(input, &now) &&
           get(input->location, input->settings, place, &then, answer) &&
           ncref_disk_hashes_equal(&now, &then);
}

void ncref_hdf5_keep(const struct ncref_input *input, const struct ncref_place *place,
                     const struct ncref_block *answer)
{
    struct ncref_disk disk;
    struct ncref_disk_hash key = {0};
    struct ncref_disk_hash version = {0};
    if (answer->size > MOST_BYTES || !make_version(input, &version) ||
        !make_key(input->location, place, &key))
        return;
    if (ncref_disk_open(&disk, input->settings, NCREF_DISK_SCANS))
        ncref_disk_put(&disk, &key, &version, answer->data, answer->size);
    ncref_disk_close(&disk);
}
