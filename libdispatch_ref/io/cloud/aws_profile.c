#include "io/cloud/aws_profile.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/map.h"
#include "base/thread.h"
#include "io/http/inbox.h"
#include "io/user.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RENEWAL_MARGIN_S 900
#define RENEWAL_INTERVAL_S 10

struct ncref_aws_profile {
    const char *name;
    struct ncref_aws_config config;
    struct ncref_error error; /* why there are no keys, or no config */
    unsigned generation;      /* of the environment that it came from; 0 if it must be loaded */
    uint64_t loaded_us;
    time_t renew_at; /* or 0 */
    bool has_had_keys;

    pid_t loader_pid; /* the process whose thread is loading, or 0 */
    struct load {     /* that thread's, until is_done */
        struct ncref_aws_config config;
        struct ncref_error error;
        unsigned generation;
        atomic_bool is_done;
    } load;
};

static struct ncref_map profiles;

struct ncref_aws_profile *ncref_aws_profile_named(struct ncref_slice name)
{
    struct ncref_map_entry *entry = ncref_map_add(&profiles, name.start, name.size);
    if (!entry || entry->value)
        return entry ? entry->value : NULL;
    struct ncref_aws_profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->name = entry->key;
    entry->value = profile;
    return profile;
}

static void *run_load(void *argument)
{
    struct ncref_aws_profile *profile = argument;
    struct load *load = &profile->load;
    load->error.code = ncref_aws_config_load(profile->name, &load->config, &load->error);
    load->is_done = true;
    ncref_inbox_resume();
    return NULL;
}

static void start_load(struct ncref_aws_profile *profile)
{
    pid_t pid = getpid();
    if (profile->loader_pid == pid)
        return;
    profile->loader_pid = pid;
    profile->load = (struct load){.generation = ncref_env_generation()};
    pthread_t thread;
    if (ncref_thread_start(&thread, run_load, profile)) {
        pthread_detach(thread);
        return;
    }
    ncref_error_set(&profile->load.error, NC_ENOMEM, "cannot start a thread");
    profile->load.is_done = true;
    ncref_inbox_resume();
}

/* A profile that has had keys does not go on without them: to a stranger, a server may call private
 * chunks missing, which would read as fill. */
static void adopt_load(struct ncref_aws_profile *profile)
{
    struct load *load = &profile->load;
    if (profile->loader_pid == 0 || !load->is_done)
        return;
    time_t now = time(NULL);
    profile->loader_pid = 0;
    bool is_renewal = profile->generation == load->generation && profile->config.expires > now;
    if (load->error.code != NC_NOERR &&
        (load->error.code != NCREF_EDENIED || profile->has_had_keys))
        ncref_aws_config_reset(&load->config);
    if (load->error.code != NC_NOERR && is_renewal) {
        ncref_log(NCREF_LOG_INFO, "%s; the old keys still hold", load->error.text);
        profile->renew_at = now + RENEWAL_INTERVAL_S;
        return;
    }
    ncref_aws_config_reset(&profile->config);
    profile->config = load->config;
    profile->error = load->error;
    profile->has_had_keys |= profile->config.key_id != NULL;
    profile->generation = load->generation;
    profile->loaded_us = ncref_now_us();
    profile->renew_at = 0;
    if (profile->config.expires > now) {
        uint64_t left_s = (uint64_t)(profile->config.expires - now);
        profile->renew_at =
            profile->config.expires - (time_t)ncref_min(left_s / 2, RENEWAL_MARGIN_S);
    }
}

const struct ncref_aws_config *ncref_aws_profile_config(struct ncref_aws_profile *profile)
{
    adopt_load(profile);
    if (profile->renew_at != 0 && time(NULL) >= profile->renew_at)
        start_load(profile);
    return &profile->config;
}

enum ncref_addressing ncref_aws_profile_prepare(struct ncref_aws_profile *profile,
                                                const struct ncref_call *call)
{
    const struct ncref_aws_config *config = ncref_aws_profile_config(profile);
    /* Public data stays readable when the keys cannot be had, as after a login has expired. */
    bool only_reads = !call->method || ncref_call_is_head(call);
    bool fails = profile->error.code != NC_NOERR && !(only_reads && config->has_address);
    bool is_useless = fails || (config->expires != 0 && time(NULL) >= config->expires);
    /* A call waits for one load, and then takes what came of it. */
    if (profile->generation != ncref_env_generation() ||
        (is_useless && profile->loaded_us < call->submitted_us)) {
        start_load(profile);
        return NCREF_ADDRESS_PENDING;
    }
    if (!fails)
        return NCREF_ADDRESS_READY;
    *call->err = profile->error;
    return NCREF_ADDRESS_FAILED;
}

const char *ncref_aws_profile_failure(const struct ncref_aws_profile *profile)
{
    return profile->error.code != NC_NOERR ? profile->error.text : NULL;
}

void ncref_aws_profile_expire(struct ncref_aws_profile *profile, uint64_t since_us)
{
    if (profile->loaded_us < since_us)
        profile->generation = 0;
}
