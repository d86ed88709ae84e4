/* A set's text on its way into a file, compressed if need be. */
#ifndef NCREF_WRITE_SET_SINK_H
#define NCREF_WRITE_SET_SINK_H

#include "io/write.h"

#include <stddef.h>

enum ncref_set_coding { NCREF_SET_PLAIN, NCREF_SET_GZIP, NCREF_SET_ZSTD };

struct ncref_set_sink;

/* `file` is borrowed. The caller frees the sink also after a failure. */
int ncref_set_sink_new(struct ncref_writer *file, enum ncref_set_coding coding,
                       struct ncref_set_sink **sink, struct ncref_error *err);
/* No bytes means the end. */
int ncref_set_sink_write(struct ncref_set_sink *sink, const void *bytes, size_t size,
                         struct ncref_error *err);
void ncref_set_sink_free(struct ncref_set_sink *sink);

#endif
