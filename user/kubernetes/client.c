#include "kubernetes/client.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "os/file.h"

#define ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
static constexpr size_t MAX_LINE_BYTES = 64 * MIB;
static constexpr long REQUEST_TIMEOUT_SECONDS = 330; /* a watch has_newline after at most 300 */

struct KubernetesClient {
    typeof(&curl_easy_init) init;
    typeof(&curl_easy_perform) perform;
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    CURL *curl;
    char *server;

    LineHandler on_line;
    void *context;
    Buffer partial;
    bool stopped;
};

int kubernetes_client_new(Diagnostics *diagnostics, KubernetesClient **ret)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !port)
        return diagnostics_set_error(diagnostics, -ENOENT,
                                     "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set");
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        return diagnostics_set_error(diagnostics, -ENOENT, "cannot load libcurl: %s", dlerror());
    KubernetesClient *client = *ret = NEW(KubernetesClient);
    *(void **)&client->init = check_alloc(dlsym(library, "curl_easy_init"));
    *(void **)&client->perform = check_alloc(dlsym(library, "curl_easy_perform"));
    *(void **)&client->set = check_alloc(dlsym(library, "curl_easy_setopt"));
    *(void **)&client->get = check_alloc(dlsym(library, "curl_easy_getinfo"));
    client->curl = check_alloc(client->init());
    client->server =
        strchr(host, ':') ? xasprintf("https://[%s]:%s", host, port) : xasprintf("https://%s:%s", host, port);
    return 0;
}

static long get_status(const KubernetesClient *client)
{
    long status = 0;
    client->get(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_bytes(const char *data, [[maybe_unused]] size_t item_size, size_t count, void *context)
{
    KubernetesClient *client = context;
    for (Bytes rest = {data, count}; rest.len > 0 && get_status(client) == 200 && !client->stopped;) {
        bool has_newline = memchr(rest.data, '\n', rest.len);
        buffer_add(&client->partial, bytes_split_next(&rest, '\n'));
        if (has_newline) {
            client->stopped = !client->on_line(client->context, buffer_bytes(&client->partial));
            buffer_clear(&client->partial);
        }
    }
    return client->stopped || client->partial.len > MAX_LINE_BYTES ? 0 : count;
}

int kubernetes_client_get(KubernetesClient *client, const char *path, LineHandler on_line, void *context,
                          Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer token = {.sensitive = true};
    TRY_OR(diagnostics, file_read(ACCOUNT_DIRECTORY "/token", MIB, &token),
           "cannot read " ACCOUNT_DIRECTORY "/token");
    buffer_truncate(&token, strcspn(buffer_bytes(&token).data, "\r\n"));
    AUTO(free) char *url = xasprintf("%s%s", client->server, path);
    char error[CURL_ERROR_SIZE] = "";
    CURL *curl = client->curl;
    client->set(curl, CURLOPT_URL, url);
    client->set(curl, CURLOPT_PROXY, "");
    client->set(curl, CURLOPT_CAINFO, ACCOUNT_DIRECTORY "/ca.crt");
    client->set(curl, CURLOPT_CAPATH, nullptr);
    client->set(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    client->set(curl, CURLOPT_XOAUTH2_BEARER, token.data);
    client->set(curl, CURLOPT_USERAGENT, "credguard"); /* the server indents its JSON for curl's own */
    client->set(curl, CURLOPT_CONNECTTIMEOUT, 10L);
    client->set(curl, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_SECONDS);
    client->set(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    client->set(curl, CURLOPT_TCP_KEEPIDLE, 10L);
    client->set(curl, CURLOPT_TCP_KEEPINTVL, 2L);
    client->set(curl, CURLOPT_ERRORBUFFER, error);
    client->set(curl, CURLOPT_WRITEFUNCTION, on_bytes);
    client->set(curl, CURLOPT_WRITEDATA, client);
    client->on_line = on_line;
    client->context = context;
    client->stopped = false;

    CURLcode code = client->perform(curl);
    client->set(curl, CURLOPT_ERRORBUFFER, nullptr);
    if (code == CURLE_OK && client->partial.len > 0)
        on_line(context, buffer_bytes(&client->partial));
    buffer_clear(&client->partial);
    if (code != CURLE_OK && !client->stopped)
        return diagnostics_set_error(diagnostics, -EIO, "cannot reach the Kubernetes API: %s", error);
    return (int)get_status(client);
}
