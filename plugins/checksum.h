/* Checksums, as plain functions and as the common part of their codecs. */
#ifndef NCREF_PLUGINS_CHECKSUM_H
#define NCREF_PLUGINS_CHECKSUM_H

#include "base/crc32c.h"
#include "plugins/codec.h"

/* The config of a codec that puts a little-endian 32-bit sum before or after the data. */
struct ncref_checksum {
    uint32_t (*sum)(const uint8_t *bytes, size_t size);
    bool is_at_start;
};

/* Starts from `defaults`, and lets the parameter "location" move the sum. */
int ncref_checksum_configure(void *config, struct ncref_checksum defaults,
                             struct ncref_setup *setup, struct ncref_error *err);
int ncref_checksum_decode(const void *config, struct ncref_pass *pass, struct ncref_error *err);
int ncref_checksum_encode(const void *config, struct ncref_pass *pass, struct ncref_error *err);

#define NCREF_CHECKSUM_CODEC(id, configure_function)                                               \
    {                                                                                              \
        .name = (id), .config_size = sizeof(struct ncref_checksum),                                \
        .configure = (configure_function), .decode = ncref_checksum_decode,                        \
        .encode = ncref_checksum_encode, .is_checksum = true                                       \
    }

#endif
