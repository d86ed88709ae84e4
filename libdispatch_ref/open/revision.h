/* Names that end in #branch=, #tag= or #snapshot=, which choose a version of a repository.
 *
 * In a list of sources, a location keeps that ending, escaped. ncref_open_location takes it off. */
#ifndef NCREF_OPEN_REVISION_H
#define NCREF_OPEN_REVISION_H

#include "base/error.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* The kind of revision that an item of a fragment names, such as "tag", or null. */
static inline const char *ncref_revision_kind(const char *item)
{
    static const char *const kinds[] = {"branch", "tag", "snapshot"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strncasecmp(item, kinds[i], strlen(kinds[i])) == 0 && item[strlen(kinds[i])] == '=')
            return kinds[i];
    return NULL;
}

/* The '#' of a fragment that names a revision, or null. A file of that very name wins. The loader
 * calls this too, so it needs only libc. */
static inline const char *ncref_revision_fragment(const char *name)
{
    const char *fragment = NULL;
    struct stat file;
    for (const char *at = strchr(name, '#'); at; at = strpbrk(at + 1, "#&")) {
        fragment = *at == '#' ? at : fragment;
        if (ncref_revision_kind(at + 1))
            return lstat(name, &file) == 0 ? NULL : fragment;
    }
    return NULL;
}

/* A name in two parts. Starts zeroed, and is reset also after a failure. */
struct ncref_split_name {
    char *rest;       /* a URL keeps the other items of its fragment */
    const char *kind; /* of the revision, or null if it names none */
    char *revision;   /* without escapes */
};

int ncref_name_split(const char *name, struct ncref_split_name *split, struct ncref_error *err);
void ncref_split_name_reset(struct ncref_split_name *split);

/* The location that `locate` gives for a name without its revision, with the revision put back. */
typedef int ncref_locator(const char *base, const char *name, char **location,
                          struct ncref_error *err);
int ncref_locate_with_revision(const char *name, ncref_locator *locate, const char *base,
                               char **location, struct ncref_error *err);
/* ncref_location_from_user for a source, whose revision it keeps. */
int ncref_source_from_user(const char *name, char **location, struct ncref_error *err);

#endif
