#include "plugins/workspace.h"

#include "base/checked.h"

#include <libdeflate.h>
#include <pthread.h>
#include <zstd.h>

/* Larger blocks go back to base/block.h, which holds them within CACHE_TOTAL. */
#define KEPT_BLOCK_BYTES (256 * NCREF_KIB)

static _Thread_local struct ncref_workspace this_thread;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;

static void clear(void *argument)
{
    struct ncref_workspace *workspace = argument;
    libdeflate_free_decompressor(workspace->inflater);
    libdeflate_free_compressor(workspace->deflater);
    ZSTD_freeDCtx(workspace->zstd_decoder);
    ZSTD_freeCCtx(workspace->zstd_encoder);
    while (workspace->block_count > 0)
        ncref_block_reset(&workspace->blocks[--workspace->block_count]);
    *workspace = (struct ncref_workspace){0};
}

static void make_key(void)
{
    has_key = pthread_key_create(&key, clear) == 0;
}

struct ncref_workspace *ncref_workspace(void)
{
    struct ncref_workspace *workspace = &this_thread;
    if (!workspace->is_registered) {
        pthread_once(&key_once, make_key);
        workspace->is_registered = has_key && pthread_setspecific(key, workspace) == 0;
    }
    return workspace;
}

struct ncref_block ncref_workspace_borrow(void)
{
    struct ncref_workspace *workspace = ncref_workspace();
    if (workspace->block_count == 0)
        return (struct ncref_block){0};
    return workspace->blocks[--workspace->block_count];
}

void ncref_workspace_return(struct ncref_block *block)
{
    if (!block->data)
        return;
    struct ncref_workspace *workspace = ncref_workspace();
    if (block->capacity > KEPT_BLOCK_BYTES ||
        workspace->block_count == NCREF_COUNT_OF(workspace->blocks)) {
        ncref_block_reset(block);
        return;
    }
    block->size = 0;
    workspace->blocks[workspace->block_count++] = *block;
    *block = (struct ncref_block){0};
}
