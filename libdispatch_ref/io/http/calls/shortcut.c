#include "io/http/calls/shortcut.h"

#include "base/checked.h"
#include "base/map.h"
#include "base/thread.h"
#include "io/http/hosts/host.h"
#include "io/http/calls/network.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SHORTCUTS 4096
/* The first may have expired. If a fresh one fails too, the call must see the cause for itself. */
#define MAX_FAILED_SHORTCUTS 2

struct shortcut {
    uint64_t learnt_us;
    char url[];
};

static struct ncref_map shortcuts; /* by location */

static bool may_take_shortcut(const struct ncref_call *call)
{
    return !call->took_shortcut && call->redirects == 0 && !call->query && !call->method &&
           call->failed_shortcuts < MAX_FAILED_SHORTCUTS;
}

static struct ncref_map_entry *entry_of(const struct ncref_call *call)
{
    if (shortcuts.count == 0)
        return NULL;
    struct ncref_map_entry *entry =
        ncref_map_find(&shortcuts, call->location, strlen(call->location));
    return entry && entry->value ? entry : NULL;
}

static void drop(struct ncref_map_entry *entry)
{
    if (entry) {
        free(entry->value);
        entry->value = NULL;
    }
}

bool ncref_shortcut_take(struct ncref_call *call)
{
    const struct ncref_map_entry *entry = may_take_shortcut(call) ? entry_of(call) : NULL;
    const struct shortcut *shortcut = entry ? entry->value : NULL;
    /* A location such as "latest" may lead to another object since an earlier open. */
    if (!shortcut || (!call->is_pinned && shortcut->learnt_us < call->submitted_us))
        return false;
    struct ncref_buf url = {0};
    ncref_buf_puts(&url, shortcut->url);
    call->took_shortcut = true;
    if (ncref_call_aim(call, &url) == NC_NOERR)
        ncref_http_host_enqueue(call, call->was_sent);
    else
        ncref_call_finish(call, NCREF_LASTING);
    return true;
}

bool ncref_shortcut_await(struct ncref_call *call)
{
    if (!call->host->is_gateway || !may_take_shortcut(call) || call->follows_nobody ||
        ncref_link_is_listed(&call->leader_link))
        return false;
    NCREF_LIST_EACH (link, &call->host->leaders) {
        struct ncref_call *leader = NCREF_CONTAINER_OF(link, struct ncref_call, leader_link);
        if (strcmp(leader->location, call->location) != 0)
            continue;
        if (call->priority == NCREF_DEMAND)
            ncref_network_promote(leader);
        call->state = NCREF_CALL_FOLLOWING;
        ncref_list_append(&leader->followers, &call->link);
        return true;
    }
    ncref_list_init(&call->followers);
    ncref_list_append(&call->host->leaders, &call->leader_link);
    return false;
}

void ncref_shortcut_release(struct ncref_call *call, bool needs_new_leader)
{
    if (!ncref_link_is_listed(&call->leader_link))
        return;
    ncref_list_remove(&call->leader_link);
    NCREF_LIST_EACH (link, &call->followers) {
        struct ncref_call *follower = NCREF_CONTAINER_OF(link, struct ncref_call, link);
        ncref_list_remove(link);
        if (ncref_shortcut_take(follower))
            continue;
        follower->follows_nobody = !needs_new_leader;
        ncref_http_host_enqueue(follower, follower->was_sent);
    }
}

void ncref_shortcut_forget(const struct ncref_call *call)
{
    struct ncref_map_entry *entry = call->took_shortcut ? entry_of(call) : NULL;
    /* Another call may have brought a new one already. */
    if (entry && strcmp(((const struct shortcut *)entry->value)->url, call->url) == 0)
        drop(entry);
}

static void add(const struct ncref_call *call)
{
    if (shortcuts.count >= MAX_SHORTCUTS)
        ncref_map_reset(&shortcuts, free);
    size_t size = strlen(call->url) + 1;
    struct ncref_map_entry *entry =
        ncref_map_add(&shortcuts, call->location, strlen(call->location));
    struct shortcut *shortcut = entry ? malloc(sizeof *shortcut + size) : NULL;
    if (!shortcut)
        return;
    shortcut->learnt_us = ncref_now_us();
    memcpy(shortcut->url, call->url, size);
    entry->value = shortcut;
}

void ncref_shortcut_remember(struct ncref_call *call)
{
    if (!call->took_shortcut && !call->query) {
        call->first_host->is_gateway = call->redirects > 0;
        drop(entry_of(call));
        if (call->redirects > 0)
            add(call);
    }
    ncref_shortcut_release(call, false);
}
