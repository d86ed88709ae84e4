#include "base/rcfile.h"

#include "base/buf.h"
#include "base/checked.h"
#include "base/log.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define SPACE " \t"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes along when a line is copied from a web page */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct entry {
    char *line;      /* which the next three point into */
    const char *url; /* or null */
    const char *key;
    const char *value;   /* null if the line has a problem */
    const char *problem; /* or null */
    char *place;         /* the file and line, if the entry is meant for ncref alone */
};

/* In the order read. A later entry wins. */
static struct entry *entries;
static size_t entry_count;
static size_t entry_capacity;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static char *trim(char *text)
{
    text += strspn(text, SPACE);
    for (size_t size = strlen(text); size > 0 && strchr(SPACE, text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

/* A value without its quotes and the comment after it, or null if the quotes do not enclose it. */
static char *bare_value(char *text)
{
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};
    char *value = trim(text);
    for (size_t i = 0; i < NCREF_COUNT_OF(quotes); i++) {
        if (!starts_with(value, quotes[i][0]))
            continue;
        value += strlen(quotes[i][0]);
        char *close = strstr(value, quotes[i][1]);
        if (!close)
            return NULL;
        const char *rest = trim(close + strlen(quotes[i][1]));
        *close = '\0';
        return *rest == '\0' || *rest == '#' ? value : NULL;
    }
    for (char *mark = strchr(text, '#'); mark; mark = strchr(mark + 1, '#')) {
        if (mark > text && strchr(SPACE, mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    return trim(value);
}

/* `word` is where "NCREF" stands in the entry's key. Only that word is kept for messages, since
 * what follows may be a secret. */
static void parse_own_entry(char *word, char *value, struct entry *entry)
{
    for (char *space = value; space && (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    size_t size = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");
    bool is_well_formed =
        value && word == entry->key && !word[size] && word[strlen("NCREF")] == '.';
    word[size] = '\0';
    entry->key = word;
    entry->value = is_well_formed ? bare_value(value) : NULL;
    if (!entry->value)
        entry->problem = is_well_formed ? "its quotes do not enclose the whole value"
                                        : "a setting is written here as NCREF.NAME=value";
}

/* Takes a "[URL]" from the start of a line. Returns the rest. */
static char *take_url(char *line, struct entry *entry)
{
    /* The last bracket before the key, since an IPv6 address has its own. */
    char *close = *line == '[' ? strchr(line, ']') : NULL;
    if (close && memchr(line + 1, '[', (size_t)(close - line)))
        close = strchr(close + 1, ']');
    if (!close)
        return line;
    *close = '\0';
    entry->url = trim(line + 1);
    return close + 1;
}

/* Splits "[URL]KEY=value" in place. Values that netCDF-C reads too are taken as it takes them, with
 * any quotes and '#'. Returns whether the line is meant for ncref alone. */
static bool parse_line(struct entry *entry)
{
    char *value = trim(take_url(trim(entry->line), entry));
    if (*value == '#')
        return false;
    char *key = trim(strsep(&value, "="));
    entry->key = key;
    char *word = strcasestr(key, "NCREF");
    if (word)
        parse_own_entry(word, value, entry);
    else if (value)
        entry->value = trim(value);
    return word != NULL;
}

/* Takes over what the entry points to. */
static void keep(struct entry entry)
{
    if ((entry.value || entry.place) && NCREF_RESERVE(entries, entry_capacity, entry_count + 1)) {
        entries[entry_count++] = entry;
    } else {
        free(entry.line);
        free(entry.place);
    }
}

static void parse_text(const char *path, const char *text)
{
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff")) {
        keep((struct entry){.key = "the file",
                            .problem = "it is UTF-16 text; save it as UTF-8",
                            .place = strdup(path)});
        return;
    }
    for (size_t number = 1; *text; number++) {
        if (starts_with(text, BYTE_ORDER_MARK))
            text += strlen(BYTE_ORDER_MARK);
        size_t size = strcspn(text, "\r\n");
        struct entry entry = {.line = strndup(text, size)};
        if (entry.line && parse_line(&entry))
            entry.place = ncref_format("%s, line %zu", path, number);
        keep(entry);
        text += size;
        text += *text == '\r';
        text += *text == '\n';
    }
}

static void read_file(const char *path)
{
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return;
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) > 0)
        parse_text(path, text);
    free(text);
    fclose(file);
}

static void read_folder(const char *folder)
{
    static const char *const names[] = {".ncrc", ".daprc", ".dodsrc"};
    for (size_t i = 0; folder && i < NCREF_COUNT_OF(names); i++) {
        char *path = ncref_format("%s/%s", folder, names[i]);
        read_file(path);
        free(path);
    }
}

static bool is_working_folder(const char *path)
{
    struct stat there;
    struct stat here;
    return path && stat(path, &there) == 0 && stat(".", &here) == 0 &&
           there.st_dev == here.st_dev && there.st_ino == here.st_ino;
}

static void read_files(void)
{
    if (getenv("NCRCENV_IGNORE"))
        return;
    const char *only = getenv("NCRCENV_RC");
    if (only && *only) {
        read_file(only);
        return;
    }
    const char *home = getenv("NCRCENV_HOME");
    home = home && *home ? home : getenv("HOME");
    read_folder(home);
    if (!is_working_folder(home))
        read_folder(".");
}

static void read_files_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_files);
}

/* Where a URL's host starts. */
static const char *host_of(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    return at ? at + 1 : host;
}

static bool applies_to(const char *entry_url, const char *url)
{
    /* Otherwise a set could have a password sent in the clear. */
    if (strncasecmp(entry_url, "https:", 6) == 0 && strncasecmp(url, "http:", 5) == 0)
        return false;
    const char *wanted = host_of(entry_url);
    const char *actual = host_of(url);
    size_t size = strcspn(wanted, "/?#");
    if (strcspn(actual, "/?#") != size || strncasecmp(wanted, actual, size) != 0)
        return false;
    wanted += size;
    actual += size;
    size = strcspn(wanted, "?#");
    return size <= 1 || (strcspn(actual, "?#") == size && strncmp(wanted, actual, size) == 0);
}

const char *ncref_rc_get(const char *key, const char *url)
{
    read_files_once();
    const char *general = NULL;
    for (size_t i = entry_count; i-- > 0;) {
        const struct entry *entry = &entries[i];
        if (!entry->value || strcasecmp(entry->key, key) != 0)
            continue;
        if (entry->url && url && applies_to(entry->url, url))
            return entry->value;
        if (!entry->url && !general)
            general = entry->value;
    }
    return general;
}

bool ncref_rc_is_origin(const char *url)
{
    const char *host = host_of(url);
    return (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
           strlen(host + strcspn(host, "/?#")) <= 1;
}

const char *ncref_rc_get_for_origin(const char *key, const char *url)
{
    read_files_once();
    for (size_t i = entry_count; i-- > 0;) {
        const struct entry *entry = &entries[i];
        if (entry->value && entry->url && strcasecmp(entry->key, key) == 0 &&
            ncref_rc_is_origin(entry->url) && strncasecmp(entry->url, url, strlen("https")) == 0 &&
            applies_to(entry->url, url))
            return entry->value;
    }
    return NULL;
}

void ncref_rc_report_ignored(ncref_rc_checker *check)
{
    read_files_once();
    for (size_t i = 0; i < entry_count; i++) {
        const struct entry *entry = &entries[i];
        if (!entry->place)
            continue;
        const char *problem = entry->problem
                                  ? entry->problem
                                  : check(entry->key + strlen("NCREF."), entry->url, entry->value);
        if (problem)
            ncref_log(NCREF_LOG_ERROR, "%s: %s is ignored: %s", entry->place, entry->key, problem);
    }
}
