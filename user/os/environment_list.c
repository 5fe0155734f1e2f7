#include "os/environment_list.h"

#include "os/file.h"

int environment_save(const char *path, const Strings *entries)
{
    AUTO(buffer_clear) Buffer text = {};
    VEC_EACH(entry, entries)
        buffer_add(&text, (Bytes){*entry, strlen(*entry) + 1});
    return file_replace(path, 0600, buffer_bytes(&text));
}

int environment_load(const char *path, Strings *into)
{
    AUTO(buffer_clear) Buffer text = {};
    TRY(file_read(path, 64 * MIB, &text));
    for (Bytes rest = buffer_bytes(&text); rest.len > 0;)
        strings_append_owned(into, bytes_copy(bytes_split_next(&rest, '\0')));
    return 0;
}

/* Returns the value in `entry` if its name is `name`, and else NULL. */
static const char *match_entry(const char *entry, const char *name)
{
    const char *rest = skip_prefix(entry, name);
    return rest && *rest == '=' ? rest + 1 : nullptr;
}

void environment_set(Strings *environment, const char *name, const char *value)
{
    size_t kept_count = 0;
    VEC_EACH(entry, environment) {
        if (match_entry(*entry, name))
            free(*entry);
        else
            environment->items[kept_count++] = *entry;
    }
    environment->len = kept_count;
    if (value)
        strings_append_owned(environment, xasprintf("%s=%s", name, value));
}

void environment_change(Strings *environment, const Strings *entries)
{
    VEC_EACH(entry, entries) {
        AUTO(free) char *name = bytes_copy((Bytes){*entry, strcspn(*entry, "=")});
        environment_set(environment, name, match_entry(*entry, name));
    }
}

const char *environment_get(const Strings *environment, const char *name)
{
    VEC_EACH(entry, environment)
        if (match_entry(*entry, name))
            return match_entry(*entry, name);
    return nullptr;
}

const char *environment_lookup(char *const *environment, const char *name)
{
    for (char *const *entry = environment ? environment : environ; entry && *entry; entry++)
        if (match_entry(*entry, name))
            return match_entry(*entry, name);
    return nullptr;
}
