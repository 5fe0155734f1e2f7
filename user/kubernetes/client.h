/* Requests to the Kubernetes API, as the pod's service account. libcurl is loaded at run time, since linking
 * it would add milliseconds to every other command. */
#pragma once

#include "base/bytes.h"
#include "base/diagnostics.h"

typedef struct KubernetesClient KubernetesClient;
/* Returns false to end the response. */
typedef bool (*LineHandler)(void *context, Bytes line);

/* The client is never freed. */
int kubernetes_client_new(Diagnostics *diagnostics, KubernetesClient **ret);
/* Passes each line of a 200 response to `on_line` as it arrives. Returns the HTTP status, or -errno. Reads
 * the token for each request, since it rotates. */
int kubernetes_client_get(KubernetesClient *client, const char *path, LineHandler on_line, void *context,
                          Diagnostics *diagnostics);
