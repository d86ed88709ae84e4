/* An object's bytes in order, fetched in parts that run ahead of the reader, so that a large set is
 * never in memory whole and a remote one arrives over many connections. */
#ifndef NCREF_SOURCES_KERCHUNK_DOWNLOAD_H
#define NCREF_SOURCES_KERCHUNK_DOWNLOAD_H

#include "io/io.h"

struct ncref_download;

/* Continues from `first`, a finished NCREF_SPAN_START request, and takes its body. */
int ncref_download_start(const struct ncref_settings *settings, struct ncref_request *first,
                         struct ncref_download **download, struct ncref_error *err);

/* The next bytes, which last until the next call. No bytes means the end. */
int ncref_download_next(struct ncref_download *download, const uint8_t **bytes, size_t *size,
                        struct ncref_error *err);

void ncref_download_free(struct ncref_download *download);

#endif
