#include "events/event.h"

#define BUILT_IN "built in"

void event_time(struct timespec time, char ret[EVENT_TIME_SIZE])
{
    static thread_local struct {
        time_t second;
        char text[EVENT_TIME_SIZE];
        size_t length;
    } cache;
    if (EXCHANGE(cache.second, time.tv_sec) != time.tv_sec || !cache.length)
        cache.length =
            strftime(cache.text, sizeof(cache.text), "%FT%T.000Z", gmtime_r(&time.tv_sec, &(struct tm){}));
    memcpy(ret, cache.text, EVENT_TIME_SIZE);
    size_t at = cache.length - 1;
    for (long rest = time.tv_nsec / 1000000; rest > 0 && cache.length > 0; rest /= 10)
        ret[--at] = (char)('0' + rest % 10);
}

/* Formats by hand, since a cJSON tree for each event would limit the rate of logging. */
static void add_text(Buffer *into, const char *key, const char *text)
{
    if (!text)
        return;
    Bytes value = bytes_from_string(text);
    buffer_add_text(into, key);
    if (text_printable_length(value) == value.len && !strchr(text, '"') && !strchr(text, '\\')) {
        char *output = buffer_reserve(into, value.len + 2);
        output[0] = output[value.len + 1] = '"';
        memcpy(output + 1, value.data, value.len);
        buffer_commit(into, value.len + 2);
        return;
    }
    AUTO(free) char *printable = text_printable(text);
    AUTO(cJSON_Delete) cJSON *string = check_alloc(cJSON_CreateStringReference(printable));
    AUTO(free) char *quoted = check_alloc(cJSON_PrintUnformatted(string));
    buffer_add_text(into, quoted);
}

static void add_number(Buffer *into, const char *key, uint32_t number)
{
    char digits[10], *end = digits + sizeof(digits), *at = end;
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    buffer_add_text(into, key);
    buffer_add(into, (Bytes){at, (size_t)(end - at)});
}

void event_write(const Event *event, Buffer *into)
{
    char now[EVENT_TIME_SIZE];
    struct timespec time;
    if (!event->time) {
        clock_gettime(CLOCK_REALTIME, &time);
        event_time(time, now);
    }
    add_text(into, "{\"time\":", event->time ? event->time : now);
    add_text(into, ",\"session\":", event->session);
    add_text(into, ",\"action\":", event->action);
    add_text(into, ",\"kind\":", event->kind);
    add_text(into, ",\"target\":", event->target);
    add_text(into, ",\"rule\":", event->rule);
    add_text(into, ",\"source\":", event->source ? event->source : BUILT_IN);
    if (event->pid) {
        add_number(into, ",\"pid\":", event->pid);
        add_number(into, ",\"uid\":", event->uid);
    }
    add_text(into, ",\"exe\":", event->exe);
    add_text(into, ",\"pod\":", event->pod);
    add_text(into, ",\"namespace\":", event->namespace);
    add_text(into, ",\"container\":", event->container);
    buffer_add_text(into, "}\n");
}

static uint32_t get_uint32(const cJSON *object, const char *key)
{
    double number = cJSON_GetNumberValue(json_get(object, key));
    return number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

bool event_read(const cJSON *object, Event *ret)
{
    *ret = (Event){
        .action = json_text(object, "action"),
        .kind = json_text(object, "kind"),
        .target = json_text(object, "target"),
        .rule = json_text(object, "rule"),
        .source = json_text(object, "source"),
        .session = json_text(object, "session"),
        .time = json_text(object, "time"),
        .pid = get_uint32(object, "pid"),
        .uid = get_uint32(object, "uid"),
        .exe = json_text(object, "exe"),
        .pod = json_text(object, "pod"),
        .namespace = json_text(object, "namespace"),
        .container = json_text(object, "container"),
    };
    if (ret->source && streq(ret->source, BUILT_IN))
        ret->source = NULL;
    return ret->action && ret->kind && ret->target && ret->rule && ret->session && ret->time;
}

char *event_describe(const Event *event)
{
    static const char *const VERBS[][2] = {
        {"read", "reading "}, {"write", "writing "}, {"exec", "running "}, {"net", ""}, {"process", ""},
    };
    Buffer text = {};
    bool audit = streq(event->action, "audit");
    ARRAY_EACH(verb, VERBS)
        if (streq(event->kind, (*verb)[0]))
            buffer_format(&text, "%s %s", audit ? "would block" : "blocked", (*verb)[1]);
    if (streq(event->kind, "settings"))
        buffer_add_text(&text, "kept the last good policy for ");
    if (streq(event->kind, "env") && audit && !event->pod)
        buffer_add_text(&text, "would withhold ");
    buffer_format(&text, "%s: %s", event->target, event->rule);
    if (event->source)
        buffer_format(&text, " (%s)", event->source);
    return buffer_take(&text);
}
