#include "io/http/calls/shortcut.h"

#include "base/checked.h"
#include "base/map.h"
#include "base/thread.h"
#include "io/http/calls/call.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SHORTCUTS 4096
/* The first may have expired. If a fresh one fails too, the call must see the cause for itself. */
#define MAX_FAILED_SHORTCUTS 2

struct destination {
    uint64_t learnt_us;
    char url[];
};

static struct ncref_map destinations; /* by location */
static struct ncref_link leaders = NCREF_LIST_INIT(leaders);

static bool may_take_shortcut(const struct ncref_call *call)
{
    return !call->shortcut.is_taken && call->redirects == 0 && !call->query && !call->method &&
           !call->is_warm_up && call->shortcut.failures < MAX_FAILED_SHORTCUTS;
}

static struct ncref_map_entry *entry_of(const struct ncref_call *call)
{
    if (destinations.count == 0)
        return NULL;
    struct ncref_map_entry *entry =
        ncref_map_find(&destinations, call->location, strlen(call->location));
    return entry && entry->value ? entry : NULL;
}

static void drop(struct ncref_map_entry *entry)
{
    if (entry) {
        free(entry->value);
        entry->value = NULL;
    }
}

const char *ncref_shortcut_find(const struct ncref_call *call)
{
    const struct ncref_map_entry *entry = may_take_shortcut(call) ? entry_of(call) : NULL;
    const struct destination *known = entry ? entry->value : NULL;
    /* A location such as "latest" may lead to another object since an earlier open. */
    return known && (call->shortcut.is_pinned || known->learnt_us >= call->submitted_us)
               ? known->url
               : NULL;
}

void ncref_shortcut_remember(const struct ncref_call *call)
{
    if (call->shortcut.is_taken || call->query)
        return;
    call->first_host->habits.is_gateway = call->redirects > 0;
    drop(entry_of(call));
    if (call->redirects == 0)
        return;
    if (destinations.count >= MAX_SHORTCUTS)
        ncref_map_reset(&destinations, free);
    size_t size = strlen(call->url) + 1;
    struct ncref_map_entry *entry =
        ncref_map_add(&destinations, call->location, strlen(call->location));
    struct destination *destination = entry ? malloc(sizeof *destination + size) : NULL;
    if (destination) {
        destination->learnt_us = ncref_now_us();
        memcpy(destination->url, call->url, size);
        entry->value = destination;
    }
}

void ncref_shortcut_forget(struct ncref_call *call, bool is_refused)
{
    if (!call->shortcut.is_taken)
        return;
    call->shortcut.failures += is_refused;
    struct ncref_map_entry *entry = entry_of(call);
    /* Another call may have brought a new one already. */
    if (entry && strcmp(((const struct destination *)entry->value)->url, call->url) == 0)
        drop(entry);
}

bool ncref_shortcut_await(struct ncref_call *call)
{
    struct ncref_shortcut *own = &call->shortcut;
    if (!call->host->habits.is_gateway || !may_take_shortcut(call) || own->follows_nobody ||
        ncref_link_is_listed(&own->leader_link))
        return false;
    NCREF_LIST_EACH (link, &leaders) {
        struct ncref_call *leader =
            NCREF_CONTAINER_OF(link, struct ncref_call, shortcut.leader_link);
        if (leader->first_host != call->host || strcmp(leader->location, call->location) != 0)
            continue;
        if (call->ticket.priority == NCREF_DEMAND)
            ncref_queue_promote(&leader->ticket);
        ncref_list_append(&leader->shortcut.followers, &own->follower_link);
        return true;
    }
    ncref_list_init(&own->followers);
    ncref_list_append(&leaders, &own->leader_link);
    return false;
}

bool ncref_shortcut_stop_following(struct ncref_call *call)
{
    bool was_following = ncref_link_is_listed(&call->shortcut.follower_link);
    ncref_list_remove(&call->shortcut.follower_link);
    return was_following;
}

struct ncref_call *ncref_shortcut_release(struct ncref_call *call, bool needs_new_leader)
{
    struct ncref_shortcut *own = &call->shortcut;
    if (!ncref_link_is_listed(&own->leader_link) || ncref_list_is_empty(&own->followers)) {
        ncref_list_remove(&own->leader_link);
        return NULL;
    }
    struct ncref_call *follower =
        NCREF_CONTAINER_OF(own->followers.next, struct ncref_call, shortcut.follower_link);
    ncref_list_remove(&follower->shortcut.follower_link);
    follower->shortcut.follows_nobody = !needs_new_leader && !ncref_shortcut_find(follower);
    return follower;
}

void ncref_shortcuts_forget_calls(void)
{
    ncref_list_init(&leaders);
}
