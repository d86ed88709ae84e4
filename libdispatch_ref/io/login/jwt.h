/* JSON Web Tokens, signed with RS256. */
#ifndef NCREF_IO_LOGIN_JWT_H
#define NCREF_IO_LOGIN_JWT_H

#include "base/json_tree.h"

/* Appends the token. `key` is an RSA key in PEM. For a provider's thread. */
int ncref_jwt_sign(const char *key, const char *key_id, const struct ncref_item *claims,
                   struct ncref_buf *token, struct ncref_error *err);

#endif
