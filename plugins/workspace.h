/* What each thread keeps between chunks, so that a small chunk costs no allocation. It is freed
 * when the thread ends. */
#ifndef NCREF_PLUGINS_WORKSPACE_H
#define NCREF_PLUGINS_WORKSPACE_H

#include "base/block.h"

enum ncref_tool_slot {
    NCREF_TOOL_INFLATER,
    NCREF_TOOL_DEFLATER,
    NCREF_TOOL_ZSTD_DECODER,
    NCREF_TOOL_ZSTD_ENCODER,
    NCREF_TOOL_SLOTS
};

/* A library's context. A thread holds one of each kind, and replaces it if `variant` changes. */
struct ncref_tool {
    enum ncref_tool_slot slot;
    void *(*make)(int variant);
    void (*destroy)(void *context);
};

/* This thread's context, or null without memory. */
void *ncref_workspace_tool(const struct ncref_tool *tool, int variant);

/* A block for passing use, of any size or none, and its return. */
struct ncref_block ncref_workspace_borrow(void);
void ncref_workspace_return(struct ncref_block *block);

#endif
