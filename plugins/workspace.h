/* What each thread keeps between chunks, so that a small chunk costs no allocation. It is freed
 * when the thread ends. */
#ifndef NCREF_PLUGINS_WORKSPACE_H
#define NCREF_PLUGINS_WORKSPACE_H

#include "base/block.h"

#include <stdbool.h>

struct ncref_workspace {
    /* The libraries' contexts. Each is null until its codec first needs it. */
    struct libdeflate_decompressor *inflater;
    struct libdeflate_compressor *deflater;
    int deflate_level;
    struct ZSTD_DCtx_s *zstd_decoder;
    struct ZSTD_CCtx_s *zstd_encoder;

    struct ncref_block blocks[3];
    size_t block_count;
    bool is_registered; /* to be freed */
};

/* This thread's own. */
struct ncref_workspace *ncref_workspace(void);

/* A block for temporary use, of any size or none, and its return. */
struct ncref_block ncref_workspace_borrow(void);
void ncref_workspace_return(struct ncref_block *block);

#endif
