#include "loader/rule_labels.h"

#include "bpf/include/layout.h"

static const char *const CLASS_NAMES[GRANT_SOCKET] = {"credential", "managed",   "trusted",
                                                      "preset",     "untrusted", "write"};

static Label *get_or_add_label(Labels *labels, const char *pattern)
{
    size_t *number = map_get_or_insert(&labels->by_pattern, 0, bytes_from_string(pattern));
    if (!*number) {
        VEC_PUSH(&labels->labels, (Label){.pattern = xstrdup(pattern)});
        *number = labels->labels.len;
    }
    return &labels->labels.items[*number - 1];
}

uint32_t labels_number(Labels *labels, const PathRuleTree *paths, const PathNode *node)
{
    Label *label = get_or_add_label(labels, paths->rules.items[node->rules.items[0]].pattern);
    label->classes = 0;
    VEC_EACH(index, &node->rules) {
        const PathRule *rule = &paths->rules.items[*index];
        unsigned kind = path_rule_class(rule) & DENIES_WRITE;
        if (!(kind & ~label->classes))
            continue;
        if (!label->classes)
            string_replace(&label->via, rule->via);
        label->classes |= kind;
        AUTO(free) char *source = source_text(rule->source);
        string_replace(&label->sources[__builtin_ctz(kind)], source);
    }
    return (uint32_t)(label - labels->labels.items) + 1;
}

const Label *labels_get(const Labels *labels, uint32_t number)
{
    size_t index = (number & ~NODE_HAS_EXCEPTIONS) - 1;
    return index < labels->labels.len ? &labels->labels.items[index] : NULL;
}

const Label *labels_find(const Labels *labels, const char *path)
{
    AUTO(free) char *pattern = glob_escape(path);
    return labels_get(labels, (uint32_t)map_get(&labels->by_pattern, 0, bytes_from_string(pattern)));
}

static void add_optional_string(cJSON *object, const char *key, const char *text)
{
    if (text)
        check_alloc(cJSON_AddStringToObject(object, key, text));
}

cJSON *labels_to_json(const Labels *labels)
{
    cJSON *list = check_alloc(cJSON_CreateArray());
    VEC_EACH(label, &labels->labels) {
        cJSON *entry = check_alloc(cJSON_CreateObject());
        cJSON_AddItemToArray(list, entry);
        add_optional_string(entry, "pattern", label->pattern);
        add_optional_string(entry, "via", label->via);
        check_alloc(cJSON_AddNumberToObject(entry, "classes", label->classes));
        for (size_t kind = 0; kind < GRANT_SOCKET; kind++)
            add_optional_string(entry, CLASS_NAMES[kind], label->sources[kind]);
    }
    return list;
}

void labels_from_json(const cJSON *list, Labels *into)
{
    const cJSON *entry;
    cJSON_ArrayForEach(entry, list) {
        const char *pattern = json_text(entry, "pattern");
        Label *label = get_or_add_label(into, pattern ? pattern : "");
        string_replace(&label->via, json_text(entry, "via"));
        label->classes = json_get(entry, "classes") ? (unsigned)json_get(entry, "classes")->valueint : 0;
        for (size_t kind = 0; kind < GRANT_SOCKET; kind++)
            string_replace(&label->sources[kind], json_text(entry, CLASS_NAMES[kind]));
    }
}

void labels_clear(Labels *labels)
{
    VEC_EACH(label, &labels->labels) {
        free(label->pattern);
        free(label->via);
        ARRAY_EACH(source, label->sources)
            free(*source);
    }
    free(labels->labels.items);
    map_clear(&labels->by_pattern);
    *labels = (Labels){};
}
