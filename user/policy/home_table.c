#include "policy/home_table.h"

#include <fnmatch.h>

#include "base/path.h"
#include "os/file.h"

static const char TEXT[] = {
#embed "policy/home.json" suffix(, 0)
};

static const struct {
    const char *variable, *default_path;
} XDG_DIRECTORIES[] = {
    {.variable = "XDG_CACHE_HOME", .default_path = "~/.cache"},
    {.variable = "XDG_CONFIG_HOME", .default_path = "~/.config"},
    {.variable = "XDG_DATA_HOME", .default_path = "~/.local/share"},
    {.variable = "XDG_STATE_HOME", .default_path = "~/.local/state"},
};

/* Appends the default location of `spec`, which starts with "~", and the one that an XDG variable gives it.
 * `xdg_values` has the values of XDG_DIRECTORIES. */
static void expand_spec(const char *home, const char *const *xdg_values, const char *spec, Strings *into)
{
    strings_append_owned(into, path_join(home, path_strip_prefix(spec, "~")));
    for (size_t i = 0; i < COUNT(XDG_DIRECTORIES); i++) {
        const char *rest = path_strip_prefix(spec, XDG_DIRECTORIES[i].default_path);
        if (!rest || !xdg_values[i] || *xdg_values[i] != '/')
            continue;
        AUTO(free) char *path = path_join(xdg_values[i], rest);
        strings_add_unique(into, path);
    }
}

void home_table_load(BaseDirectories *directories, HomeTable *ret)
{
    *ret = (HomeTable){.document = check_alloc(cJSON_Parse(TEXT))};
    const char *xdg_values[COUNT(XDG_DIRECTORIES)];
    for (size_t i = 0; i < COUNT(XDG_DIRECTORIES); i++)
        xdg_values[i] = base_directories_getenv(directories, XDG_DIRECTORIES[i].variable);
    JSON_EACH(entry, json_get(ret->document, "sharedDirectories"))
        expand_spec(directories->home, xdg_values, entry->valuestring, &ret->shared_directories);
    JSON_EACH(entry, json_get(ret->document, "tools")) {
        AUTO(strings_clear) Strings roots = {};
        expand_spec(directories->home, xdg_values, json_text(entry, "root"), &roots);
        const char *variable = json_text(entry, "variable");
        const char *value = variable ? base_directories_getenv(directories, variable) : nullptr;
        AUTO(free) char *relocated = value && *value == '/' ? path_join("/", value) : nullptr;
        if (relocated)
            strings_add_unique(&roots, relocated);
        VEC_EACH(root, &roots)
            VEC_PUSH(&ret->tools, (HomeTool){.root = TAKE(*root), .entry = entry});
    }
}

void home_table_clear(HomeTable *table)
{
    cJSON_Delete(table->document);
    VEC_EACH(tool, &table->tools)
        free(tool->root);
    free(table->tools.items);
    strings_clear(&table->shared_directories);
}

void home_table_list_matches(const char *directory, const char *pattern, Strings *into)
{
    const char *star = strchr(pattern, '*');
    if (!star) {
        AUTO(free) char *path = path_join(directory, pattern);
        if (entry_type(AT_FDCWD, path) >= 0)
            strings_append_owned(into, TAKE(path));
        return;
    }
    const char *slash = memrchr(pattern, '/', (size_t)(star - pattern));
    const char *start = slash ? slash + 1 : pattern, *end = strchrnul(star, '/');
    AUTO(free) char *literal = bytes_copy((Bytes){pattern, (size_t)(start - pattern)});
    AUTO(free) char *wildcard = bytes_copy((Bytes){start, (size_t)(end - start)});
    AUTO(free) char *parent = path_join(directory, literal);
    AUTO(listing_clear) DirectoryListing listing = {};
    if (listing_read(AT_FDCWD, parent, &listing) < 0)
        return;
    VEC_EACH(entry, &listing.entries) {
        if (fnmatch(wildcard, entry->name, FNM_PERIOD) != 0)
            continue;
        AUTO(free) char *path = path_join(parent, entry->name);
        home_table_list_matches(path, *end ? end + 1 : end, into);
    }
}
