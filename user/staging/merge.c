#include "staging/merge.h"

#include "policy/dotenv_files.h"
#include "staging/document.h"
#include "staging/git_files.h"
#include "staging/line_diff.h"
#include "staging/secret_map.h"

typedef struct {
    Bytes base, copy, other;
} Versions;

FileFormat merge_detect_format(const char *path)
{
    if (git_file_classify(path) == GIT_FILE_CONFIG)
        return FORMAT_GIT_CONFIG;
    FileFormat format = format_detect(path);
    return format == FORMAT_UNKNOWN && dotenv_files_match_name(strrchr(path, '/') + 1) ? FORMAT_DOTENV
                                                                                       : format;
}

/* Whether `text` has the same entries as `expected`, each key's in the same order. */
static bool has_same_entries(FileFormat format, Bytes text, Bytes expected)
{
    AUTO(document_clear) Document first = {};
    AUTO(document_clear) Document second = {};
    AUTO(strings_clear) Strings changes = {};
    if (document_parse(format, text, &first) < 0 || document_parse(format, expected, &second) < 0)
        return false;
    document_list_changes(&first, &second, document_get_text, &changes);
    return changes.len == 0;
}

/* Whether `text` gives each of `keys` its values in `copy`, and every other key those in `other`. */
static bool has_merged_values(FileFormat format, Bytes text, const Document *copy, const Document *other,
                              const Strings *keys)
{
    AUTO(document_clear) Document result = {};
    AUTO(strings_clear) Strings changes = {};
    if (document_parse(format, text, &result) < 0)
        return false;
    VEC_EACH(key, keys)
        if (!bytes_equal(document_get_values(&result, *key), document_get_values(copy, *key)))
            return false;
    document_list_changes(other, &result, document_get_values, &changes);
    VEC_EACH(key, &changes)
        if (!strings_contain(keys, *key))
            return false;
    return true;
}

static char *merge_keys(FileFormat format, Versions versions, Buffer *out)
{
    AUTO(document_clear) Document base = {};
    AUTO(document_clear) Document copy = {};
    AUTO(document_clear) Document other = {};
    if (document_parse(format, versions.base, &base) < 0 ||
        document_parse(format, versions.copy, &copy) < 0 ||
        document_parse(format, versions.other, &other) < 0)
        return xstrdup("the host's file has also changed, and one version cannot be parsed");
    AUTO(strings_clear) Strings keys = {};
    document_list_changes(&base, &copy, document_get_text, &keys);
    VEC_EACH(key, &keys) {
        Bytes values = document_get_values(&other, *key);
        if (!bytes_equal(values, document_get_values(&base, *key)) &&
            !bytes_equal(values, document_get_values(&copy, *key)))
            return xasprintf("the host's file has a different value for %s", *key);
        document_copy_key(&other, &copy, *key);
    }
    document_write(&other, out);
    if (!has_merged_values(format, buffer_bytes(out), &copy, &other, &keys))
        return xstrdup("the host's file has also changed, and cannot be edited by key");

    /* A merge by line also keeps the comments and the order of `copy`. */
    AUTO(buffer_clear) Buffer by_line = {.sensitive = true};
    if (line_merge(versions.base, versions.other, versions.copy, /* joins_insertions= */ true, &by_line) ==
            0 &&
        has_same_entries(format, buffer_bytes(&by_line), buffer_bytes(out))) {
        buffer_truncate(out, 0);
        buffer_add(out, buffer_bytes(&by_line));
    }
    return nullptr;
}

static char *merge_text(FileFormat format, Versions versions, Buffer *out)
{
    if (bytes_equal(versions.base, versions.copy)) {
        buffer_add(out, versions.other);
        return nullptr;
    }
    if (bytes_equal(versions.base, versions.other) || bytes_equal(versions.copy, versions.other)) {
        buffer_add(out, versions.copy);
        return nullptr;
    }
    if (format == FORMAT_DOTENV || format == FORMAT_GIT_CONFIG)
        return merge_keys(format, versions, out);
    if (memchr(versions.copy.data, '\0', versions.copy.len) ||
        memchr(versions.other.data, '\0', versions.other.len))
        return xstrdup("the host's file has also changed, and is binary");
    size_t line =
        line_merge(versions.base, versions.other, versions.copy, /* joins_insertions= */ false, out);
    return line > 0 ? xasprintf("the host's file differs at line %zu", line) : nullptr;
}

static char *merge_content(const MergeInput *input, Buffer *out)
{
    Bytes other = buffer_bytes(&input->other->content), original_copy = buffer_bytes(&input->copy->content);
    FileFormat format = merge_detect_format(input->path);
    AUTO(secret_map_clear) SecretMap secrets = {};
    secret_map_build(format, buffer_bytes(&input->base->content), other, &secrets);
    AUTO(buffer_clear) Buffer base = {.sensitive = true};
    AUTO(buffer_clear) Buffer copy = {.sensitive = true};
    secret_map_translate(&secrets, buffer_bytes(&input->base->content), &base);
    secret_map_translate(&secrets, original_copy, &copy);
    const char *location = nullptr;
    if (input->is_other_host)
        location = secret_map_find_exposed(&secrets, original_copy, buffer_bytes(&copy));
    if (location)
        return xasprintf("the secret of %s was moved to where it would be misquoted or not be masked",
                         location);

    char *conflict = merge_text(
        format, (Versions){.base = buffer_bytes(&base), .copy = buffer_bytes(&copy), .other = other}, out);
    if (conflict)
        return conflict;
    if (input->is_other_host)
        location = secret_map_find_unmasked(&secrets, buffer_bytes(out));
    if (location)
        return xasprintf("the secret of %s would no longer be masked", location);
    location = secret_map_find_stale(&secrets, buffer_bytes(out));
    return location ? xasprintf("it uses the secret of %s, which the host's file no longer has", location)
                    : nullptr;
}

static char *take_version(const TreeFile *file, TreeFile *ret)
{
    ret->mode = file->mode;
    buffer_add(&ret->content, buffer_bytes(&file->content));
    return nullptr;
}

char *merge_file(const MergeInput *input, TreeFile *ret)
{
    const TreeFile *base = input->base, *copy = input->copy, *other = input->other;
    *ret = (TreeFile){.content.sensitive = true};
    if (tree_file_equals(base, copy) || tree_file_equals(copy, other))
        return take_version(other, ret);
    if (tree_file_equals(base, other))
        return take_version(copy, ret);
    if (other->mode == 0)
        return xstrdup("the host's file has been deleted");
    if (!S_ISREG(copy->mode) || !S_ISREG(other->mode) || (base->mode != 0 && !S_ISREG(base->mode)))
        return xstrdup("the host's file differs from what the session saw");
    FileFormat format = merge_detect_format(input->path);
    if (base->mode == 0 && format != FORMAT_DOTENV && format != FORMAT_GIT_CONFIG &&
        !bytes_equal(buffer_bytes(&copy->content), buffer_bytes(&other->content)))
        return xstrdup("the host has a different file of that name");
    /* Only the bits that the session changed are taken from `copy`. */
    mode_t changed_bits = base->mode == 0 ? 0 : base->mode ^ copy->mode;
    ret->mode = (other->mode & ~changed_bits) | (copy->mode & changed_bits);
    return merge_content(input, &ret->content);
}
