#include "model/names.h"

#include "base/checked.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* netCDF-C writes a name of NC_MAX_NAME bytes, but reads it back damaged. */
#define LONGEST (NC_MAX_NAME - 1)

static bool may_lead(unsigned char c)
{
    return c == '_' || c >= 0x80 || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
           (c >= 'A' && c <= 'Z');
}

static bool may_follow(unsigned char c)
{
    return c >= ' ' && c != '/' && c != 0x7F;
}

struct ncref_name ncref_name_legal(const char *wanted)
{
    struct ncref_name name;
    size_t used = 0;
    unsigned char first = (unsigned char)wanted[0];
    if (first == '\0' || (may_follow(first) && !may_lead(first)))
        name.text[used++] = '_';
    for (size_t left = strlen(wanted); left > 0;) {
        size_t size = may_follow((unsigned char)*wanted) ? ncref_utf8_size(wanted, left) : 0;
        const char *character = size > 0 ? wanted : "_";
        size += size == 0;
        if (used + size > LONGEST)
            break;
        memcpy(name.text + used, character, size);
        used += size;
        wanted += size;
        left -= size;
    }
    if (used > 0 && name.text[used - 1] == ' ')
        name.text[used - 1] = '_';
    name.text[used] = '\0';
    return name;
}

struct ncref_name ncref_name_shown(const char *stored, bool is_from_netcdf)
{
    size_t size = strlen(stored);
    if (!is_from_netcdf || size == 0 || size > NC_MAX_NAME)
        return ncref_name_legal(stored);
    struct ncref_name name;
    memcpy(name.text, stored, size + 1);
    return name;
}

struct ncref_name ncref_name_numbered(const char *name, uint64_t number)
{
    char suffix[24];
    size_t room = LONGEST - (size_t)snprintf(suffix, sizeof suffix, "_%" PRIu64, number);
    size_t kept = strnlen(name, room);
    while (kept > 0 && (name[kept] & 0xC0) == 0x80)
        kept--;
    struct ncref_name numbered;
    memcpy(numbered.text, name, kept);
    memcpy(numbered.text + kept, suffix, strlen(suffix) + 1);
    return numbered;
}

struct ncref_name ncref_name_unused(const struct ncref_name *name, const struct ncref_map *taken)
{
    struct ncref_name unused = *name;
    /* After a few tries the count of names starts the search, so that it stays short. */
    for (uint64_t n = 2; ncref_map_find(taken, unused.text, strlen(unused.text)); n++)
        unused = ncref_name_numbered(name->text, n < 10 ? n : n + taken->count);
    return unused;
}

int ncref_name_claim(struct ncref_name *name, struct ncref_map *taken, struct ncref_error *err)
{
    *name = ncref_name_unused(name, taken);
    return ncref_map_add(taken, name->text, strlen(name->text)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static bool is_word(const char *word, size_t size, const char *text)
{
    return strlen(text) == size && memcmp(word, text, size) == 0;
}

bool ncref_names_list(const char *list, const char *path, const char *name)
{
    size_t folder = strlen(++path);
    while (list && *(list += strspn(list, ", "))) {
        size_t size = strcspn(list, ",");
        size_t start = *list == '/';
        bool is_inside = folder == 0 || (size > start + folder && list[start + folder] == '/' &&
                                         memcmp(list + start, path, folder) == 0);
        start += folder + (folder > 0);
        if (is_word(list, size, name) || (is_inside && is_word(list + start, size - start, name)))
            return true;
        list += size;
    }
    return false;
}

bool ncref_dim_name_is_made_up(const char *name)
{
    return strncmp(name, "phony_dim_", 10) == 0 || strncmp(name, "_zdim_", 6) == 0 ||
           strncmp(name, NCREF_ANONYMOUS_DIM, strlen(NCREF_ANONYMOUS_DIM)) == 0;
}

bool ncref_attr_name_is_reserved(const char *name)
{
    static const char *const names[] = {
        "CLASS",
        "DIMENSION_LIST",
        "NAME",
        "REFERENCE_LIST",
        "_Codecs",
        "_Format",
        "_IsNetcdf4",
        "_NCProperties",
        "_Netcdf4Coordinates",
        "_Netcdf4Dimid",
        "_SuperblockVersion",
        "_nc3_strict",
    };
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}
