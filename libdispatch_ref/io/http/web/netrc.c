#include "io/http/web/netrc.h"

#include "base/rcfile.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

struct entry {
    char *machine; /* "" for the default */
    char *login;   /* "login:password", in the same allocation */
};

static struct entry *entries;
static size_t entry_count;
static size_t entry_capacity;
static unsigned loaded_generation;

/* Cuts the next word out of the text, in place. */
static char *next_word(char **cursor)
{
    char *read = *cursor + strspn(*cursor, BLANKS);
    if (*read == '\0')
        return NULL;
    char *word = read;
    char *write = read;
    bool is_quoted = *read == '"';
    for (read += is_quoted; *read && (is_quoted ? *read != '"' : !strchr(BLANKS, *read)); read++) {
        if (is_quoted && *read == '\\' && read[1])
            read++;
        *write++ = *read;
    }
    *cursor = read + (*read != '\0');
    *write = '\0';
    return word;
}

static char *next_keyword(char **cursor)
{
    for (*cursor += strspn(*cursor, BLANKS); **cursor == '#'; *cursor += strspn(*cursor, BLANKS))
        *cursor += strcspn(*cursor, "\n");
    return next_word(cursor);
}

/* A macro runs to the next empty line. */
static char *skip_macro(char *cursor)
{
    do {
        cursor += strcspn(cursor, "\n");
        cursor += *cursor != '\0';
        cursor += strspn(cursor, "\r");
    } while (*cursor && *cursor != '\n');
    return cursor;
}

static void keep(const char *machine, const char *login, const char *password)
{
    if (!machine || !password || !NCREF_RESERVE(entries, entry_capacity, entry_count + 1))
        return;
    char *text = ncref_format("%s%c%s:%s", machine, '\0', login ? login : "", password);
    if (text)
        entries[entry_count++] = (struct entry){text, text + strlen(machine) + 1};
}

static void parse(char *cursor)
{
    const char *machine = NULL;
    const char *login = NULL;
    const char *password = NULL;
    for (const char *word; (word = next_keyword(&cursor));) {
        bool is_default = strcmp(word, "default") == 0;
        if (is_default || strcmp(word, "machine") == 0) {
            keep(machine, login, password);
            machine = is_default ? "" : next_word(&cursor);
            login = NULL;
            password = NULL;
        } else if (strcmp(word, "login") == 0) {
            login = next_word(&cursor);
        } else if (strcmp(word, "password") == 0) {
            password = next_word(&cursor);
        } else if (strcmp(word, "account") == 0) {
            (void)next_word(&cursor);
        } else if (strcmp(word, "macdef") == 0) {
            cursor = skip_macro(cursor);
        }
    }
    keep(machine, login, password);
}

static void load(void)
{
    while (entry_count > 0)
        free(entries[--entry_count].machine);
    /* netCDF-C takes HTTP.NETRC without a path to mean the usual file. */
    const char *path = ncref_rc_get("HTTP.NETRC", NULL);
    if (!path || !*path || strcmp(path, "1") == 0)
        path = ncref_env("NETRC");
    struct ncref_buf text = {0};
    if (ncref_read_user_file(path, ".netrc", &text))
        parse(text.data);
    ncref_buf_reset(&text);
}

const char *ncref_netrc_find(struct ncref_slice machine)
{
    unsigned generation = ncref_env_generation();
    if (loaded_generation != generation) {
        loaded_generation = generation;
        load();
    }
    for (size_t i = 0; i < entry_count; i++)
        if (ncref_slice_is(machine, entries[i].machine))
            return entries[i].login;
    return NULL;
}

void ncref_netrc_expire(void)
{
    loaded_generation = 0;
}
