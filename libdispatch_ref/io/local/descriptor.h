/* Reads and writes that go on until all their bytes are through. */
#ifndef NCREF_IO_LOCAL_DESCRIPTOR_H
#define NCREF_IO_LOCAL_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After false, errno has the cause, or 0 if the file ended first. */
bool ncref_read_at(int fd, void *bytes, size_t size, uint64_t offset);
bool ncref_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

#endif
