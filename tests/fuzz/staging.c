#include "fuzz.h"
#include "staging/change_format.h"
#include "staging/git_files.h"
#include "staging/git_promotion.h"
#include "staging/git_settings.h"
#include "staging/line_diff.h"
#include "staging/merge.h"

#define CONFIG_PATH "/nowhere/.git/modules/a/config"

static const char RIGHT_TO_LEFT_OVERRIDE[] = {'\xe2', '\x80', '\xae', '\0'};

static void check_round_trip(FileFormat format, Bytes text)
{
    AUTO(document_clear) Document document = {};
    AUTO(buffer_clear) Buffer written = {};
    if (document_parse(format, text, &document) < 0)
        return;
    document_write(&document, &written);
    assert(document.statements.len == 0 || bytes_equal(buffer_bytes(&written), text));
}

static bool has_same_entry(const Document *document, const Statement *entry)
{
    VEC_EACH(other, &document->statements)
        if (other->key && streq(other->key, entry->key) && !other->value == !entry->value &&
            (!entry->value || streq(other->value, entry->value)))
            return true;
    return false;
}

/* Each entry that the host gains is inert, and each key that changes is listed. */
static void check_promotion(Bytes base, Bytes copy, Bytes host)
{
    AUTO(buffer_clear) Buffer new_host = {};
    AUTO(buffer_clear) Buffer new_base = {};
    ConfigVersions versions = {.path = CONFIG_PATH, .base = base, .copy = copy, .host = host};
    if (git_config_promote(&versions, &new_host, &new_base) < 0)
        return;
    AUTO(document_clear) Document before = {};
    AUTO(document_clear) Document after = {};
    assert(document_parse(FORMAT_GIT_CONFIG, host, &before) == 0);
    assert(document_parse(FORMAT_GIT_CONFIG, buffer_bytes(&new_host), &after) == 0);
    VEC_EACH(entry, &after.statements)
        assert(!entry->key || has_same_entry(&before, entry) || git_setting_is_inert(entry, CONFIG_PATH));
    VEC_EACH(entry, &before.statements)
        assert(
            !entry->key || git_setting_is_listed(entry) ||
            bytes_equal(document_get_values(&before, entry->key), document_get_values(&after, entry->key)));
}

static void check_line_merge(Bytes base, Bytes copy)
{
    AUTO(buffer_clear) Buffer merged = {};
    assert(line_merge(base, copy, base, /* joins_insertions= */ false, &merged) == 0);
    assert(bytes_equal(buffer_bytes(&merged), copy));
}

static void check_merge_and_diff(const char *path, const FileTree *versions)
{
    const TreeFile *base = &versions->items[0], *copy = &versions->items[1], *host = &versions->items[2];
    AUTO(tree_file_clear) TreeFile merged = {};
    free(merge_file(
        &(MergeInput){.path = path, .base = base, .copy = copy, .other = host, .is_other_host = true},
        &merged));
    AUTO(strings_clear) Strings diff = {};
    change_format_diff(path, base, copy, host, &diff);
    VEC_EACH(line, &diff)
        assert(!strpbrk(*line, "\n\r\b\033") && !strstr(*line, RIGHT_TO_LEFT_OVERRIDE));
}

/* The input is `base`, `copy` and the host's file, separated by 0xff. */
void fuzz_staging(Bytes input)
{
    AUTO(file_tree_clear) FileTree versions = {};
    while (versions.len < 3) {
        Bytes text = bytes_split_next(&input, '\xff');
        buffer_add(&VEC_PUSH(&versions, (TreeFile){.mode = S_IFREG | 0644})->content, text);
        check_round_trip(FORMAT_GIT_CONFIG, text);
        check_round_trip(FORMAT_DOTENV, text);
        for (GitFileKind kind = GIT_FILE_DOT_GIT; kind <= GIT_FILE_STRATEGY_OPTIONS; kind++) {
            AUTO(buffer_clear) Buffer inert = {};
            if (git_file_extract_inert(kind, text, &inert))
                assert(!bytes_contain(buffer_bytes(&inert), bytes_from_string("\nexec ")));
        }
    }
    Bytes base = buffer_bytes(&versions.items[0].content), copy = buffer_bytes(&versions.items[1].content);
    check_promotion(base, copy, base);
    check_promotion(base, copy, buffer_bytes(&versions.items[2].content));
    check_line_merge(base, copy);
    check_merge_and_diff(CONFIG_PATH, &versions);
    check_merge_and_diff("/.env", &versions);
    check_merge_and_diff("/hook", &versions);
}
