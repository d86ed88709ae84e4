#include "base/rcfile.h"

#include "base/buf.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"

struct entry {
    char *line;      /* which the others point into */
    const char *url; /* or null */
    const char *key;
    const char *value;
};

/* In the order read. A later entry wins. */
static struct entry *entries;
static size_t entry_count;
static size_t entry_capacity;

static char *trim(char *text)
{
    text += strspn(text, SPACE);
    for (size_t size = strlen(text); size > 0 && strchr(SPACE, text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

/* Splits "[URL]KEY=value" in place. False for a comment or any other line. */
static bool parse_line(char *line, struct entry *entry)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    *entry = (struct entry){.line = line};
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    line = trim(line);
    if (*line == '[') {
        /* The last bracket before the key, since an IPv6 address has its own. */
        char *close = strchr(line, ']');
        if (close && memchr(line + 1, '[', (size_t)(close - line)))
            close = strchr(close + 1, ']');
        if (!close)
            return false;
        *close = '\0';
        entry->url = trim(line + 1);
        line = close + 1;
    }
    char *equals = strchr(line, '=');
    if (*line == '#' || !equals)
        return false;
    *equals = '\0';
    entry->key = trim(line);
    entry->value = trim(equals + 1);
    return true;
}

static void read_file(const char *path)
{
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) >= 0;) {
        if (NCREF_RESERVE(entries, entry_capacity, entry_count + 1) &&
            parse_line(line, &entries[entry_count])) {
            entry_count++;
            line = NULL;
            capacity = 0;
        }
    }
    free(line);
    fclose(file);
}

static void read_folder(const char *folder)
{
    static const char *const names[] = {".ncrc", ".daprc", ".dodsrc"};
    for (size_t i = 0; folder && i < sizeof names / sizeof *names; i++) {
        char *path = ncref_format("%s/%s", folder, names[i]);
        read_file(path);
        free(path);
    }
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
    read_folder(home && *home ? home : getenv("HOME"));
    read_folder(".");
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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_files);
    const char *general = NULL;
    for (size_t i = entry_count; i-- > 0;) {
        const struct entry *entry = &entries[i];
        if (strcasecmp(entry->key, key) != 0)
            continue;
        if (entry->url && url && applies_to(entry->url, url))
            return entry->value;
        if (!entry->url && !general)
            general = entry->value;
    }
    return general;
}
