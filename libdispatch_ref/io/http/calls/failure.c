/* Which failures are worth a retry, and what to tell the user about each. */
#include "base/checked.h"
#include "base/json_tree.h"
#include "io/http/calls/call.h"
#include "io/location.h"

#include <stdarg.h>
#include <stdio.h>

#define TRY_PROXY "check the proxy in https_proxy, http_proxy or HTTP.PROXY.SERVER"
#define TRY_CERTIFICATE "check HTTP.SSL.CERTIFICATE, HTTP.SSL.KEY and HTTP.SSL.KEYPASSWORD"

static const struct {
    CURLcode result;
    const char *text;
} permanent_results[] = {
    {CURLE_PEER_FAILED_VERIFICATION,
     "the server's certificate is not trusted, has expired or is for another name; if your site "
     "has its own authority, name its file in SSL_CERT_FILE, unless HTTP.SSL.CAINFO, "
     "AWS_CA_BUNDLE, CURL_CA_BUNDLE or REQUESTS_CA_BUNDLE is set and so counts in its place"},
    {CURLE_SSL_CACERT_BADFILE, "the file of trusted certificates cannot be read; check "
                               "HTTP.SSL.CAINFO, CURL_CA_BUNDLE and SSL_CERT_FILE, and for S3 "
                               "AWS_CA_BUNDLE and the profile's ca_bundle"},
    {CURLE_COULDNT_RESOLVE_PROXY, "the proxy's name is unknown; " TRY_PROXY},
    {CURLE_URL_MALFORMAT, "the URL is malformed"},
    {CURLE_UNSUPPORTED_PROTOCOL, "the server or proxy does not speak HTTP/1.1"},
    {CURLE_NOT_BUILT_IN, "this libcurl lacks a feature that the URL or the proxy needs"},
};

/* S3 and STS send some of these with status 400 or 409, or even 200. */
#define TRANSIENT_CODES                                                                            \
    "RequestTimeout,InternalError,SlowDown,ServiceUnavailable,IncompleteBody,BadDigest,"           \
    "OperationAborted,ConditionalRequestConflict,XAmzContentChecksumMismatch,Throttling,"          \
    "IDPCommunicationError"

void ncref_call_explain(struct ncref_call *call, const char *format, ...)
{
    size_t size = strlen(call->err->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(call->err->text + size, sizeof call->err->text - size, format, arguments);
    va_end(arguments);
}

struct ncref_request_subject ncref_call_subject(const struct ncref_call *call)
{
    if (call->request)
        return ncref_request_subject(call->request);
    struct ncref_request_subject subject;
    (void)snprintf(subject.text, sizeof subject.text, "%s (%.40s)",
                   ncref_location_shown(call->location).text, call->action);
    return subject;
}

static bool is_transient_status(long status)
{
    return status == 408 || status == 425 || status == 429 ||
           (status >= 500 && status != 501 && status != 505 && status != 507 && status != 511);
}

static enum ncref_verdict judge_connection(struct ncref_call *call, CURLcode result, long number)
{
    char text[128];
    if (result == CURLE_COULDNT_RESOLVE_HOST)
        return NCREF_CALL_FAIL(
            call, call->host->pace.was_reached ? NCREF_TRANSIENT : NCREF_PERMANENT, NCREF_EFETCH,
            "unknown host; check the name, and set https_proxy if this machine "
            "has no direct network");
    if (result == CURLE_SSL_CONNECT_ERROR)
        return NCREF_CALL_FAIL(call, NCREF_THROTTLED, NCREF_EFETCH, "the TLS handshake failed");
    return NCREF_CALL_FAIL(call, NCREF_THROTTLED, NCREF_EFETCH, "cannot connect%s%s",
                           number ? ": " : "",
                           number ? strerror_r((int)number, text, sizeof text) : "");
}

/* In TLS 1.3 a server objects to a certificate only after the handshake, which libcurl reports as
 * any failure to receive. Newer versions call a key that they cannot read a bad argument. */
static enum ncref_verdict judge_client_certificate(struct ncref_call *call, CURLcode result,
                                                   const char *detail)
{
    if (result == CURLE_SSL_CERTPROBLEM ||
        (result == CURLE_BAD_FUNCTION_ARGUMENT && strstr(detail, "private key")))
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EFETCH,
                               "the client certificate cannot be used; " TRY_CERTIFICATE);
    const char *alert = strstr(detail, " alert ");
    if (result == CURLE_SSL_CLIENTCERT ||
        (alert && (strstr(alert, "certificate") || strstr(alert, "unknown ca"))))
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EDENIED,
                               "the server wants a client certificate that is valid and that it "
                               "trusts; " TRY_CERTIFICATE);
    if (alert && strstr(alert, "handshake failure") && !call->host->pace.was_reached)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EFETCH,
                               "the server refused the TLS handshake; if it wants a client "
                               "certificate, " TRY_CERTIFICATE);
    return NCREF_CONTINUE;
}

enum ncref_verdict ncref_judge_transport(struct ncref_call *call,
                                         const struct ncref_attempt *attempt)
{
    CURLcode result = attempt->result;
    if (attempt->was_barred && !attempt->is_connected)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EBARRED,
                               "ncref does not contact a cloud's metadata service");
    if (result == CURLE_OUT_OF_MEMORY && !attempt->is_connected)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NC_ENOMEM, "out of memory");
    for (size_t i = 0; i < NCREF_COUNT_OF(permanent_results); i++)
        if (result == permanent_results[i].result)
            return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EFETCH, "%s",
                                   permanent_results[i].text);
    enum ncref_verdict verdict = judge_client_certificate(call, result, attempt->error_detail);
    if (verdict != NCREF_CONTINUE)
        return verdict;
    long tunnel_status = attempt->tunnel_status;
    if (tunnel_status == 407)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EDENIED,
                               "HTTP 407, the proxy wants a login; " TRY_PROXY);
    if (tunnel_status >= 300)
        return NCREF_CALL_FAIL(
            call, is_transient_status(tunnel_status) ? NCREF_TRANSIENT : NCREF_PERMANENT,
            NCREF_EFETCH, "the proxy answered HTTP %ld; " TRY_PROXY, tunnel_status);
    if (result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_CONNECT ||
        result == CURLE_SSL_CONNECT_ERROR)
        return judge_connection(call, result, attempt->os_error);
    if (result == CURLE_OK || result == CURLE_PARTIAL_FILE)
        return NCREF_CALL_FAIL(call, NCREF_TRANSIENT, NCREF_EFETCH, "the reply was cut short");
    return NCREF_CALL_FAIL(call, attempt->has_headers ? NCREF_TRANSIENT : NCREF_THROTTLED,
                           NCREF_EFETCH, "the connection failed: %s",
                           ncref_curl.easy_strerror(result));
}

/* Earthdata names the page on which the user can accept a licence. False if the reply has none. */
static bool explain_licence(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct ncref_item *answer = NULL;
    struct ncref_error ignored;
    if (reply->status != 403 || !reply->body || !call->service->is_earthdata ||
        !call->service->is_earthdata(call) ||
        ncref_json_parse(reply->body, strlen(reply->body), &answer, &ignored) != NC_NOERR)
        return false;
    const char *text = ncref_json_member_text(answer, "resolution_url");
    struct ncref_url url = ncref_url_split(text ? text : "");
    struct ncref_buf page = {0};
    if (ncref_url_is_web(&url) && ncref_url_has_valid_host(&url))
        ncref_url_for_wire(&url, &page);
    bool has_page = page.size > 0 && !page.failed;
    if (has_page)
        ncref_call_explain(call, ", access denied; accept the archive's terms at %s", page.data);
    ncref_buf_reset(&page);
    ncref_json_free(answer);
    return has_page;
}

static void explain_permanent(struct ncref_call *call, const struct ncref_reply *reply)
{
    int status = reply->status;
    if (ncref_reply_has_code(reply, "RequestTimeTooSkewed")) {
        ncref_call_explain(call, "; this machine's clock is wrong");
    } else if (ncref_reply_has_code(reply, "InvalidObjectState,BlobArchived")) {
        ncref_call_explain(call, "; the object is archived and must be restored first");
    } else if (ncref_reply_is_denial(reply) || strstr(reply->code, "Token")) {
        call->err->code = NCREF_EDENIED;
        if (!explain_licence(call, reply))
            ncref_call_explain(call, ", access denied; %s", call->service->advice(call));
    } else if (status == 404 || status == 410) {
        bool reads_target = call->request && call->request->span != NCREF_SPAN_START;
        call->err->code = NCREF_EMISSING;
        if (ncref_reply_has_code(reply, "NoSuchBucket,ContainerNotFound"))
            ncref_call_explain(call, ", there is no such bucket; check its name and the endpoint");
        else
            ncref_call_explain(call, ", not found%s", reads_target ? "; " NCREF_TRY_REMAP : "");
    } else if (status == 407) {
        call->err->code = NCREF_EDENIED;
        ncref_call_explain(call, ", the proxy wants a login; " TRY_PROXY);
    } else if (status / 100 == 3) {
        ncref_call_explain(call, ", a redirect that cannot be followed");
    }
}

enum ncref_verdict ncref_judge_refusal(struct ncref_call *call, const struct ncref_reply *reply)
{
    ncref_error_set(call->err, NCREF_EFETCH, "HTTP %d%s%s", reply->status,
                    reply->code[0] ? " " : "", reply->code);
    if (!ncref_call_is_at_first_host(call))
        ncref_call_explain(call, " from %s", call->host->origin.name);
    if (ncref_reply_is_throttling(reply))
        return NCREF_THROTTLED;
    if (is_transient_status(reply->status) || ncref_reply_has_code(reply, TRANSIENT_CODES))
        return NCREF_TRANSIENT;
    explain_permanent(call, reply);
    return NCREF_PERMANENT;
}
