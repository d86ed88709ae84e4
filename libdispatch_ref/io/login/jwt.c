/* JSON Web Tokens, signed with RS256. */
#include "base/base64.h"
#include "io/login/credentials.h"

#include <openssl/crypto.h>
#include <openssl/pem.h>

#define MOST_SIGNATURE_BYTES 1024

/* Base64 in its spelling for URLs, without padding. */
static void append_encoded(const void *bytes, size_t size, struct ncref_buf *token)
{
    size_t start = token->size;
    ncref_base64_encode(bytes, size, token);
    for (size_t i = start; !token->failed && i < token->size; i++) {
        if (token->data[i] == '+')
            token->data[i] = '-';
        else if (token->data[i] == '/')
            token->data[i] = '_';
        else if (token->data[i] == '=')
            ncref_buf_truncate(token, i);
    }
}

static void append_json(const struct ncref_item *tree, struct ncref_buf *token)
{
    struct ncref_buf text = {0};
    if (tree)
        ncref_json_print(tree, &text);
    token->failed |= !tree || text.failed;
    append_encoded(text.data, text.size, token);
    ncref_buf_reset(&text);
}

static bool append_signature(const char *pem, struct ncref_buf *token)
{
    unsigned char signature[MOST_SIGNATURE_BYTES];
    size_t size = sizeof signature;
    char no_password[] = ""; /* without one, OpenSSL would prompt */
    BIO *source = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, NULL, no_password) : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed =
        key && context && EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
        EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(context, signature, &size, (unsigned char *)token->data, token->size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(source);
    OPENSSL_thread_stop(); /* or it would take its locks again when the thread ends */
    ncref_buf_puts(token, ".");
    if (is_signed)
        append_encoded(signature, size, token);
    return is_signed;
}

int ncref_jwt_sign(const char *key, const char *key_id, const struct ncref_item *claims,
                   struct ncref_credentials *credentials, struct ncref_error *err)
{
    struct ncref_item *header = ncref_json_pair("alg", ncref_json_new_string("RS256"));
    header = ncref_json_with(header, "typ", ncref_json_new_string("JWT"));
    header = ncref_json_with(header, "kid", ncref_json_new_string(key_id));
    struct ncref_buf token = {0};
    append_json(header, &token);
    ncref_json_free(header);
    ncref_buf_puts(&token, ".");
    append_json(claims, &token);
    ncref_login_block_fork();
    bool is_signed = !token.failed && append_signature(key, &token);
    ncref_login_allow_fork();
    int status = token.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR)
        status = is_signed
                     ? ncref_credentials_set_token(credentials, token.data, err)
                     : NCREF_FAIL(err, NCREF_EDENIED, "its private_key is not an RSA key in PEM");
    ncref_buf_reset(&token);
    return status;
}
