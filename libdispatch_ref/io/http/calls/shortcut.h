/* Shortcuts: where a location's redirects led, such as to a signed URL, so that its other calls go
 * straight there. At a gateway, which is a host that redirects, one call for each location leads
 * the way and the others follow it. This only keeps the records, and route.c moves the calls.
 * Needs the network lock. */
#ifndef NCREF_IO_HTTP_CALLS_SHORTCUT_H
#define NCREF_IO_HTTP_CALLS_SHORTCUT_H

#include "base/list.h"

struct ncref_call;

/* A call's part in this. */
struct ncref_shortcut {
    bool is_taken;  /* the call's URL is where an earlier call was redirected */
    bool is_pinned; /* a reply from another object would be noticed */
    unsigned failures;
    struct ncref_link leader_link; /* among the leaders, */
    struct ncref_link followers;   /* and then the calls that wait for it */
    struct ncref_link follower_link;
    bool follows_nobody;
};

/* The URL of the location's shortcut, if there is one that is safe for this call, or null. */
const char *ncref_shortcut_find(const struct ncref_call *call);

/* The call's current URL is where its object is. */
void ncref_shortcut_remember(const struct ncref_call *call);
/* The shortcut that the call took, if any, has failed. If it `is_refused`, that counts. */
void ncref_shortcut_forget(struct ncref_call *call, bool is_refused);

/* True if the call now waits for its location's leader. Otherwise it may have become the leader. */
bool ncref_shortcut_await(struct ncref_call *call);
/* False if it did not wait. */
bool ncref_shortcut_stop_following(struct ncref_call *call);
/* Takes one of the call's followers off it. After null, the call leads no longer. */
struct ncref_call *ncref_shortcut_release(struct ncref_call *call, bool needs_new_leader);

/* In a forked child. */
void ncref_shortcuts_forget_calls(void);

#endif
