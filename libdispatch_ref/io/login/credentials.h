/* What a login yields, and reading it from a service's answer. No message quotes an answer. */
#ifndef NCREF_IO_LOGIN_CREDENTIALS_H
#define NCREF_IO_LOGIN_CREDENTIALS_H

#include "base/json_tree.h"

#include <time.h>

/* Starts zeroed. Each `char *` is its own, or null. */
struct ncref_credentials {
    char *key_id;
    char *secret;
    char *token;    /* the session of the keys, or without keys a bearer token or a signature */
    time_t expires; /* or 0 */

    /* The rest of an AWS profile, which holds even if its keys could not be had. */
    const char *region; /* these three live as long as the process */
    const char *endpoint;
    const char *ca_bundle;
    bool lacks_address;  /* loading failed before the region and endpoint were known */
    bool is_unsigned;    /* the user wants no keys sent */
    bool needs_aws_tool; /* the keys come from SSO or a console login */
    bool needs_instance; /* the keys come from this instance's role, which was not asked for */
};

static inline bool ncref_credentials_are_set(const struct ncref_credentials *credentials)
{
    return credentials->key_id || credentials->token;
}

/* These two copy their texts. `token` may be null in the first. */
int ncref_credentials_set_keys(struct ncref_credentials *credentials, const char *key_id,
                               const char *secret, const char *token, struct ncref_error *err);
int ncref_credentials_set_token(struct ncref_credentials *credentials, const char *token,
                                struct ncref_error *err);
/* From an ISO 8601 time. Null is for credentials that do not expire. */
int ncref_credentials_set_expiry(struct ncref_credentials *credentials, const char *time_text,
                                 struct ncref_error *err);
/* From AccessKeyId, SecretAccessKey, SessionToken or Token, and Expiration, in any case. */
int ncref_credentials_set_from_json(struct ncref_credentials *credentials,
                                    const struct ncref_item *document, struct ncref_error *err);
/* Makes the token a JSON Web Token, signed with RS256. `key` is an RSA key in PEM. */
int ncref_jwt_sign(const char *key, const char *key_id, const struct ncref_item *claims,
                   struct ncref_credentials *credentials, struct ncref_error *err);
void ncref_credentials_reset(struct ncref_credentials *credentials);

/* Null if it is not JSON. The parser's message is dropped, since it may quote a secret. */
struct ncref_item *ncref_parse_secret_json(const struct ncref_buf *text);
/* Reads a token without the white space around it. After a failure `token` holds nothing. */
int ncref_read_token_file(const char *path, struct ncref_buf *token, struct ncref_error *err);

/* A provider calls these around work that takes a library's locks, which a child would inherit. */
void ncref_login_block_fork(void);
void ncref_login_allow_fork(void);

#endif
