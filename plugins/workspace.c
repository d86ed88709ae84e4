#include "plugins/workspace.h"

#include "base/checked.h"

#include <pthread.h>
#include <stdbool.h>

#define KEPT_BLOCKS 3
/* Larger blocks go back to base/block.h, which holds them within CACHE_TOTAL. */
#define KEPT_BLOCK_BYTES (256 * NCREF_KIB)

struct held_tool {
    const struct ncref_tool *tool;
    void *context;
    int variant;
};

struct workspace {
    struct held_tool tools[NCREF_TOOL_SLOTS];
    struct ncref_block blocks[KEPT_BLOCKS];
    size_t block_count;
    bool is_registered;
};

static _Thread_local struct workspace this_thread;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;

static void drop_tool(struct held_tool *held)
{
    if (held->context)
        held->tool->destroy(held->context);
    held->context = NULL;
}

static void clear(void *argument)
{
    struct workspace *workspace = argument;
    for (size_t i = 0; i < NCREF_TOOL_SLOTS; i++)
        drop_tool(&workspace->tools[i]);
    while (workspace->block_count > 0)
        ncref_block_reset(&workspace->blocks[--workspace->block_count]);
    workspace->is_registered = false;
}

static void make_key(void)
{
    has_key = pthread_key_create(&key, clear) == 0;
}

static struct workspace *own_workspace(void)
{
    struct workspace *workspace = &this_thread;
    if (!workspace->is_registered) {
        pthread_once(&key_once, make_key);
        workspace->is_registered = has_key && pthread_setspecific(key, workspace) == 0;
    }
    return workspace;
}

void *ncref_workspace_tool(const struct ncref_tool *tool, int variant)
{
    struct held_tool *held = &own_workspace()->tools[tool->slot];
    if (!held->context || held->variant != variant) {
        drop_tool(held);
        *held = (struct held_tool){tool, tool->make(variant), variant};
    }
    return held->context;
}

struct ncref_block ncref_workspace_borrow(void)
{
    struct workspace *workspace = own_workspace();
    if (workspace->block_count == 0)
        return (struct ncref_block){0};
    return workspace->blocks[--workspace->block_count];
}

void ncref_workspace_return(struct ncref_block *block)
{
    if (!block->data)
        return;
    struct workspace *workspace = own_workspace();
    if (block->capacity > KEPT_BLOCK_BYTES || workspace->block_count == KEPT_BLOCKS) {
        ncref_block_reset(block);
        return;
    }
    block->size = 0;
    workspace->blocks[workspace->block_count++] = *block;
    *block = (struct ncref_block){0};
}
