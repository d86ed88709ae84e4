/* What the user has told ncref outside its settings: the environment, and the URLs that they typed.
 *
 * getenv is not safe beside a host program that calls setenv, so the variables are copied on the
 * host's thread at each open. Every function may be called from any thread, and strings live as
 * long as the process. */
#ifndef NCREF_IO_USER_H
#define NCREF_IO_USER_H

#include "io/url.h"

void ncref_env_refresh(void);
/* Changes whenever a refresh finds other values, and is never 0. */
unsigned ncref_env_generation(void);
/* A variable of the services, proxies or certificates, trimmed. Null if it is unset or empty. */
const char *ncref_env(const char *name);
/* The first of the two that is set. */
const char *ncref_env_either(const char *name, const char *other_name);
/* Whether it says "true", "yes", "on" or "1". */
bool ncref_env_is_on(const char *name);
/* Appends the file at `path`, or else at `home_path` in the home folder. False if there is none. */
bool ncref_read_user_file(const char *path, const char *home_path, struct ncref_buf *out);

/* A lasting copy, which is the same pointer for the same text. Null without memory. */
const char *ncref_text_keep(const char *text);

/* Records a typed URL's origin, with the fragment that may hold options for it. */
bool ncref_typed_add(const struct ncref_url *url, const char *fragment);
/* That fragment, which may be empty, or null if the user typed no URL with this origin. */
const char *ncref_typed_fragment(const struct ncref_url *url);

#endif
