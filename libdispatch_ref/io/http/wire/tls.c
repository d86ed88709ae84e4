#include "io/http/wire/tls.h"

#include "base/buf.h"
#include "base/map.h"
#include "io/http/wire/authorities.h"
#include "io/slice.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A host under one choice of authorities. A resumed session skips their check, so it must not be
 * used under another. */
struct peer {
    struct ncref_origin *origin;
    const char *bundle;
    const char *folder;
    const struct ncref_authorities *authorities; /* as of the latest connection */
    SSL_SESSION *session;                        /* or null */
    char label[32];
};

/* Guards the authorities, and what a peer says of them and of its session. Only a loop at work
 * takes it, so it is free at a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct ncref_map peers;    /* under the network lock */
static int peer_slot = -1;        /* where a connection's context holds its peer, */
static int authorities_slot = -1; /* and its authorities */

static void *slot_of(const SSL *ssl, int slot)
{
    return SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), slot);
}

static void replace_session(struct peer *peer, SSL_SESSION *session)
{
    SSL_SESSION_free(peer->session);
    peer->session = session;
}

/* OpenSSL spoils a session when it is resumed or its connection breaks, so only copies are used. */
static int on_new_session(SSL *ssl, SSL_SESSION *session)
{
    struct peer *peer = slot_of(ssl, peer_slot);
    pthread_mutex_lock(&lock);
    if (SSL_get_verify_result(ssl) == X509_V_OK &&
        slot_of(ssl, authorities_slot) == peer->authorities) {
        replace_session(peer, SSL_SESSION_dup(session));
        peer->origin->has_tls_session = true;
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

static void on_progress(const SSL *ssl, int event, int result)
{
    (void)result;
    const struct peer *peer = slot_of(ssl, peer_slot);
    const unsigned char *protocol;
    unsigned size;
    SSL_get0_alpn_selected(ssl, &protocol, &size);
    if (event == SSL_CB_HANDSHAKE_DONE && size == 2 && memcmp(protocol, "h2", size) == 0)
        peer->origin->has_http2 = true;

    /* This is the only moment between libcurl's making the connection and its first message. */
    if (event != SSL_CB_HANDSHAKE_START || SSL_get_session(ssl))
        return;
    pthread_mutex_lock(&lock);
    SSL_SESSION *copy = peer->session ? SSL_SESSION_dup(peer->session) : NULL;
    pthread_mutex_unlock(&lock);
    if (copy)
        (void)SSL_set_session((SSL *)ssl, copy);
    SSL_SESSION_free(copy);
}

static int verify_chain(X509_STORE_CTX *check, void *authorities)
{
    STACK_OF(X509) *sent = X509_STORE_CTX_get0_untrusted(check); /* the server's own included */
    pthread_mutex_lock(&lock);
    for (int i = 0; i < sk_X509_num(sent); i++)
        ncref_authorities_load_for(authorities, sk_X509_value(sent, i));
    pthread_mutex_unlock(&lock);
    return X509_verify_cert(check) > 0;
}

static CURLcode prepare_context(SSL_CTX *context, struct peer *peer)
{
    struct ncref_authorities *authorities = ncref_authorities_for(peer->bundle, peer->folder);
    if (!authorities)
        return CURLE_SSL_CACERT_BADFILE;
    if (authorities != peer->authorities)
        replace_session(peer, NULL);
    peer->authorities = authorities;

    /* A client certificate's chain is completed from the same authorities. */
    const X509 *own = SSL_CTX_get0_certificate(context);
    if (own)
        ncref_authorities_load_for(authorities, own);
    /* These two stores replace the context's general one, whatever libcurl puts into that. */
    X509_STORE *store = ncref_authorities_store(authorities);
    if (!SSL_CTX_set1_verify_cert_store(context, store) ||
        !SSL_CTX_set1_chain_cert_store(context, store) ||
        !SSL_CTX_set_ex_data(context, peer_slot, peer) ||
        !SSL_CTX_set_ex_data(context, authorities_slot, authorities))
        return CURLE_OUT_OF_MEMORY;
    SSL_CTX_set_cert_verify_callback(context, verify_chain, authorities);

    SSL_CTX_clear_options(context, SSL_OP_NO_TICKET); /* many TLS 1.2 servers resume only so */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, on_new_session);
    SSL_CTX_set_info_callback(context, on_progress);
    return CURLE_OK;
}

static CURLcode on_context(CURL *easy, void *context, void *peer)
{
    (void)easy;
    pthread_mutex_lock(&lock);
    CURLcode result = prepare_context(context, peer);
    pthread_mutex_unlock(&lock);
    return result;
}

/* They say "OpenSSL/3.0.17" and "OpenSSL 3.0.17 1 Jul 2025". */
static bool libcurl_uses_our_openssl(void)
{
    const char *named = ncref_curl.version_info(CURLVERSION_FIRST)->ssl_version;
    struct ncref_slice theirs = ncref_slice_of(named ? named : "");
    struct ncref_slice ours = ncref_slice_of(OpenSSL_version(OPENSSL_VERSION));
    if (!ncref_slice_is(ncref_slice_take(&theirs, '/'), "OpenSSL"))
        return false;
    (void)ncref_slice_take(&ours, ' ');
    return ncref_slices_are_same(ncref_slice_take(&ours, ' '), ncref_slice_take(&theirs, ' '));
}

static struct peer *peer_for(struct ncref_origin *origin, const char *bundle, const char *folder)
{
    char *key = ncref_format("%s\n%d%s\n%d%s", origin->name, bundle != NULL, bundle ? bundle : "",
                             folder != NULL, folder ? folder : "");
    struct ncref_map_entry *entry = key ? ncref_map_add(&peers, key, strlen(key)) : NULL;
    free(key);
    if (!entry || entry->value)
        return entry ? entry->value : NULL;
    struct peer *peer = entry->value = malloc(sizeof *peer);
    if (peer) {
        *peer = (struct peer){.origin = origin, .bundle = bundle, .folder = folder};
        (void)snprintf(peer->label, sizeof peer->label, "/dev/null/%td", entry - peers.entries);
    }
    return peer;
}

bool ncref_tls_share(CURL *easy, struct ncref_origin *origin, const char *bundle,
                     const char *folder)
{
    if (authorities_slot < 0 && libcurl_uses_our_openssl()) {
        peer_slot = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, NULL);
        authorities_slot = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, NULL);
    }
    struct peer *peer = authorities_slot >= 0 ? peer_for(origin, bundle, folder) : NULL;
    if (!peer || ncref_curl.easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_context) != CURLE_OK)
        return false;
    ncref_curl.easy_setopt(easy, CURLOPT_SSL_CTX_DATA, peer);
    ncref_curl.easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    ncref_curl.easy_setopt(easy, CURLOPT_CAINFO, NULL);
    /* libcurl reuses a connection only under the same folder. The label names one that cannot
     * exist, and so keeps apart the connections that different authorities have vouched for. */
    ncref_curl.easy_setopt(easy, CURLOPT_CAPATH, peer->label);
    return true;
}
