#include "io/login/login.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/map.h"
#include "base/thread.h"
#include "io/http/calls/inbox.h"
#include "io/user.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define RENEWAL_MARGIN_S 900
#define RENEWAL_INTERVAL_S 10
#define EXIT_TIMEOUT_MS 2000

struct ncref_login {
    const struct ncref_provider *provider;
    const char *name;
    struct ncref_login *next; /* with the same name */

    struct ncref_credentials credentials;
    struct ncref_error error; /* of the last fetch */
    unsigned generation;      /* of the environment that it came from; 0 if it must be fetched */
    uint64_t fetched_us;
    const struct ncref_settings *settings; /* of the last call that asked for it */
    time_t renew_at;                       /* or 0 */

    pid_t fetcher_pid; /* the process whose thread is fetching, or 0 */
    struct fetch {     /* that thread's, until is_done */
        struct ncref_credentials credentials;
        struct ncref_error error;
        const struct ncref_settings *settings;
        unsigned generation;
        atomic_bool is_done;
    } fetch;
};

static struct ncref_map logins; /* by name */
static atomic_uint running_fetches;

static void start_child(void)
{
    running_fetches = 0;
    ncref_login_allow_fork();
}

NCREF_AT_LOAD(NCREF_LAYER_IO + 2) static void watch_forks(void)
{
    pthread_atfork(ncref_login_block_fork, ncref_login_allow_fork, start_child);
}

struct ncref_login *ncref_login_for(const struct ncref_provider *provider, struct ncref_slice name)
{
    struct ncref_map_entry *entry = ncref_map_add(&logins, name.start, name.size);
    if (!entry)
        return NULL;
    for (struct ncref_login *known = entry->value; known; known = known->next)
        if (known->provider == provider)
            return known;
    struct ncref_login *login = malloc(sizeof *login);
    if (!login)
        return NULL;
    *login = (struct ncref_login){.provider = provider, .name = entry->key, .next = entry->value};
    entry->value = login;
    return login;
}

static void end_fetch(struct fetch *fetch)
{
    running_fetches--;
    fetch->is_done = true;
    ncref_inbox_resume();
}

static void *run_fetch(void *argument)
{
    struct ncref_login *login = argument;
    struct fetch *fetch = &login->fetch;
    fetch->error.code =
        login->provider->fetch(fetch->settings, login->name, &fetch->credentials, &fetch->error);
    end_fetch(fetch);
    return NULL;
}

/* A renewal that nobody waits for may be using OpenSSL, whose own exit handler comes after this. */
static void await_fetches(void)
{
    for (int waited_ms = 0; running_fetches > 0 && waited_ms < EXIT_TIMEOUT_MS; waited_ms++)
        usleep(1000);
}

/* A forked child does not have its parent's thread, and starts its own. */
static void start_fetch(struct ncref_login *login)
{
    static bool awaits_at_exit;
    if (!awaits_at_exit)
        awaits_at_exit = atexit(await_fetches) == 0;
    pid_t pid = getpid();
    if (login->fetcher_pid == pid)
        return;
    login->fetcher_pid = pid;
    login->fetch =
        (struct fetch){.settings = login->settings, .generation = ncref_env_generation()};
    running_fetches++;
    pthread_t thread;
    if (ncref_thread_start(&thread, run_fetch, login)) {
        pthread_detach(thread);
        return;
    }
    ncref_error_set(&login->fetch.error, NC_ENOMEM, "cannot start a thread");
    end_fetch(&login->fetch);
}

static void schedule_renewal(struct ncref_login *login, time_t now)
{
    struct ncref_credentials *credentials = &login->credentials;
    login->renew_at = 0;
    if (credentials->expires > now) {
        uint64_t left_s = (uint64_t)(credentials->expires - now);
        login->renew_at = credentials->expires - (time_t)ncref_min(left_s / 2, RENEWAL_MARGIN_S);
    } else if (!login->provider->may_answer_from_cache) {
        credentials->expires = 0; /* they last until a server refuses them */
    }
}

/* After a failure the old credentials stay, so that calls that are already queued do not go without
 * any: to an anonymous client, a server may call private chunks missing, which would read as fill.
 */
static void adopt_fetch(struct ncref_login *login)
{
    struct fetch *fetch = &login->fetch;
    if (login->fetcher_pid == 0 || !fetch->is_done)
        return;
    time_t now = time(NULL);
    login->fetcher_pid = 0;
    fetch->credentials.lacks_address |= fetch->error.code == NC_ENOMEM;
    bool keeps_old =
        fetch->error.code != NC_NOERR && ncref_credentials_are_set(&login->credentials);
    ncref_credentials_reset(keeps_old ? &fetch->credentials : &login->credentials);
    if (!keeps_old) {
        login->credentials = fetch->credentials;
        schedule_renewal(login, now);
    } else if (login->generation == fetch->generation && login->error.code == NC_NOERR &&
               login->credentials.expires > now) {
        ncref_log(NCREF_LOG_INFO, "%s; the old credentials still hold", fetch->error.text);
        login->renew_at = now + RENEWAL_INTERVAL_S;
        return;
    } else {
        login->renew_at = 0;
    }
    login->error = fetch->error;
    login->generation = fetch->generation;
    login->fetched_us = ncref_now_us();
}

const struct ncref_credentials *ncref_login_credentials(struct ncref_login *login)
{
    adopt_fetch(login);
    if (login->renew_at != 0 && time(NULL) >= login->renew_at)
        start_fetch(login);
    return &login->credentials;
}

int ncref_login_prepare(struct ncref_login *login, const struct ncref_call *call,
                        enum ncref_login_need need)
{
    login->settings = call->settings;
    const struct ncref_credentials *credentials = ncref_login_credentials(login);
    bool uses_credentials =
        need == NCREF_NEEDS_CREDENTIALS ||
        (need == NCREF_WANTS_CREDENTIALS && ncref_credentials_are_set(credentials));
    bool fails = login->error.code != NC_NOERR && (uses_credentials || credentials->lacks_address);
    bool has_expired =
        uses_credentials && credentials->expires != 0 && time(NULL) >= credentials->expires;
    /* A call waits for one fetch, and then takes what came of it. */
    if (login->generation != ncref_env_generation() ||
        ((fails || has_expired) && login->fetched_us < call->submitted_us)) {
        start_fetch(login);
        return NCREF_PARKED;
    }
    if (!fails)
        return NC_NOERR;
    return ncref_error_copy(call->err, &login->error);
}

const struct ncref_error *ncref_login_failure(const struct ncref_login *login)
{
    return login->error.code != NC_NOERR ? &login->error : NULL;
}

void ncref_login_expire(struct ncref_login *login, uint64_t since_us)
{
    if (login->fetched_us < since_us)
        login->generation = 0;
}
