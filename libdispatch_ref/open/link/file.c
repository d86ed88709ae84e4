/* The names of HDF5's structures are those of its File Format Specification. Their oldest versions
 * have no checksums, and are short enough to write without libhdf5. */
#include "open/link/file.h"

#include "base/crc32c.h"
#include "open/link/signature.h"

#include <inttypes.h>

#define VERSION 1
#define NOTICE_NAME "ncref_link"
#define NO_ADDRESS UINT64_MAX

enum { ROOT_ADDRESS_AT = 64 };
enum { VERSION_AT = NCREF_LINK_SIGNATURE_BYTES, CRC_AT = VERSION_AT + 4, JSON_AT = CRC_AT + 4 };
enum { LINK_INFO_MESSAGE = 2, GROUP_INFO_MESSAGE = 10, ATTRIBUTE_MESSAGE = 12 };

static void put_number(struct ncref_buf *file, uint64_t number, size_t bytes)
{
    ncref_buf_append(file, &number, bytes);
}

static void put_zeros(struct ncref_buf *file, size_t count)
{
    while (count-- > 0)
        put_number(file, 0, 1);
}

static size_t aligned(size_t bytes)
{
    return (bytes + 7) / 8 * 8;
}

/* With its NUL, and zeros up to a multiple of 8. */
static void put_text(struct ncref_buf *file, const char *text)
{
    ncref_buf_append(file, text, strlen(text) + 1);
    put_zeros(file, aligned(file->size) - file->size);
}

/* Version 0. The two addresses that it lacks are filled in last. */
static void put_superblock(struct ncref_buf *file)
{
    ncref_buf_puts(file, NCREF_LINK_HDF5_SIGNATURE);
    put_zeros(file, 5);              /* versions */
    put_number(file, 8, 1);          /* the size of an address */
    put_number(file, 8, 2);          /* the size of a length */
    put_number(file, 4, 2);          /* the usual width of a group's leaf nodes, */
    put_number(file, 16, 2);         /* and of its inner ones */
    put_zeros(file, 4 + 8);          /* flags, and the base address */
    put_number(file, NO_ADDRESS, 8); /* free space */
    put_zeros(file, 8);              /* the end of the file */
    put_number(file, NO_ADDRESS, 8); /* the driver's block */
    put_zeros(file, 40);             /* the root's entry */
}

static void put_message_head(struct ncref_buf *file, unsigned type, size_t bytes)
{
    put_number(file, type, 2);
    put_number(file, bytes, 2);
    put_zeros(file, 4);
}

/* A version 1 object header, of an empty group with one attribute. The group does not record the
 * order of creation, and for that reason netCDF-C refuses to change the file. */
static void put_root(struct ncref_buf *file, const char *notice)
{
    size_t attribute_bytes = 8 + aligned(sizeof NOTICE_NAME) + 8 + 8 + aligned(strlen(notice) + 1);
    put_number(file, 1, 2); /* version */
    put_number(file, 3, 2); /* messages */
    put_number(file, 1, 4); /* references to it */
    put_number(file, (8 + 24) + (8 + 8) + (8 + attribute_bytes), 8);

    put_message_head(file, LINK_INFO_MESSAGE, 24);
    put_zeros(file, 2);              /* version and flags */
    put_number(file, NO_ADDRESS, 8); /* no heap of members, */
    put_number(file, NO_ADDRESS, 8); /* and no index of their names */
    put_zeros(file, 6);

    put_message_head(file, GROUP_INFO_MESSAGE, 8);
    put_zeros(file, 8);

    put_message_head(file, ATTRIBUTE_MESSAGE, attribute_bytes);
    put_number(file, 1, 2); /* version */
    put_number(file, sizeof NOTICE_NAME, 2);
    put_number(file, 8, 2); /* the size of its type, */
    put_number(file, 8, 2); /* and of its shape */
    put_text(file, NOTICE_NAME);
    put_number(file, 0x13, 4); /* a string, in version 1, */
    put_number(file, strlen(notice), 4);
    put_number(file, 1, 8); /* and a scalar */
    put_text(file, notice);
}

static uint32_t checksum(const char *file, size_t size)
{
    return ncref_crc32c(0, file + JSON_AT, size - JSON_AT);
}

int ncref_link_encode(const struct ncref_item *contents, const char *notice, struct ncref_buf *file,
                      struct ncref_error *err)
{
    put_superblock(file);
    ncref_buf_puts(file, NCREF_LINK_MARK);
    put_number(file, VERSION, 4);
    put_zeros(file, 4);
    ncref_json_print(contents, file);
    put_text(file, "\n");
    size_t root_address = file->size;
    put_root(file, notice);
    while (!file->failed && !ncref_link_may_have_size(file->size))
        put_zeros(file, 1);
    if (file->failed)
        return NCREF_FAIL_MEMORY(err);
    ncref_store_le(file->data + NCREF_LINK_SIZE_AT, file->size, 8);
    ncref_store_le(file->data + ROOT_ADDRESS_AT, root_address, 8);
    ncref_store_le(file->data + CRC_AT, checksum(file->data, file->size), 4);
    return NC_NOERR;
}

int ncref_link_decode(const char *file, size_t size, struct ncref_item **contents,
                      struct ncref_error *err)
{
    uint64_t version = size >= JSON_AT ? ncref_load_le(file + VERSION_AT, 4) : VERSION;
    if (version > VERSION)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "it is a link of version %" PRIu64 ", which needs a later ncref",
                          version);
    if (size < JSON_AT || ncref_load_le(file + CRC_AT, 4) != checksum(file, size))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the link is damaged, or another program has changed it; make it again");
    return ncref_json_parse(file + JSON_AT, strnlen(file + JSON_AT, size - JSON_AT), contents, err);
}
