#include "sources/kerchunk/recent.h"

#include "base/thread.h"

#include <string.h>
#include <time.h>

#define SMALLEST_KEPT_BYTES (256 * NCREF_KIB)

/* Times and many ETags count whole seconds, so a fresh set could change again unnoticed. */
#define LEAST_AGE_SECONDS 2

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ncref_store *kept;
static struct ncref_identity kept_identity;

static void lock_recent(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_recent(void)
{
    pthread_mutex_unlock(&lock);
}

NCREF_AT_LOAD(NCREF_LAYER_SOURCES) static void prepare_for_fork(void)
{
    pthread_atfork(lock_recent, unlock_recent, unlock_recent);
}

struct ncref_store *ncref_recent_set_find(const struct ncref_settings *settings,
                                          const char *location, struct ncref_identity *identity)
{
    struct ncref_store *found = NULL;
    lock_recent();
    if (kept && kept->settings == settings && strcmp(kept->location, location) == 0) {
        found = ncref_store_retain(kept);
        *identity = kept_identity;
    }
    unlock_recent();
    return found;
}

bool ncref_recent_set_qualifies(const struct ncref_identity *identity)
{
    if (identity->size < SMALLEST_KEPT_BYTES)
        return false;
    if (identity->modified_ns == 0)
        return identity->etag[0] != '\0';
    return identity->modified_ns / 1000000000 + LEAST_AGE_SECONDS < time(NULL);
}

void ncref_recent_set_keep(struct ncref_store *store, const struct ncref_identity *identity)
{
    lock_recent();
    struct ncref_store *before = kept;
    kept = ncref_store_retain(store);
    kept_identity = *identity;
    unlock_recent();
    ncref_store_release(before);
}
