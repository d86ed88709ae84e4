#include "run/cdo.h"

#include "base/buf.h"
#include "base/checked.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes `word` over. Null stands for one that could not be allocated. */
static bool add_word(struct ncref_words *words, char *word)
{
    if (!word || !NCREF_RESERVE(words->items, words->capacity, words->count + 2)) {
        free(word);
        return false;
    }
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
    return true;
}

static bool folder_is_store(int folder)
{
    static const char *const marks[] = {".zmetadata", ".zgroup", ".zarray", "zarr.json"};
    for (size_t i = 0; i < NCREF_COUNT_OF(marks); i++)
        if (faccessat(folder, marks[i], F_OK, 0) == 0)
            return true;
    return false;
}

/* JSON, gzip or zstd. CDO itself reads none of them, so a wrong guess takes nothing from it. */
static bool file_may_be_set(int file)
{
    char start[512] = "";
    if (read(file, start, sizeof start - 1) < 0)
        return false;
    if (memcmp(start, "\x1f\x8b", 2) == 0 || memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0)
        return true;
    const char *text = memcmp(start, "\xef\xbb\xbf", 3) == 0 ? start + 3 : start;
    text += strspn(text, " \t\r\n");
    return text[0] == '{' && text[1 + strspn(text + 1, " \t\r\n")] == '"';
}

static bool may_be_set(const char *path)
{
    /* Opening a pipe to look into it would take its bytes from CDO. */
    struct stat about;
    if (stat(path, &about) != 0 || !(S_ISREG(about.st_mode) || S_ISDIR(about.st_mode)))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool answer = S_ISDIR(about.st_mode) ? folder_is_store(file) : file_may_be_set(file);
    close(file);
    return answer;
}

static char *file_url(const char *path)
{
    char *absolute = realpath(path, NULL);
    if (!absolute)
        return NULL;
    struct ncref_buf url = {0};
    ncref_buf_puts(&url, "file://");
    for (const unsigned char *c = (unsigned char *)absolute; *c; c++)
        ncref_buf_printf(&url, isalnum(*c) || strchr("/-._~", *c) ? "%c" : "%%%02X", *c);
    free(absolute);
    if (url.failed)
        ncref_buf_reset(&url);
    return url.data;
}

static bool add_name(struct ncref_words *words, const char *name)
{
    return add_word(words, may_be_set(name) ? file_url(name) : strdup(name));
}

/* CDO expands quoted wildcards itself, which would be too late. */
static bool add_argument(struct ncref_words *words, const char *argument)
{
    glob_t matches = {0};
    bool has_sets = false;
    if (strpbrk(argument, "*?[") && access(argument, F_OK) != 0 &&
        glob(argument, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && !has_sets; i++)
            has_sets = may_be_set(matches.gl_pathv[i]);

    bool added = has_sets || add_name(words, argument);
    for (size_t i = 0; has_sets && added && i < matches.gl_pathc; i++)
        added = add_name(words, matches.gl_pathv[i]);
    globfree(&matches);
    return added;
}

int ncref_cdo_words(char *const *given, struct ncref_words *words, struct ncref_error *err)
{
    bool added = add_word(words, strdup(given[0]));
    for (size_t i = 1; added && given[i]; i++)
        added = add_argument(words, given[i]);
    return added ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

void ncref_words_reset(struct ncref_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct ncref_words){0};
}
