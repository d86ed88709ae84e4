#include "helpers/hdf5/library.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "io/location.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

/* Of a version 1 B-tree of chunks; see sources/scan/tree.c. */
#define NODE_SIGNATURE "TREE\1"
#define NODE_HEADER_BYTES 24

#define PROMISED_SIZE "stored_eof = "

/* The library gives a driver's callbacks no way to reach their caller. */
static struct {
    struct ncref_input *input;
    bool is_open;
    haddr_t end_of_addresses;
    size_t address_bytes;
    struct ncref_error failure; /* of the first read that failed */
    struct ncref_range *probe;  /* while set, a read of raw data is only noted here */
    size_t index_key_bytes;     /* while set, the nodes of a chunk index are read ahead */
    struct ncref_place *root;   /* while set, a node is only noted here, and reads as empty */
} driver;

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t max_address)
{
    (void)name;
    (void)flags;
    (void)access;
    (void)max_address;
    /* Any further file is one that a link or a virtual data set names. */
    if (driver.is_open)
        return NULL;
    H5FD_t *file = calloc(1, sizeof *file);
    driver.is_open = file != NULL;
    return file;
}

static herr_t close_file(H5FD_t *file)
{
    free(file);
    driver.is_open = false;
    return 0;
}

static haddr_t get_end_of_addresses(const H5FD_t *file, H5FD_mem_t type)
{
    (void)file;
    (void)type;
    return driver.end_of_addresses;
}

static herr_t set_end_of_addresses(H5FD_t *file, H5FD_mem_t type, haddr_t address)
{
    (void)file;
    (void)type;
    driver.end_of_addresses = address;
    return 0;
}

static haddr_t get_end_of_file(const H5FD_t *file, H5FD_mem_t type)
{
    (void)file;
    (void)type;
    return driver.input->identity.size;
}

/* The nodes of a version 1 B-tree lie among the chunks, and the library would ask for them one by
 * one. */
static int prefetch_children(const uint8_t *node, size_t size, haddr_t base,
                             struct ncref_error *err)
{
    enum { MOST_CHILDREN = 256 };
    if (size < NODE_HEADER_BYTES || memcmp(node, NODE_SIGNATURE, 5) != 0 || node[5] == 0)
        return NC_NOERR;
    size_t step = driver.index_key_bytes + sizeof(uint64_t);
    size_t children = ncref_min(ncref_load_le(node + 6, 2), (size - NODE_HEADER_BYTES) / step);
    uint64_t last_start = driver.input->identity.size - size;
    struct ncref_range ranges[MOST_CHILDREN];
    size_t count = 0;
    for (size_t i = 0; i < ncref_min(children, MOST_CHILDREN); i++) {
        const uint8_t *child = node + NODE_HEADER_BYTES + i * step + driver.index_key_bytes;
        uint64_t address = base + ncref_load_le(child, sizeof address);
        if (address <= last_start)
            ranges[count++] = (struct ncref_range){address, size};
    }
    return ncref_input_prefetch(driver.input, ranges, count, err);
}

/* The names in a large group lie in a heap and a version 2 B-tree, whose blocks are strewn among
 * the data too. Their layout depends on headers that only the library has seen, so whatever looks
 * like an address in an inner block is fetched. A wrong guess costs a page. */
static int prefetch_blocks(const uint8_t *block, size_t size, haddr_t base, struct ncref_error *err)
{
    enum { MOST_BLOCKS = 256, BLOCK_BYTES = 4096 };
    if (size < sizeof(uint64_t) || ncref_location_is_local(driver.input->location) ||
        (memcmp(block, "FHIB", 4) != 0 && memcmp(block, "BTIN", 4) != 0))
        return NC_NOERR;
    uint64_t end = driver.input->identity.size;
    struct ncref_range ranges[MOST_BLOCKS];
    size_t count = 0;
    for (size_t at = 0; at + sizeof(uint64_t) < size && count < MOST_BLOCKS; at++) {
        uint64_t address = ncref_load_le(block + at, sizeof address);
        /* A small number that is read a byte too early looks like a large one. */
        bool is_early = ncref_load_le(block + at + 1, sizeof address) < end;
        if (is_early || address < driver.input->head.size || address >= end - base)
            continue;
        ranges[count++] =
            (struct ncref_range){base + address, ncref_min(BLOCK_BYTES, end - base - address)};
    }
    return ncref_input_prefetch(driver.input, ranges, count, err);
}

static herr_t read_file(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                        void *bytes)
{
    (void)transfer;
    if (driver.probe != NULL && type == H5FD_MEM_DRAW) {
        *driver.probe = (struct ncref_range){address, size};
        return 0;
    }
    if (driver.root != NULL && type == H5FD_MEM_BTREE && size > NODE_HEADER_BYTES) {
        driver.root->offset = address;
        driver.root->length = size;
        driver.root->base = file->base_addr;
        memcpy(memset(bytes, 0, size), NODE_SIGNATURE, strlen(NODE_SIGNATURE));
        return 0;
    }
    struct ncref_error *err = &driver.failure;
    if (err->code != NC_NOERR ||
        ncref_input_read(driver.input, address, size, bytes, err) != NC_NOERR)
        return -1;
    if (type != H5FD_MEM_DRAW && prefetch_blocks(bytes, size, file->base_addr, err) != NC_NOERR)
        return -1;
    if (driver.index_key_bytes > 0 && type == H5FD_MEM_BTREE)
        return prefetch_children(bytes, size, file->base_addr, err) == NC_NOERR ? 0 : -1;
    return 0;
}

static herr_t refuse_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                           size_t size, const void *bytes)
{
    (void)file;
    (void)type;
    (void)transfer;
    (void)address;
    (void)size;
    (void)bytes;
    return -1;
}

/* It announces no features, so that the library reads no more than it needs. */
static const H5FD_class_t driver_class = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED + 77, /* in the range for drivers that are not published */
#endif
    .name = "ncref",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_STRONG,
    .open = open_file,
    .close = close_file,
    .get_eoa = get_end_of_addresses,
    .set_eoa = set_end_of_addresses,
    .get_eof = get_end_of_file,
    .read = read_file,
    .write = refuse_write,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

void ncref_hdf5_close(const hid_t *id)
{
    if (*id > 0)
        (void)H5Idec_ref(*id);
}

int ncref_hdf5_check_reads(struct ncref_error *err)
{
    if (driver.failure.code != NC_NOERR)
        *err = driver.failure;
    return driver.failure.code;
}

void ncref_hdf5_clear_read_failure(void)
{
    driver.failure.code = NC_NOERR;
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *context)
{
    if (depth > 0 || entry->desc == NULL)
        return 0;
    /* Only this text tells the size that the superblock promises. */
    const char *promised = strstr(entry->desc, PROMISED_SIZE);
    if (promised != NULL &&
        ncref_input_require(driver.input, 0, strtoull(promised + strlen(PROMISED_SIZE), NULL, 10),
                            context) != NC_NOERR)
        return 0;
    if (errno == ENOMEM)
        ncref_error_set(context, NC_ENOMEM, "libhdf5 asked for more memory than it could get: %s",
                        entry->desc);
    else
        ncref_error_set(context, entry->min_num == H5E_TRUNCATED ? NC_ETRUNC : NC_EHDFERR,
                        "libhdf5: %s", entry->desc);
    return 0;
}

int ncref_hdf5_failure(struct ncref_error *err)
{
    NCREF_TRY(ncref_hdf5_check_reads(err));
    ncref_error_set(err, NC_EHDFERR, "libhdf5 cannot read it");
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, err);
    return err->code;
}

int ncref_hdf5_open(struct ncref_input *input, hid_t *file, struct ncref_error *err)
{
    static hid_t access = H5I_INVALID_HID;
    driver.input = input;
    driver.end_of_addresses = 0;
    ncref_hdf5_clear_read_failure();
    if (access < 0) {
        NCREF_HDF5_TRY(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
        NCREF_HDF5_TRY(access = H5Pcreate(H5P_FILE_ACCESS));
        NCREF_HDF5_TRY(H5Pset_driver(access, H5FDregister(&driver_class), NULL));
    }
    NCREF_HDF5_TRY(*file = H5Fopen("source", H5F_ACC_RDONLY, access));
    NCREF_SCOPED_ID properties = H5Fget_create_plist(*file);
    NCREF_HDF5_TRY(H5Pget_sizes(properties, &driver.address_bytes, NULL));
    return NC_NOERR;
}

int ncref_hdf5_count_chunks(hid_t dataset, hid_t space, int rank, uint64_t *count,
                            struct ncref_error *err)
{
    hsize_t counted = 0;
    /* A key is the chunk's size and filter mask, and its start with one more axis. */
    driver.index_key_bytes = ((size_t)rank + 2) * sizeof(uint64_t);
    herr_t result = H5Dget_num_chunks(dataset, space, &counted);
    driver.index_key_bytes = 0;
    NCREF_HDF5_TRY(result);
    *count = counted;
    return NC_NOERR;
}

/* No call tells where a tree lies. Counting its chunks reads its root first, and the driver notes
 * where that is. */
bool ncref_hdf5_find_tree(hid_t dataset, hid_t space, struct ncref_place *root)
{
    H5D_chunk_index_t kind = H5D_CHUNK_IDX_NTYPES;
    if (H5Dget_chunk_index_type(dataset, &kind) < 0 || kind != H5D_CHUNK_IDX_BTREE ||
        driver.address_bytes != sizeof(uint64_t))
        return false;
    hsize_t count = 0;
    driver.root = root;
    herr_t result = H5Dget_num_chunks(dataset, space, &count);
    driver.root = NULL;
    return result >= 0 && root->length > 0;
}

/* Before 1.14, the calls that tell a chunk's address walk the whole index each time, and forget the
 * user block. Reading the chunk goes straight to it, and the driver notes where that is. */
bool ncref_hdf5_find_chunk(hid_t dataset, const hsize_t *start, struct ncref_range *range,
                           uint32_t *skipped_filters)
{
    char untouched = 0;
    *range = (struct ncref_range){0};
    driver.probe = range;
#if H5_VERSION_GE(2, 0, 0)
    size_t room = SIZE_MAX;
    herr_t result = H5Dread_chunk2(dataset, H5P_DEFAULT, start, skipped_filters, &untouched, &room);
#else
    herr_t result = H5Dread_chunk(dataset, H5P_DEFAULT, start, skipped_filters, &untouched);
#endif
    driver.probe = NULL;
    return result >= 0 && range->length > 0;
}
