#include "policy/paths/overlay.h"

#include "os/file.h"
#include "policy/paths/symlinks.h"

/* A layer's path is from the mount namespace that mounted it, so it may not exist in this one. */
static int add_layer(PathRuleTree *paths, const Mount *mount, Bytes option_value, unsigned denies,
                     Diagnostics *diagnostics)
{
    AUTO(free) char *name = bytes_copy(option_value);
    AUTO(free) char *path = xasprintf("%s/%s", mount_unescape(name), mount->root);
    AUTO(free) char *layer = name[0] == '/' ? path_resolve(path) : NULL;
    if (!layer || streq(layer, mount->point))
        return 0;
    TRY(rule_tree_add_alias(paths, layer, mount->point, denies, diagnostics));
    return rule_tree_add_alias(paths, mount->point, layer, denies, diagnostics);
}

static int add_overlay(PathRuleTree *paths, const Mount *mount, unsigned denies, Diagnostics *diagnostics)
{
    for (Bytes options = bytes_from_string(mount->options); options.len > 0;) {
        Bytes layers = bytes_split_next(&options, ','), key = bytes_split_next(&layers, '=');
        if (bytes_equal_nocase(key, "lowerdir") || bytes_equal_nocase(key, "lowerdir+") ||
            bytes_equal_nocase(key, "upperdir"))
            while (layers.len > 0)
                TRY(add_layer(paths, mount, bytes_split_next(&layers, ':'), denies, diagnostics));
    }
    return 0;
}

int rule_tree_add_overlay_layers(PathRuleTree *paths, const MountTable *table, unsigned denies,
                                 Diagnostics *diagnostics)
{
    /* The second pass propagates a deny from one layer, through the overlay, to the layers before it. */
    for (int pass = 0; pass < 2; pass++)
        VEC_EACH(mount, &table->mounts)
            if (streq(mount->type, "overlay") && mount_table_find(table, mount->point) == mount)
                TRY(add_overlay(paths, mount, denies, diagnostics));
    return 0;
}
