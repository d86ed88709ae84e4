/* The .netrc file. */
#include "base/rcfile.h"
#include "io/http/web/web.h"
#include "io/user.h"

#include <string.h>

#define BLANKS " \t\r\n"

/* For each entry, two strings: its machine, which is "" for the default, and "login:password". */
static struct ncref_buf entries;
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
    if (machine && password)
        ncref_buf_printf(&entries, "%s%c%s:%s%c", machine, '\0', login ? login : "", password,
                         '\0');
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
    ncref_buf_reset(&entries);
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
    for (struct ncref_slice rest = {entries.data, entries.size}; rest.size > 0;) {
        struct ncref_slice name = ncref_slice_take(&rest, '\0');
        struct ncref_slice login = ncref_slice_take(&rest, '\0');
        if (ncref_slices_are_same(machine, name))
            return login.start;
    }
    return NULL;
}

void ncref_netrc_expire(void)
{
    loaded_generation = 0;
}
