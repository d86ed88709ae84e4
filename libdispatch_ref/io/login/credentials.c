#include "io/login/credentials.h"

#include "io/user.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;

void ncref_login_block_fork(void)
{
    pthread_mutex_lock(&fork_lock);
}

void ncref_login_allow_fork(void)
{
    pthread_mutex_unlock(&fork_lock);
}

static bool replace(char **field, const char *text)
{
    bool has_text = text && *text;
    free(*field);
    *field = has_text ? strdup(text) : NULL;
    return *field || !has_text;
}

int ncref_credentials_set_keys(struct ncref_credentials *credentials, const char *key_id,
                               const char *secret, const char *token, struct ncref_error *err)
{
    if (!key_id || !*key_id || !secret || !*secret)
        return NCREF_FAIL(err, NCREF_EDENIED, "the answer has no AccessKeyId and SecretAccessKey");
    if (!replace(&credentials->secret, secret) || !replace(&credentials->key_id, key_id) ||
        !replace(&credentials->token, token))
        return NCREF_FAIL_MEMORY(err);
    return NC_NOERR;
}

int ncref_credentials_set_token(struct ncref_credentials *credentials, const char *token,
                                struct ncref_error *err)
{
    if (!token || !*token)
        return NCREF_FAIL(err, NCREF_EDENIED, "the answer has no token");
    return replace(&credentials->token, token) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Such as 2030-01-01T12:00:00.5+01:00. Earthdata writes a space for the T. */
static bool parse_time(const char *text, time_t *when)
{
    struct tm parts = {0};
    struct tm zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && (*rest == 'T' || *rest == ' ') ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (!rest)
        return false;
    rest += strspn(rest, ".0123456789");
    if (*rest && !strptime(rest, "%z", &zone))
        return false;
    ncref_login_block_fork(); /* timegm takes the lock of the time zone */
    *when = timegm(&parts) - zone.tm_gmtoff;
    ncref_login_allow_fork();
    return true;
}

int ncref_credentials_set_expiry(struct ncref_credentials *credentials, const char *time_text,
                                 struct ncref_error *err)
{
    credentials->expires = 0;
    if (time_text && !parse_time(time_text, &credentials->expires))
        return NCREF_FAIL(err, NCREF_EDENIED, "its Expiration is not an ISO 8601 time");
    return NC_NOERR;
}

static const char *text_in(const struct ncref_item *document, const char *name)
{
    return ncref_json_text(ncref_json_member_in_any_case(document, name));
}

int ncref_credentials_set_from_json(struct ncref_credentials *credentials,
                                    const struct ncref_item *document, struct ncref_error *err)
{
    const char *token = text_in(document, "SessionToken");
    NCREF_TRY(ncref_credentials_set_expiry(credentials, text_in(document, "Expiration"), err));
    return ncref_credentials_set_keys(credentials, text_in(document, "AccessKeyId"),
                                      text_in(document, "SecretAccessKey"),
                                      token ? token : text_in(document, "Token"), err);
}

void ncref_credentials_reset(struct ncref_credentials *credentials)
{
    free(credentials->key_id);
    free(credentials->secret);
    free(credentials->token);
    *credentials = (struct ncref_credentials){0};
}

struct ncref_item *ncref_parse_secret_json(const struct ncref_buf *text)
{
    struct ncref_error dropped;
    struct ncref_item *document = NULL;
    bool is_json =
        text->size > 0 && ncref_json_parse(text->data, text->size, &document, &dropped) == NC_NOERR;
    return is_json ? document : NULL;
}

int ncref_read_token_file(const char *path, struct ncref_buf *token, struct ncref_error *err)
{
    struct ncref_slice text = {0};
    if (ncref_read_user_file(path, NULL, token))
        text = ncref_slice_trimmed((struct ncref_slice){token->data, token->size});
    if (text.size == 0) {
        ncref_buf_reset(token);
        /* Without the path, since people put the token itself there by mistake. */
        return NCREF_FAIL(err, NCREF_EDENIED, "its token file is empty or cannot be read");
    }
    memmove(token->data, text.start, text.size);
    ncref_buf_truncate(token, text.size);
    return NC_NOERR;
}
