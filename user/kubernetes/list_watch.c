#include "kubernetes/list_watch.h"

#include "base/encoding.h"
#include "base/json.h"
#include "ipc/message.h"
#include "kubernetes/client.h"
#include "os/privileges.h"

#define PAGE_SIZE_OPTION "&limit=50"
static constexpr unsigned MAX_RETRY_DELAY_MS =
    5000; /* short, since new pods have the default policy meanwhile */

typedef struct {
    KubernetesClient *client;
    const char *path;
    int channel;
    char *version;   /* the resourceVersion at which a watch resumes; nullptr when a list is needed */
    char *next_page; /* "" after the last page; nullptr after a malformed one */
    bool has_error, has_progressed;
} ListWatch;

static void send_message(const ListWatch *state, int type, const char *text)
{
    for (;; text += MESSAGE_MAX_TEXT_BYTES) {
        bool is_last = strlen(text) <= MESSAGE_MAX_TEXT_BYTES;
        if (message_send(state->channel,
                         (Message){.type = is_last ? type : LIST_WATCH_FRAGMENT, .text = text}, -1) < 0)
            _exit(EXIT_SUCCESS);
        if (is_last)
            return;
    }
}

static void add_containers(cJSON *summary, const cJSON *pod)
{
    static const char *const KINDS[][2] = {{"spec.initContainers", "status.initContainerStatuses"},
                                           {"spec.containers", "status.containerStatuses"},
                                           {"spec.ephemeralContainers", "status.ephemeralContainerStatuses"}};
    cJSON *names = check_alloc(cJSON_AddArrayToObject(summary, "containers"));
    cJSON *ids = check_alloc(cJSON_AddObjectToObject(summary, "ids"));
    cJSON *variables = check_alloc(cJSON_AddArrayToObject(summary, "variables"));
    ARRAY_EACH(kind, KINDS) {
        const cJSON *container, *variable;
        cJSON_ArrayForEach(container, json_get(pod, (*kind)[0])) {
            json_add_text(names, nullptr, json_text(container, "name"));
            cJSON_ArrayForEach(variable, json_get(container, "env"))
                json_add_text(variables, nullptr, json_text(variable, "name"));
        }
        cJSON_ArrayForEach(container, json_get(pod, (*kind)[1])) {
            const char *id = json_text(container, "containerID");
            if (id && strrchr(id, '/'))
                json_add_text(ids, strrchr(id, '/') + 1, json_text(container, "name"));
        }
    }
}

/* Only a summary is sent, since a pod's spec can contain secrets. */
static void send_object(const ListWatch *state, int type, const cJSON *object)
{
    const cJSON *metadata = json_get(object, "metadata"), *labels = json_get(metadata, "labels");
    /* A static pod's cgroup is named for the kubelet's own copy of it. */
    const char *static_uid = cJSON_GetStringValue(
        cJSON_GetObjectItemCaseSensitive(json_get(metadata, "annotations"), "kubernetes.io/config.mirror"));
    AUTO(cJSON_Delete) cJSON *summary = check_alloc(cJSON_CreateObject());
    json_add_text(summary, "uid", json_text(metadata, "uid"));
    json_add_text(summary, "static", static_uid && strlen(static_uid) == 32 ? static_uid : nullptr);
    json_add_text(summary, "name", json_text(metadata, "name"));
    json_add_text(summary, "namespace", json_text(metadata, "namespace"));
    json_add_text(summary, "runtime", json_text(object, "spec.runtimeClassName"));
    check_alloc(
        cJSON_AddBoolToObject(summary, "deleting", json_get(metadata, "deletionTimestamp") != nullptr));
    if (labels)
        cJSON_AddItemToObject(summary, "labels", check_alloc(cJSON_Duplicate(labels, true)));
    add_containers(summary, object);
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(summary));
    send_message(state, type, text);
}

static bool on_page(void *context, Bytes line)
{
    ListWatch *state = context;
    AUTO(cJSON_Delete) cJSON *page = cJSON_ParseWithLength(line.data, line.len);
    const char *version = json_text(page, "metadata.resourceVersion"),
               *next = json_text(page, "metadata.continue");
    const cJSON *item;
    if (!version)
        return false;
    cJSON_ArrayForEach(item, json_get(page, "items"))
        send_object(state, LIST_WATCH_OBJECT, item);
    string_replace(&state->next_page, next ? next : "");
    string_replace(&state->version, next && *next ? nullptr : version);
    return true;
}

static void record_progress(ListWatch *state)
{
    state->has_progressed = true;
    if (EXCHANGE(state->has_error, false))
        send_message(state, LIST_WATCH_STATUS, "");
}

static bool on_change(void *context, Bytes line)
{
    ListWatch *state = context;
    AUTO(cJSON_Delete) cJSON *change = cJSON_ParseWithLength(line.data, line.len);
    const char *type = json_text(change, "type"),
               *version = json_text(change, "object.metadata.resourceVersion");
    /* An ERROR nearly always says that the version has expired. Listing again is right for the others too. */
    string_replace(&state->version, !type || streq(type, "ERROR") ? nullptr : version);
    if (!type || !state->version)
        return false;
    record_progress(state);
    if (!streq(type, "BOOKMARK"))
        send_object(state, streq(type, "DELETED") ? LIST_WATCH_DELETED : LIST_WATCH_OBJECT,
                    json_get(change, "object"));
    return true;
}

static int request_objects(ListWatch *state, const char *options, const char *value, LineHandler on_line,
                           Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer path = {};
    buffer_format(&path, "%s%s", state->path, options);
    encode(ENCODING_PERCENT, bytes_from_string(value), &path);
    int status = kubernetes_client_get(state->client, path.data, on_line, state, diagnostics);
    TRY(status);
    if (status != 200)
        return diagnostics_set_error(diagnostics, -EIO, "the Kubernetes API answers %d to %s", status,
                                     state->path);
    return 0;
}

static int list_objects(ListWatch *state, Diagnostics *diagnostics)
{
    send_message(state, LIST_WATCH_LIST_BEGIN, "");
    string_replace(&state->next_page, "");
    while (!state->version) {
        AUTO(free) char *page = TAKE(state->next_page);
        if (!page)
            return diagnostics_set_error(diagnostics, -EBADMSG, "the Kubernetes API sent no list for %s",
                                         state->path);
        TRY(request_objects(state, *page ? PAGE_SIZE_OPTION "&continue=" : PAGE_SIZE_OPTION, page, on_page,
                            diagnostics));
    }
    send_message(state, LIST_WATCH_LIST_END, "");
    record_progress(state);
    return 0;
}

static int watch_objects(ListWatch *state, Diagnostics *diagnostics)
{
    AUTO(free)
    char *options = xasprintf("&watch=true&allowWatchBookmarks=true&timeoutSeconds=%u&resourceVersion=",
                              240 + arc4random_uniform(60));
    return request_objects(state, options, state->version, on_change, diagnostics);
}

void list_watch_main(const char *path, int channel)
{
    ListWatch state = {.path = path, .channel = channel};
    if (identity_drop_capabilities() < 0)
        _exit(EXIT_FAILURE);
    for (unsigned delay_ms = 0;; usleep(1000 * (delay_ms / 2 + arc4random_uniform(delay_ms / 2 + 1)))) {
        AUTO(diagnostics_clear) Diagnostics diagnostics = {};
        state.has_progressed = false;
        int r = state.client ? 0 : kubernetes_client_new(&diagnostics, &state.client);
        if (r >= 0)
            r = state.version ? watch_objects(&state, &diagnostics) : list_objects(&state, &diagnostics);
        if (r < 0) {
            /* List again: the version may have expired, and an idle watch would not show a recovery. */
            state.has_error = true;
            string_replace(&state.version, nullptr);
            send_message(&state, LIST_WATCH_STATUS, diagnostics.error);
        }
        delay_ms = state.has_progressed ? 0 : (unsigned)size_min(2 * delay_ms + 200, MAX_RETRY_DELAY_MS);
    }
}
