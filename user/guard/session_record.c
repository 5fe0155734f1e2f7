#include "guard/session_record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "loader/policy_map.h"
#include "os/file.h"
#include "policy/reload.h"

typedef struct {
    const char *key; /* a stored format, whatever the field is called */
    size_t offset;
} Field;

#define FIELD(json_key, member) {.key = (json_key), .offset = offsetof(Record, member)}

static const Field STRING_FIELDS[] = {
    FIELD("cgroup", cgroup),
    FIELD("name", name),
    FIELD("rule", rule),
    FIELD("pod", pod),
    FIELD("namespace", namespace),
    FIELD("project", project),
    FIELD("user", user),
    FIELD("working_directory", working_directory),
    FIELD("mount_namespace", mount_namespace),
    FIELD("proxy", proxy),
    FIELD("events_file", events_file),
    FIELD("problem", last_error),
};

static const Field LIST_FIELDS[] = {
    FIELD("containers", containers), FIELD("settings", settings), FIELD("profile_texts", profile_texts),
    FIELD("variables", variables),   FIELD("inputs", inputs),     FIELD("were_read", loaded_files),
    FIELD("snapshots", snapshots),
};

static void *get_field(const Record *record, const Field *field)
{
    return (char *)record + field->offset;
}

/* A kind is stored as five flags, which builds from before SessionKind read and write too. */
static void write_kind(cJSON *root, SessionKind kind)
{
    check_alloc(cJSON_AddBoolToObject(root, "started", SESSION_KINDS[kind].is_run));
    check_alloc(cJSON_AddBoolToObject(root, "lent", kind == SESSION_KIND_USER_RUN));
    check_alloc(cJSON_AddBoolToObject(root, "for_host", SESSION_KINDS[kind].workload == WORKLOAD_HOST));
    check_alloc(cJSON_AddBoolToObject(root, "for_pods", SESSION_KINDS[kind].workload == WORKLOAD_PODS));
    check_alloc(cJSON_AddBoolToObject(root, "holds", kind == SESSION_KIND_POD_DEFAULT));
}

static SessionKind read_kind(const cJSON *root, uint64_t id)
{
    if (json_text(root, "rule") || json_text(root, "pod"))
        return SESSION_KIND_MEMBER;
    if (cJSON_IsTrue(json_get(root, "lent")))
        return SESSION_KIND_USER_RUN;
    if (cJSON_IsTrue(json_get(root, "started")))
        return SESSION_KIND_RUN;
    if (cJSON_IsTrue(json_get(root, "holds")))
        return SESSION_KIND_POD_DEFAULT;
    if (cJSON_IsTrue(json_get(root, "for_pods")))
        return id & RULE_ID_BIT ? SESSION_KIND_POD_RULE : SESSION_KIND_CONTAINER;
    return cJSON_IsTrue(json_get(root, "for_host")) ? SESSION_KIND_HOST_RULE : SESSION_KIND_ATTACH;
}

void record_make_directory(void)
{
    (void)mkdir(state_get_path(STATE_DIRECTORY), 0755);
    (void)mkdir(state_get_path(RECORDS_DIRECTORY), 0700);
}

char *record_path(uint64_t id)
{
    return xasprintf("%s/%" PRIu64 ".json", state_get_path(RECORDS_DIRECTORY), id);
}

/* Paths need not be valid UTF-8, so records bypass json_parse() and json_add_text(). */
int record_load(uint64_t id, Record *ret)
{
    AUTO(free) char *path = record_path(id);
    AUTO(buffer_clear) Buffer text = {};
    TRY(file_read(path, 256 * MIB, &text));
    AUTO(cJSON_Delete) cJSON *root = cJSON_Parse(buffer_bytes(&text).data);
    if (!json_text(root, "cgroup"))
        return -EBADMSG;

    *ret = (Record){.id = id, .kind = read_kind(root, id), .audit = cJSON_IsTrue(json_get(root, "audit"))};
    ARRAY_EACH(field, STRING_FIELDS)
        string_replace(get_field(ret, field), json_text(root, field->key));
    ARRAY_EACH(field, LIST_FIELDS) {
        const cJSON *list = json_get(root, field->key), *item;
        cJSON_ArrayForEach(item, list)
            if (cJSON_IsString(item))
                strings_append_owned(get_field(ret, field), xstrdup(item->valuestring));
    }
    const cJSON *read_at = json_get(root, "read_at");
    ret->read_at = read_at ? (int64_t)read_at->valuedouble : 0;
    if (!ret->name)
        ret->name = xstrdup(ret->cgroup);
    labels_from_json(json_get(root, "labels"), &ret->labels);
    return 0;
}

int record_save(const Record *record)
{
    AUTO(cJSON_Delete) cJSON *root = check_alloc(cJSON_CreateObject());
    write_kind(root, record->kind);
    check_alloc(cJSON_AddBoolToObject(root, "audit", record->audit));
    ARRAY_EACH(field, STRING_FIELDS) {
        const char *value = *(char **)get_field(record, field);
        cJSON_AddItemToObject(root, field->key,
                              check_alloc(value ? cJSON_CreateString(value) : cJSON_CreateNull()));
    }
    ARRAY_EACH(field, LIST_FIELDS) {
        cJSON *list = check_alloc(cJSON_AddArrayToObject(root, field->key));
        VEC_EACH(item, (const Strings *)get_field(record, field))
            cJSON_AddItemToArray(list, check_alloc(cJSON_CreateString(*item)));
    }
    check_alloc(cJSON_AddNumberToObject(root, "read_at", (double)record->read_at));
    cJSON_AddItemToObject(root, "labels", labels_to_json(&record->labels));
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(root));

    /* The temporary file is outside RECORDS_DIRECTORY, where the daemon takes each file for a record. */
    const char *temporary_path = state_get_path(STATE_DIRECTORY "/new");
    AUTO(free) char *path = record_path(record->id);
    unlink(temporary_path);
    TRY(file_create(AT_FDCWD, temporary_path, 0600, bytes_from_string(text)));
    return negative_errno(rename(temporary_path, path));
}

void record_remove(uint64_t id)
{
    AUTO(free) char *path = record_path(id);
    unlink(path);
}

void record_clear(Record *record)
{
    ARRAY_EACH(field, STRING_FIELDS)
        string_replace(get_field(record, field), nullptr);
    ARRAY_EACH(field, LIST_FIELDS)
        strings_clear(get_field(record, field));
    labels_clear(&record->labels);
}

char *record_mount_namespace(void)
{
    char name[64] = "";
    return readlink("/proc/self/ns/mnt", name, sizeof(name) - 1) < 0 ? nullptr : xstrdup(name);
}

int record_load_policy(const Record *record, Diagnostics *diagnostics, Policy **ret)
{
    AUTO(free) char *mount_namespace = record_mount_namespace();
    if (!mount_namespace || !record->mount_namespace || !streq(mount_namespace, record->mount_namespace))
        return diagnostics_set_error(
            diagnostics, -EXDEV, "it was attached with other mounts than this process sees; attach again");
    AUTO(close) int original_directory = negative_errno(open(".", O_PATH | O_CLOEXEC));
    if (chdir(record->working_directory) < 0)
        TRY_OR(diagnostics, negative_errno(chdir(record->project)), "cannot enter %s", record->project);
    AUTO(vec_free) Strings environment = {};
    VEC_EACH(entry, &record->variables)
        VEC_PUSH(&environment, *entry);
    VEC_PUSH(&environment, nullptr);

    PolicyOptions options = {
        .project = record->project,
        .user = record->user,
        .settings = record->settings,
        .profile_texts = record->profile_texts,
        .snapshots = record->snapshots,
        .environment = environment.items,
        .guards_agent_process = !SESSION_KINDS[record->kind].is_run,
        .keeps_texts = true,
        .workload = SESSION_KINDS[record->kind].workload,
    };
    int r = policy_reload(&options, &record->loaded_files, diagnostics, ret);
    if (original_directory >= 0)
        TRY_OR(diagnostics, negative_errno(fchdir(original_directory)),
               "cannot go back to the current directory");
    return r;
}

uint64_t shared_policy_id(const char *rule)
{
    return hash_string(rule) | RULE_ID_BIT;
}
