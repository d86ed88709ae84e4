#include "settings/capture.h"

#include "base/block.h"
#include "base/checked.h"
#include "base/host_settings.h"
#include "base/json_tree.h"
#include "base/log.h"
#include "base/pool.h"
#include "base/rcfile.h"
#include "base/thread.h"
#include "io/io.h"
#include "settings/cache_dir.h"
#include "settings/share.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum setting {
    CACHE_DEFAULT,
    CACHE_CAP,
    CACHE_TOTAL,
    CACHE_DIR,
    CACHE_DISK,
    CONNECTIONS,
    READAHEAD,
    THREADS,
    RETRY_SECONDS,
    REMAP,
    EARTHDATA_HOSTS,
    INSTANCE_BUCKETS,
    RECORD_DIM,
    STRICT,
    CHECK_VIRTUAL,
    WRITE_CODEC,
    WRITE_SHARDS,
    LOG,
    SETTING_COUNT
};

enum type { SIZE, COUNT, CHOICE, SWITCH, TEXT };

struct definition {
    struct ncref_setting_help help;
    enum type type;
    uint64_t least, most;        /* of a COUNT */
    const char *choices;         /* of a CHOICE, in the order of their enum */
    uint64_t (*automatic)(void); /* the default, where `default_text` only describes it */
};

static uint64_t automatic_cache_total(void)
{
    return ncref_min(ncref_share_memory_bytes() / 4, 2 * NCREF_GIB);
}

static uint64_t automatic_connections(void)
{
    return ncref_max(NCREF_DEFAULT_CONNECTIONS / ncref_job_ranks(), 4);
}

/* The text stays empty, which ncref_cache_dir_of takes for the default. */
static uint64_t automatic_cache_dir(void)
{
    return 0;
}

#define CACHE_TOTAL_IS_BUILT_IN (sizeof NCREF_BUILT_CACHE_TOTAL > 1)

static const struct definition definitions[SETTING_COUNT] = {
    [CACHE_DEFAULT] =
        {
            .help = {"CACHE_DEFAULT", NCREF_BUILT_CACHE_DEFAULT,
                     "A variable's chunk cache at the start"},
            .type = SIZE,
        },
    [CACHE_CAP] =
        {
            .help = {"CACHE_CAP", NCREF_BUILT_CACHE_CAP,
                     "How far a variable's cache may grow by itself"},
            .type = SIZE,
        },
    [CACHE_TOTAL] =
        {
            .help = {"CACHE_TOTAL",
                     CACHE_TOTAL_IS_BUILT_IN ? NCREF_BUILT_CACHE_TOTAL
                                             : "a quarter of memory, at most 2G",
                     "All caches, read-ahead and buffers of the process"},
            .type = SIZE,
            .automatic = CACHE_TOTAL_IS_BUILT_IN ? NULL : automatic_cache_total,
        },
    [CACHE_DIR] =
        {
            .help = {"CACHE_DIR", "$XDG_CACHE_HOME/ncref", "The disk cache's folder, or none"},
            .type = TEXT,
            .automatic = automatic_cache_dir,
        },
    [CACHE_DISK] =
        {
            .help = {"CACHE_DISK", "0", "How much of remote chunks the disk cache keeps"},
            .type = SIZE,
        },
    [CONNECTIONS] =
        {
            .help = {"CONNECTIONS", "128, divided among a job's ranks",
                     "Most connections to one host"},
            .type = COUNT,
            .least = 1,
            .most = 4096,
            .automatic = automatic_connections,
        },
    [READAHEAD] =
        {
            .help = {"READAHEAD", "all", "all, file (only within targets already read) or off"},
            .type = CHOICE,
            .choices = "off, file, all",
        },
    [THREADS] =
        {
            .help = {"THREADS", "the process's share of cores", "Decoding threads"},
            .type = COUNT,
            .least = 1,
            .most = 1024,
            .automatic = ncref_share_cores,
        },
    [RETRY_SECONDS] =
        {
            .help = {"RETRY_SECONDS", "60", "How long a request may keep failing"},
            .type = COUNT,
            .most = 1000000,
        },
    [REMAP] =
        {
            .help = {"REMAP", "", "OLD=NEW prefixes for targets that moved"},
            .type = TEXT,
        },
    [EARTHDATA_HOSTS] =
        {
            .help = {"EARTHDATA_HOSTS", "", "Hosts besides NASA's own that get EARTHDATA_TOKEN"},
            .type = TEXT,
        },
    [INSTANCE_BUCKETS] =
        {
            .help = {"INSTANCE_BUCKETS", "", "Buckets that sets may read as this cloud instance"},
            .type = TEXT,
        },
    [RECORD_DIM] =
        {
            .help = {"RECORD_DIM", "", "The unlimited dimension where a set names none, or none"},
            .type = TEXT,
        },
    [STRICT] =
        {
            .help = {"STRICT", "auto", "Whether an absent chunk is an error: auto, on or off"},
            .type = SWITCH,
        },
    [CHECK_VIRTUAL] =
        {
            .help = {"CHECK_VIRTUAL", "on", "Whether Icechunk's ETags and times are checked"},
            .type = CHOICE,
            .choices = "off, on",
        },
    [WRITE_CODEC] =
        {
            .help = {"WRITE_CODEC", "", "As copy --codec, for the stores that programs create"},
            .type = TEXT,
        },
    [WRITE_SHARDS] =
        {
            .help = {"WRITE_SHARDS", "", "As copy --shards, for the stores that programs create"},
            .type = TEXT,
        },
    [LOG] =
        {
            .help = {"LOG", "error", "off, error, info or debug"},
            .type = CHOICE,
            .choices = "off, error, info, debug",
        },
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards what follows */
static char *overrides[SETTING_COUNT];
/* The last good values. Until there are any, only failures are logged. */
static uint64_t numbers[SETTING_COUNT] = {[LOG] = NCREF_LOG_ERROR};
static char *texts[SETTING_COUNT];

static void lock_settings(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_settings(void)
{
    pthread_mutex_unlock(&lock);
}

/* After base/, so that a fork takes this lock before the one of the kept settings. */
NCREF_AT_LOAD(NCREF_LAYER_BASE + 1) static void prepare_for_fork(void)
{
    pthread_atfork(lock_settings, unlock_settings, unlock_settings);
}

static bool parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "kmgt";
    char *unit;
    double size = ncref_strtod(text, &unit);
    if (unit == text || unit > text + strspn(text, "0123456789."))
        return false;
    unit += strspn(unit, " ");
    const char *power = *unit ? strchr(units, *unit | 0x20) : NULL;
    if (power) {
        size *= (double)((uint64_t)1 << 10 * (power - units + 1));
        unit++;
    }
    if (size >= 0x1p62)
        return false;
    *bytes = (uint64_t)size;
    return !*unit || strcasecmp(unit, "b") == 0 || (power && strcasecmp(unit, "ib") == 0);
}

static bool parse_choice(const char *choices, const char *text, uint64_t *position)
{
    for (*position = 0; *choices; ++*position) {
        size_t size = strcspn(choices, ",");
        if (strlen(text) == size && strncasecmp(choices, text, size) == 0)
            return true;
        choices += size + strspn(choices + size, ", ");
    }
    return false;
}

static int parse(const struct definition *definition, const char *text, uint64_t *value,
                 struct ncref_error *err)
{
    *value = 0;
    switch (definition->type) {
    case SIZE:
        if (!parse_size(text, value))
            return NCREF_FAIL(err, NC_EINVAL, "\"%s\" is not a size such as 512M or 2G", text);
        break;
    case COUNT:
        *value = strtoull(text, NULL, 10);
        if (text[strspn(text, "0123456789")] || *value < definition->least ||
            *value > definition->most)
            return NCREF_FAIL(err, NC_EINVAL, "\"%s\" is not a whole number from %zu to %zu", text,
                              (size_t)definition->least, (size_t)definition->most);
        break;
    case CHOICE:
        if (!parse_choice(definition->choices, text, value))
            return NCREF_FAIL(err, NC_EINVAL, "\"%s\" is not one of %s", text, definition->choices);
        break;
    case SWITCH:
        if (parse_choice("off, on, 0, 1, no, yes, false, true", text, value))
            *value %= 2;
        else if (strcasecmp(text, "auto") == 0)
            *value = NCREF_STRICT_AUTO;
        else
            return NCREF_FAIL(err, NC_EINVAL, "\"%s\" is not one of auto, on, off", text);
        break;
    case TEXT:
        break;
    }
    return NC_NOERR;
}

/* A copy without surrounding white space, or null. */
static char *trimmed(const char *text)
{
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    size_t size = strlen(text);
    while (size > 0 && strchr(space, text[size - 1]))
        size--;
    return strndup(text, size);
}

/* The text that the user gave, or null. `origin` gets the name that it was given under. */
static const char *find_text_locked(size_t setting, char *origin, size_t origin_size)
{
    const char *name = definitions[setting].help.name;
    snprintf(origin, origin_size, "%s", name);
    if (overrides[setting])
        return overrides[setting];
    snprintf(origin, origin_size, "NCREF_%s", name);
    const char *text = getenv(origin);
    if (text && *text)
        return text;
    snprintf(origin, origin_size, "NCREF.%s", name);
    text = ncref_rc_get(origin, NULL);
    return text && *text ? text : NULL;
}

static int read_locked(size_t setting, struct ncref_error *err)
{
    const struct definition *definition = &definitions[setting];
    char origin[32];
    const char *given = find_text_locked(setting, origin, sizeof origin);
    if (!given && definition->automatic) {
        numbers[setting] = definition->automatic();
        free(texts[setting]);
        texts[setting] = NULL;
        return NC_NOERR;
    }
    char *text = trimmed(given ? given : definition->help.default_text);
    if (!text)
        return NCREF_FAIL_MEMORY(err);
    uint64_t number;
    if (parse(definition, text, &number, err) != NC_NOERR) {
        free(text);
        ncref_error_prefix(err, "%s", origin);
        return NC_EINVAL;
    }
    numbers[setting] = number;
    free(texts[setting]);
    texts[setting] = text;
    return NC_NOERR;
}

static void set_process_limits_locked(void)
{
    ncref_log_set_level((enum ncref_log_level)numbers[LOG]);
    /* Other processes wait for the chunks that this one has claimed, also while it computes. */
    ncref_pool_set_threads(ncref_max(numbers[THREADS], numbers[CACHE_DISK] > 0 ? 2 : 0));
    ncref_memory_set_limits(numbers[CACHE_TOTAL], ncref_share_memory_bytes());
    ncref_io_set_connections(numbers[CONNECTIONS]);
}

static const char *text_locked(enum setting setting)
{
    return texts[setting] ? texts[setting] : "";
}

static struct ncref_settings values_locked(void)
{
    return (struct ncref_settings){
        .cache_default_bytes = numbers[CACHE_DEFAULT],
        .cache_cap_bytes = numbers[CACHE_CAP],
        .cache_disk_bytes = numbers[CACHE_DISK],
        .retry_seconds = numbers[RETRY_SECONDS],
        .readahead = (enum ncref_readahead)numbers[READAHEAD],
        .strict = (enum ncref_strict)numbers[STRICT],
        .skips_conditions = numbers[CHECK_VIRTUAL] == 0,
        .remap = text_locked(REMAP),
        .earthdata_hosts = text_locked(EARTHDATA_HOSTS),
        .instance_buckets = text_locked(INSTANCE_BUCKETS),
        .record_dim = text_locked(RECORD_DIM),
        .write_codec = text_locked(WRITE_CODEC),
        .write_shards = text_locked(WRITE_SHARDS),
    };
}

/* SETTING_COUNT if there is none of that name. */
static size_t find_setting(const char *name)
{
    size_t setting = 0;
    while (setting < SETTING_COUNT && strcasecmp(name, definitions[setting].help.name) != 0)
        setting++;
    return setting;
}

/* Why a line of .ncrc has no effect, or null if it has. */
static const char *rc_line_problem(const char *name, const char *url, const char *value)
{
    bool is_general = find_setting(name) < SETTING_COUNT;
    if (ncref_is_host_setting(name) && (url || !is_general))
        return ncref_host_setting_problem(name, url, value);
    if (!is_general)
        return "there is no such setting; ncref --help lists them";
    return url ? "it cannot be set for one host" : NULL;
}

int ncref_settings_capture(const struct ncref_settings **settings, struct ncref_error *err)
{
    static const struct ncref_settings without_memory = {
        .remap = "", .earthdata_hosts = "", .instance_buckets = "", .record_dim = ""};
    *settings = &without_memory;
    int status = NC_NOERR;
    lock_settings();
    /* From the end, so that LOG is in force when another setting is reported. */
    for (size_t i = SETTING_COUNT; i-- > 0 && status == NC_NOERR;)
        status = read_locked(i, err);
    set_process_limits_locked();
    struct ncref_settings values = values_locked();
    char *cache_dir = ncref_cache_dir_of(text_locked(CACHE_DIR));
    values.cache_dir = cache_dir;
    if (ncref_settings_keep(values, settings, err) != NC_NOERR)
        status = err->code;
    free(cache_dir);
    unlock_settings();
    static atomic_flag has_reported = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_reported))
        ncref_rc_report_ignored(rc_line_problem);
    return status;
}

static int override_locked(size_t setting, const char *value, struct ncref_error *err)
{
    char *text = trimmed(value ? value : "");
    if (!text)
        return NCREF_FAIL_MEMORY(err);
    /* Only for a text does an empty value mean something. */
    if (!*text && (!value || definitions[setting].type != TEXT)) {
        free(text);
        text = NULL;
    }
    char *before = overrides[setting];
    overrides[setting] = text;
    int status = read_locked(setting, err);
    if (status != NC_NOERR)
        overrides[setting] = before;
    free(status == NC_NOERR ? before : text);
    set_process_limits_locked();
    return status;
}

int ncref_settings_override(const char *name, const char *value, struct ncref_error *err)
{
    size_t setting = find_setting(name);
    if (setting == SETTING_COUNT)
        return NCREF_FAIL(err, NC_EINVAL, "there is no setting \"%s\"", name);
    lock_settings();
    int status = override_locked(setting, value, err);
    unlock_settings();
    return status;
}

const struct ncref_setting_help *ncref_setting_help(size_t index)
{
    return index < SETTING_COUNT ? &definitions[index].help : NULL;
}
