/* Session records outlive an upgrade, and an older daemon can read those of this build. */
#include <criterion/criterion.h>

#include "guard/session_record.h"
#include "loader/policy_map.h"
#include "os/file.h"

static constexpr uint64_t CGROUP_ID = 42;
static constexpr uint64_t RULE_ID = RULE_ID_BIT | 42;

static void create_state_root(void)
{
    static char directory[] = "/tmp/credguard-records-XXXXXX";
    state_root = mkdtemp(directory);
    cr_assert_not_null(state_root);
    cr_assert_eq(mkdir(state_get_path("/run"), 0700), 0);
    record_make_directory();
}

static void remove_state_root(void)
{
    tree_remove(state_root);
}

TestSuite(session_records, .init = create_state_root, .fini = remove_state_root);

static void write_record_file(uint64_t id, const char *text)
{
    AUTO(free) char *path = record_path(id);
    cr_assert_eq(file_replace(path, 0600, bytes_from_string(text)), 0);
}

static cJSON *parse_record_file(uint64_t id)
{
    AUTO(free) char *path = record_path(id);
    AUTO(buffer_clear) Buffer text = {};
    cr_assert_eq(file_read(path, MIB, &text), 0);
    return cJSON_Parse(text.data);
}

/* What commit e6c7573 stored for each kind of session. */
typedef struct {
    uint64_t id;
    SessionKind kind;
    bool audit, started, lent, for_host, for_pods, holds;
    const char *rule, *pod;
} OldSession;

static const OldSession OLD_SESSIONS[] = {
    {.kind = SESSION_KIND_ATTACH, .id = CGROUP_ID},
    {.kind = SESSION_KIND_ATTACH, .id = CGROUP_ID, .audit = true},
    {.kind = SESSION_KIND_RUN, .id = CGROUP_ID, .started = true},
    {.kind = SESSION_KIND_RUN, .id = CGROUP_ID, .started = true, .audit = true},
    {.kind = SESSION_KIND_USER_RUN, .id = CGROUP_ID, .started = true, .lent = true},
    {.kind = SESSION_KIND_CONTAINER, .id = CGROUP_ID, .for_pods = true},
    {.kind = SESSION_KIND_HOST_RULE, .id = RULE_ID, .for_host = true},
    {.kind = SESSION_KIND_POD_RULE, .id = RULE_ID, .for_pods = true},
    {.kind = SESSION_KIND_POD_RULE, .id = RULE_ID, .for_pods = true, .audit = true},
    {.kind = SESSION_KIND_POD_DEFAULT, .id = RULE_ID, .for_pods = true, .holds = true},
    {.kind = SESSION_KIND_MEMBER, .id = CGROUP_ID, .rule = "agents"},
    {.kind = SESSION_KIND_MEMBER, .id = CGROUP_ID, .rule = "agents", .pod = "agent-0"},
    {.kind = SESSION_KIND_MEMBER, .id = CGROUP_ID, .pod = "web-0"},
};

static const char *format_bool(bool value)
{
    return value ? "true" : "false";
}

static char *format_string(const char *value)
{
    return value ? xasprintf("\"%s\"", value) : xstrdup("null");
}

/* Returns a record with the keys of commit e6c7573, in its order. The project's name is not valid UTF-8. */
static char *format_old_record(const OldSession *session)
{
    AUTO(free) char *rule = format_string(session->rule);
    AUTO(free) char *pod = format_string(session->pod);
    return xasprintf(
        "{\"cgroup\":\"/sys/fs/cgroup/job\",\"name\":\"job\",\"audit\":%s,\"started\":%s,\"lent\":%s,"
        "\"for_host\":%s,\"for_pods\":%s,\"holds\":%s,\"rule\":%s,\"pod\":%s,\"namespace\":\"ci\","
        "\"containers\":[\"abc=main\"],\"project\":\"/home/me/caf\xe9\",\"user\":\"me\","
        "\"working_directory\":\"/home/"
        "me\",\"mount_namespace\":\"mnt:[4026531841]\",\"proxy\":\"proxy-42-0badcafe\","
        "\"events_file\":\"/home/me/events\",\"settings\":[\"/a.json\",\"/"
        "b.json\"],\"profile_texts\":[\"gh\\n{}\"],"
        "\"variables\":[\"HOME=/home/me\"],\"inputs\":[\"/input.json\"],\"were_read\":[\"/read.json\"],"
        "\"problem\":\"bad settings\",\"read_at\":1790000000123,"
        "\"labels\":[{\"pattern\":\"/home/me/token\",\"classes\":1,\"credential\":\"/a.json:3\"}]}",
        format_bool(session->audit), format_bool(session->started), format_bool(session->lent),
        format_bool(session->for_host), format_bool(session->for_pods), format_bool(session->holds), rule,
        pod);
}

static Record load_old_record(const OldSession *session)
{
    AUTO(free) char *text = format_old_record(session);
    Record record;
    write_record_file(session->id, text);
    cr_assert_eq(record_load(session->id, &record), 0, "%s", text);
    return record;
}

Test(session_records, each_kind_round_trips)
{
    for (SessionKind kind = 0; kind < SESSION_KIND_COUNT; kind++) {
        for (int audit = 0; audit <= 1; audit++) {
            Record saved = {.id = SESSION_KINDS[kind].is_rule ? RULE_ID : CGROUP_ID,
                            .cgroup = (char[]){"/sys/fs/cgroup/job"},
                            .kind = kind,
                            .audit = audit,
                            .rule = kind == SESSION_KIND_MEMBER ? (char[]){"agents"} : nullptr};
            AUTO(record_clear) Record loaded = {};
            cr_assert_eq(record_save(&saved), 0);
            cr_assert_eq(record_load(saved.id, &loaded), 0);
            cr_assert_eq(loaded.kind, kind, "saved kind %d, loaded kind %d", kind, loaded.kind);
            cr_assert_eq(loaded.audit, saved.audit);
        }
    }
}

Test(session_records, old_record_loads_with_its_kind)
{
    ARRAY_EACH(session, OLD_SESSIONS) {
        AUTO(record_clear) Record record = load_old_record(session);
        cr_assert_eq(record.kind, session->kind, "expected kind %d, loaded kind %d", session->kind,
                     record.kind);
        cr_assert_eq(record.audit, session->audit);
    }
}

Test(session_records, old_keys_load_into_their_fields)
{
    AUTO(record_clear) Record record = load_old_record(&OLD_SESSIONS[0]);
    cr_assert_eq(record.id, CGROUP_ID);
    cr_assert_str_eq(record.cgroup, "/sys/fs/cgroup/job");
    cr_assert_str_eq(record.project, "/home/me/caf\xe9");
    cr_assert_str_eq(record.proxy, "proxy-42-0badcafe");
    cr_assert_str_eq(record.last_error, "bad settings");
    cr_assert_null(record.rule);
    cr_assert_eq(record.settings.len, 2);
    cr_assert_str_eq(record.settings.items[1], "/b.json");
    cr_assert_str_eq(record.inputs.items[0], "/input.json");
    cr_assert_str_eq(record.loaded_files.items[0], "/read.json");
    cr_assert_eq(record.snapshots.len, 0);
    cr_assert_eq(record.read_at, 1790000000123);
    cr_assert_str_eq(labels_get(&record.labels, 1)->sources[DENY_CREDENTIAL], "/a.json:3");
}

Test(session_records, saving_an_old_record_keeps_each_key_and_value)
{
    ARRAY_EACH(session, OLD_SESSIONS) {
        AUTO(record_clear) Record record = load_old_record(session);
        AUTO(cJSON_Delete) cJSON *expected = parse_record_file(record.id);
        record_remove(record.id);
        cr_assert_eq(record_save(&record), 0);
        AUTO(cJSON_Delete) cJSON *actual = parse_record_file(record.id);
        const cJSON *value;
        cJSON_ArrayForEach(value, expected)
            cr_assert(cJSON_Compare(value, cJSON_GetObjectItemCaseSensitive(actual, value->string), true),
                      "key %s differs for kind %d", value->string, session->kind);
    }
}

Test(session_records, snapshots_round_trip)
{
    AUTO(record_clear) Record saved = load_old_record(&OLD_SESSIONS[0]);
    AUTO(record_clear) Record loaded = {};
    strings_add_unique(&saved.snapshots, "/a.json\n{}");
    cr_assert_eq(record_save(&saved), 0);
    cr_assert_eq(record_load(saved.id, &loaded), 0);
    cr_assert_eq(loaded.snapshots.len, 1);
    cr_assert_str_eq(loaded.snapshots.items[0], "/a.json\n{}");
}

Test(session_records, damaged_record_is_refused)
{
    static const char *const TEXTS[] = {
        "",
        "not JSON",
        "null",
        "[\"cgroup\"]",
        "{}",
        "{\"name\":\"job\"}",
        "{\"cgroup\":null}",
        "{\"cgroup\":42}",
    };
    ARRAY_EACH(text, TEXTS) {
        Record record = {};
        write_record_file(CGROUP_ID, *text);
        cr_assert_eq(record_load(CGROUP_ID, &record), -EBADMSG, "%s", *text);
        cr_assert_eq(record.id, 0, "a failed load has set its result");
    }
}

Test(session_records, each_truncation_of_a_record_is_refused)
{
    AUTO(record_clear) Record record = load_old_record(&OLD_SESSIONS[0]);
    AUTO(free) char *text = format_old_record(&OLD_SESSIONS[0]);
    AUTO(free) char *path = record_path(CGROUP_ID);
    for (size_t length = strlen(text); length-- > 0;) {
        cr_assert_eq(truncate(path, (off_t)length), 0);
        cr_assert_eq(record_load(CGROUP_ID, &(Record){}), -EBADMSG, "length %zu", length);
    }
}

Test(session_records, values_of_another_type_and_unknown_keys_are_ignored)
{
    AUTO(record_clear) Record record = {};
    write_record_file(
        CGROUP_ID, "{\"cgroup\":\"/job\",\"name\":7,\"started\":\"yes\",\"inputs\":[1,\"/a\"],\"later\":{}}");
    cr_assert_eq(record_load(CGROUP_ID, &record), 0);
    cr_assert_str_eq(record.name, "/job");
    cr_assert_eq(record.kind, SESSION_KIND_ATTACH);
    cr_assert_eq(record.inputs.len, 1);
}

Test(session_records, removed_record_is_absent)
{
    AUTO(record_clear) Record record = load_old_record(&OLD_SESSIONS[0]);
    record_remove(CGROUP_ID);
    cr_assert_eq(record_load(CGROUP_ID, &(Record){}), -ENOENT);
}
