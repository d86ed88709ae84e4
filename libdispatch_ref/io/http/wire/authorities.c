#include "io/http/wire/authorities.h"

#include "base/buf.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A certificate of the bundle. */
struct authority {
    X509_NAME *subject;
    unsigned char *der;
    long der_size;
    bool has_trust_settings;
    enum { INDEXED, WANTED, LOADED } state;
};

/* Zero for what does not exist. */
struct version {
    int64_t inode, size, changed_s, changed_ns;
};

struct ncref_authorities {
    const char *bundle;
    const char *folder;
    struct version versions[2]; /* of those two */
    X509_STORE *store;
    struct authority *index;
    size_t count;
    size_t capacity;
    struct ncref_authorities *older;
};

static struct ncref_authorities *newest;

/* Moves `at` into the next DER element, or past it. */
static bool step(const unsigned char **at, const unsigned char *end, bool enters)
{
    long size;
    int tag;
    int class;
    if (ASN1_get_object(at, &size, &tag, &class, end - *at) & ~V_ASN1_CONSTRUCTED)
        return false;
    *at += enters ? 0 : size;
    return *at < end;
}

/* RFC 5280, section 4.1: inside two sequences, the subject follows an optional version, the serial
 * number, the algorithm, the issuer and the validity. */
static X509_NAME *parse_subject(const unsigned char *at, long size)
{
    const unsigned char *end = at + size;
    for (int depth = 0; depth < 2; depth++)
        if (!step(&at, end, true))
            return NULL;
    bool has_version = *at == (V_ASN1_CONTEXT_SPECIFIC | V_ASN1_CONSTRUCTED);
    for (int field = 0; field < 4 + has_version; field++)
        if (!step(&at, end, false))
            return NULL;
    return d2i_X509_NAME(NULL, &at, end - at);
}

/* False at the end of the file, and at anything but a plain certificate. */
static bool index_next(struct ncref_authorities *authorities, BIO *file)
{
    char *label = NULL;
    char *header = NULL;
    struct authority next = {0};
    if (!NCREF_RESERVE(authorities->index, authorities->capacity, authorities->count + 1) ||
        !PEM_read_bio(file, &label, &header, &next.der, &next.der_size))
        return false;
    next.has_trust_settings = strcmp(label, PEM_STRING_X509_TRUSTED) == 0;
    if (!header[0] && (next.has_trust_settings || strcmp(label, PEM_STRING_X509) == 0))
        next.subject = parse_subject(next.der, next.der_size);
    OPENSSL_free(label);
    OPENSSL_free(header);
    if (next.subject)
        authorities->index[authorities->count++] = next;
    else
        OPENSSL_free(next.der);
    return next.subject != NULL;
}

static void drop_index(struct ncref_authorities *authorities)
{
    for (size_t i = 0; i < authorities->count; i++) {
        X509_NAME_free(authorities->index[i].subject);
        OPENSSL_free(authorities->index[i].der);
    }
    authorities->count = 0;
}

/* A bundle with anything unusual in it is OpenSSL's to judge, as a whole. */
static bool read_bundle(struct ncref_authorities *authorities)
{
    BIO *file = BIO_new_file(authorities->bundle, "re");
    if (!file)
        return false;
    while (index_next(authorities, file))
        continue;
    BIO_free(file);
    if (authorities->count > 0 && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE)
        return true;
    drop_index(authorities);
    return X509_STORE_load_locations(authorities->store, authorities->bundle, NULL);
}

static bool fill(struct ncref_authorities *authorities)
{
    X509_STORE *store = authorities->store = X509_STORE_new();
    /* As libcurl does, so that trusting an intermediate authority is enough. */
    return store &&
           X509_STORE_set_flags(store, X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN) &&
           (!authorities->bundle || read_bundle(authorities)) &&
           (!authorities->folder || X509_STORE_load_locations(store, NULL, authorities->folder));
}

static struct version version_of(const char *path)
{
    struct stat file;
    if (!path || stat(path, &file) != 0)
        return (struct version){0};
    return (struct version){(int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec,
                            file.st_ctim.tv_nsec};
}

static bool is_same_name(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

struct ncref_authorities *ncref_authorities_for(const char *bundle, const char *folder)
{
    struct version versions[2] = {version_of(bundle), version_of(folder)};
    for (struct ncref_authorities *known = newest; known; known = known->older)
        if (is_same_name(known->bundle, bundle) && is_same_name(known->folder, folder) &&
            memcmp(known->versions, versions, sizeof versions) == 0)
            return known;

    struct ncref_authorities *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (struct ncref_authorities){.bundle = bundle,
                                       .folder = folder,
                                       .versions = {versions[0], versions[1]},
                                       .older = newest};
    ERR_clear_error();
    bool is_filled = fill(made);
    ERR_clear_error();
    if (is_filled)
        return newest = made;
    drop_index(made);
    free(made->index);
    X509_STORE_free(made->store);
    free(made);
    return NULL;
}

X509_STORE *ncref_authorities_store(const struct ncref_authorities *authorities)
{
    return authorities->store;
}

static void want(struct ncref_authorities *authorities, const X509_NAME *name)
{
    for (size_t i = 0; i < authorities->count; i++) {
        struct authority *authority = &authorities->index[i];
        if (authority->state == INDEXED && X509_NAME_cmp(authority->subject, name) == 0)
            authority->state = WANTED;
    }
}

static struct authority *first_wanted(const struct ncref_authorities *authorities)
{
    for (size_t i = 0; i < authorities->count; i++)
        if (authorities->index[i].state == WANTED)
            return &authorities->index[i];
    return NULL;
}

void ncref_authorities_load_for(struct ncref_authorities *authorities, const X509 *certificate)
{
    want(authorities, X509_get_subject_name(certificate));
    want(authorities, X509_get_issuer_name(certificate));
    ERR_set_mark();
    for (struct authority *authority; (authority = first_wanted(authorities));) {
        const unsigned char *der = authority->der;
        X509 *parsed = (authority->has_trust_settings ? d2i_X509_AUX
                                                      : d2i_X509)(NULL, &der, authority->der_size);
        authority->state = LOADED;
        if (parsed && X509_STORE_add_cert(authorities->store, parsed))
            want(authorities, X509_get_issuer_name(parsed));
        X509_free(parsed);
    }
    ERR_pop_to_mark();
}
