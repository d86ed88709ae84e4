#include "base/settings.h"

#include "base/map.h"
#include "base/thread.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Nothing in these two is ever freed, since any thread may hold it. */
static struct ncref_map kept_texts;
static struct ncref_map kept_settings; /* by their own bytes */
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_kept(void)
{
    pthread_mutex_lock(&kept_lock);
}

static void unlock_kept(void)
{
    pthread_mutex_unlock(&kept_lock);
}

NCREF_AT_LOAD(NCREF_LAYER_BASE) static void prepare_kept_for_fork(void)
{
    pthread_atfork(lock_kept, unlock_kept, unlock_kept);
}

/* Replaces a text with its lasting copy. False without memory. */
static bool keep_text_locked(const char **text)
{
    if (!*text)
        return true;
    const struct ncref_map_entry *entry = ncref_map_add(&kept_texts, *text, strlen(*text));
    *text = entry ? entry->key : NULL;
    return entry != NULL;
}

static const struct ncref_settings *keep_locked(struct ncref_settings *values)
{
    if (!keep_text_locked(&values->remap) || !keep_text_locked(&values->working_folder) ||
        !keep_text_locked(&values->earthdata_hosts) ||
        !keep_text_locked(&values->instance_buckets) || !keep_text_locked(&values->record_dim) ||
        !keep_text_locked(&values->write_codec) || !keep_text_locked(&values->write_shards) ||
        !keep_text_locked(&values->cache_dir) || !keep_text_locked(&values->remote_link))
        return NULL;
    struct ncref_map_entry *entry =
        ncref_map_add(&kept_settings, (const char *)values, sizeof *values);
    if (entry && !entry->value && (entry->value = malloc(sizeof *values)))
        memcpy(entry->value, values, sizeof *values);
    return entry ? entry->value : NULL;
}

int ncref_settings_keep(struct ncref_settings values, const struct ncref_settings **settings,
                        struct ncref_error *err)
{
    char *folder = NULL;
    if (*values.remap && !values.working_folder)
        values.working_folder = folder = getcwd(NULL, 0);
    lock_kept();
    const struct ncref_settings *kept = keep_locked(&values);
    unlock_kept();
    free(folder);
    if (!kept)
        return NCREF_FAIL_MEMORY(err);
    *settings = kept;
    return NC_NOERR;
}
