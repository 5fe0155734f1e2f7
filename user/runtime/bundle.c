#include "runtime/bundle.h"

#include "base/map.h"
#include "base/path.h"
#include "os/file.h"

int bundle_parse(const char *name, Bytes text, Diagnostics *diagnostics, JsonDocument *ret)
{
    AUTO(json_clear) JsonDocument document = {};
    TRY(json_parse(name, text, diagnostics, &document));
    if (!cJSON_IsObject(document.root))
        return diagnostics_set_error(diagnostics, -EINVAL, "%s is not a JSON object", name);
    json_keep_numbers(&document, text);
    *ret = EXCHANGE(document, (JsonDocument){});
    return 0;
}

int bundle_read(const char *path, Diagnostics *diagnostics, JsonDocument *ret)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    TRY_OR(diagnostics, file_read(path, BUNDLE_MAX_BYTES, &text), "cannot read %s", path);
    return bundle_parse(path, buffer_bytes(&text), diagnostics, ret);
}

int bundle_get_strings(const cJSON *process, const char *key, Diagnostics *diagnostics, StringRefList *into)
{
    AUTO(map_clear) Map positions = {};
    const cJSON *list = json_get(process, key), *item;
    if (!cJSON_IsObject(process) || (list && !cJSON_IsArray(list)))
        return diagnostics_set_error(diagnostics, -EINVAL, "the container's process has no list of %s", key);
    cJSON_ArrayForEach(item, list) {
        if (!cJSON_IsString(item))
            return diagnostics_set_error(diagnostics, -EINVAL,
                                         "the %s of the container's process must be strings", key);
        Bytes name = {item->valuestring, strcspn(item->valuestring, "=")};
        size_t *position = streq(key, "env") ? map_get_or_insert(&positions, 0, name) : &(size_t){};
        if (!*position) {
            VEC_PUSH(into, nullptr);
            *position = into->len;
        }
        into->items[*position - 1] = item->valuestring;
    }
    VEC_PUSH(into, nullptr);
    return 0;
}

void bundle_put(cJSON *process, const char *key, const Strings *list)
{
    cJSON *array = check_alloc(cJSON_CreateArray());
    VEC_EACH(item, list)
        cJSON_AddItemToArray(array, check_alloc(cJSON_CreateString(*item)));
    json_set(process, key, array);
}

static void make_absolute(const cJSON *object, const char *key, const char *directory)
{
    const char *path = json_text(object, key);
    AUTO(free) char *absolute = path && *path != '/' ? xasprintf("%s/%s", directory, path) : nullptr;
    if (absolute)
        json_set((cJSON *)object, key, cJSON_CreateString(absolute));
}

static bool is_bind_mount(const cJSON *mount)
{
    const cJSON *option;
    bool binds = json_text(mount, "type") && streq(json_text(mount, "type"), "bind");
    cJSON_ArrayForEach(option, json_get(mount, "options"))
        binds |= cJSON_IsString(option) &&
                 (streq(option->valuestring, "bind") || streq(option->valuestring, "rbind"));
    return binds;
}

int bundle_relocate(cJSON *config, const char *directory, Diagnostics *diagnostics)
{
    const cJSON *mounts = json_get(config, "mounts"), *mount;
    if (!json_text(config, "root.path") || (mounts && !cJSON_IsArray(mounts)))
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "the bundle needs root.path, and mounts must be a list");
    make_absolute(json_get(config, "root"), "path", directory);
    cJSON_ArrayForEach(mount, mounts)
        if (is_bind_mount(mount))
            make_absolute(mount, "source", directory);
    return 0;
}

void bundle_add_mount(cJSON *config, const char *source, const char *destination)
{
    static const char *const OPTIONS[] = {"bind", "ro", "nosuid", "nodev", "noexec"};
    cJSON *mount = check_alloc(cJSON_CreateObject());
    json_set(mount, "destination", cJSON_CreateString(destination));
    json_set(mount, "type", cJSON_CreateString("bind"));
    json_set(mount, "source", cJSON_CreateString(source));
    json_set(mount, "options", cJSON_CreateStringArray(OPTIONS, COUNT(OPTIONS)));
    if (!json_get(config, "mounts"))
        json_set(config, "mounts", cJSON_CreateArray());
    cJSON_AddItemToArray((cJSON *)json_get(config, "mounts"), mount);
}

/* `cgroup` is "/PARENT/ID" (cgroupfs driver), or "A-B.slice:PREFIX:ID" for /A.slice/A-B.slice (systemd). */
static char *get_parent_cgroup(const char *cgroup)
{
    const char *end = strstr(cgroup, ".slice:");
    if (!end || *cgroup == '/')
        return path_join(cgroup, "..");
    Buffer path = {};
    for (const char *at = cgroup; at <= end; at++)
        if (*at == '-' || at == end)
            buffer_format(&path, "/%.*s.slice", (int)(at - cgroup), cgroup);
    return buffer_take(&path);
}

int bundle_find_pod(const cJSON *config, Diagnostics *diagnostics, BundlePod *ret)
{
    static const struct {
        const char *type, *name;
    } ENGINES[] = {{.type = "io.kubernetes.cri.container-type", .name = "io.kubernetes.cri.container-name"},
                   {.type = "io.kubernetes.cri-o.ContainerType", .name = "io.kubernetes.container.name"}};
    const cJSON *annotations = json_get(config, "annotations");
    const char *cgroup = json_text(config, "linux.cgroupsPath");
    *ret = (BundlePod){};
    ARRAY_EACH(engine, ENGINES) {
        const char *type = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(annotations, engine->type));
        const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(annotations, engine->name));
        if (!type)
            continue;
        if (!cgroup || strlen(cgroup) > KIB)
            return diagnostics_set_error(diagnostics, -EINVAL, "the bundle does not name its pod's cgroup");
        *ret = (BundlePod){.is_sandbox = streq(type, "sandbox"),
                           .container = name ? name : "",
                           .cgroup = get_parent_cgroup(cgroup)};
        break;
    }
    return 0;
}
