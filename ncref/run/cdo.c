#include "run/cdo.h"

#include "base/checked.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool folder_is_store(int folder)
{
    static const char *const marks[] = {".zmetadata", ".zgroup", ".zarray", "zarr.json"};
    for (size_t i = 0; i < NCREF_COUNT_OF(marks); i++)
        if (faccessat(folder, marks[i], F_OK, 0) == 0)
            return true;
    return false;
}

/* JSON, DMR++, gzip or zstd. CDO reads none of them, so a wrong guess takes nothing from it. */
static bool file_may_be_set(int file)
{
    char start[512] = "";
    if (read(file, start, sizeof start - 1) < 0)
        return false;
    if (memcmp(start, "\x1f\x8b", 2) == 0 || memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0)
        return true;
    const char *text = memcmp(start, "\xef\xbb\xbf", 3) == 0 ? start + 3 : start;
    text += strspn(text, " \t\r\n");
    if (text[0] == '<' || strstr(text, "\n<?xml"))
        return true;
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

static void add_name(struct ncref_buf *words, const char *name)
{
    char *path = may_be_set(name) ? realpath(name, NULL) : NULL;
    ncref_buf_puts(words, path ? "file://" : name);
    for (const unsigned char *c = (unsigned char *)path; c && *c; c++)
        ncref_buf_printf(words, isalnum(*c) || strchr("/-._~", *c) ? "%c" : "%%%02X", *c);
    ncref_buf_append(words, "", 1);
    free(path);
}

void ncref_cdo_add_argument(struct ncref_buf *words, const char *argument)
{
    /* CDO expands quoted wildcards itself, which would be too late. */
    glob_t matches = {0};
    bool has_sets = false;
    if (strpbrk(argument, "*?[") && access(argument, F_OK) != 0 &&
        glob(argument, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && !has_sets; i++)
            has_sets = may_be_set(matches.gl_pathv[i]);
    if (!has_sets)
        add_name(words, argument);
    for (size_t i = 0; has_sets && i < matches.gl_pathc; i++)
        add_name(words, matches.gl_pathv[i]);
    globfree(&matches);
}
