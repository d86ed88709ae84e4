/* The parameters of a URL that may be secrets. io/location.h strips those that surely are. */
#ifndef NCREF_IO_SECRETS_H
#define NCREF_IO_SECRETS_H

#include "base/error.h"
#include "io/url.h"

/* Fails if a location that is to be stored has a parameter such as "?key=". That may be a secret,
 * but cannot be stripped, since it may also name the object. `allowed` lists the names that the
 * user has chosen to store, or is null. */
int ncref_location_check_query(const char *location, const char *allowed, struct ncref_error *err);

/* Whether a parameter of the URL may say which object is meant, and not only who may read it. */
bool ncref_parameter_names_object(const struct ncref_url *url, struct ncref_slice parameter);

#endif
