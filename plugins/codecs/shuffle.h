/* The byte shuffle, for codecs that have one inside. */
#ifndef NCREF_PLUGINS_CODECS_SHUFFLE_H
#define NCREF_PLUGINS_CODECS_SHUFFLE_H

#include <stddef.h>
#include <stdint.h>

/* `size` counts bytes. The two runs of memory do not overlap. */
void ncref_unshuffle(uint8_t *to, const uint8_t *from, size_t size, size_t element_size);

#endif
