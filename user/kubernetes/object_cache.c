#include "kubernetes/object_cache.h"

#include "base/log.h"
#include "ipc/message.h"
#include "kubernetes/list_watch.h"
#include "os/process.h"

int object_cache_start(ObjectCache *cache)
{
    pid_t child =
        process_spawn(nullptr, SPAWN_CHANNEL | SPAWN_CLOSE_FDS | SPAWN_DIE_WITH_PARENT, &cache->channel);
    TRY(child);
    if (child == 0)
        list_watch_main(cache->path, cache->channel);
    cache->is_running = true;
    return cache->channel;
}

static void update_object(cJSON *objects, const char *text, bool is_deleted)
{
    AUTO(cJSON_Delete) cJSON *object = cJSON_Parse(text);
    const char *uid = json_text(object, "uid");
    if (!objects || !uid)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(objects, uid);
    if (!is_deleted)
        cJSON_AddItemToObject(objects, uid, TAKE(object));
}

static void apply_message(ObjectCache *cache, int type, const char *text)
{
    if (type == LIST_WATCH_LIST_BEGIN) {
        cJSON_Delete(EXCHANGE(cache->incoming, check_alloc(cJSON_CreateObject())));
    } else if (type == LIST_WATCH_LIST_END) {
        cJSON_Delete(cache->objects);
        cache->objects = TAKE(cache->incoming);
    } else if (type == LIST_WATCH_STATUS) {
        if (*text && !cache->last_error)
            log_error("%s", text);
        string_replace(&cache->last_error, *text ? text : nullptr);
    } else {
        update_object(cache->incoming ? cache->incoming : cache->objects, text, type == LIST_WATCH_DELETED);
    }
}

int object_cache_receive(ObjectCache *cache)
{
    AUTO(message_clear) ReceivedMessage message = MESSAGE_NONE;
    for (int count = 0;; count++) {
        int r = message_receive(cache->channel, MSG_DONTWAIT, &message);
        if (r < 0)
            return r == -EAGAIN ? count : r;
        buffer_add_text(&cache->text, message.body.text);
        if (message.body.type == LIST_WATCH_FRAGMENT)
            continue;
        apply_message(cache, message.body.type, buffer_bytes(&cache->text).data);
        buffer_clear(&cache->text);
    }
}

void object_cache_stop(ObjectCache *cache)
{
    if (EXCHANGE(cache->is_running, false))
        close(cache->channel);
    buffer_clear(&cache->text);
}
