#include "policy/paths/walk.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/path.h"
#include "os/file.h"

typedef struct {
    const PathRuleTree *paths;
    WalkVisitor visit;
    void *context;
    bool visits_all_links;
    Buffer path;
    size_t visited_count;
    size_t search_cost; /* of the listings below a "**", in entries */
} Walk;

/* About 1 ms of system calls. */
static constexpr size_t MAX_SEARCH_COST = 1000;
static constexpr size_t DIRECTORY_COST = 20;

/* `type` is -errno for an entry that cannot be examined. `start_rest` is the part of the start path that lies
 * below the entry. */
static int walk_entry(Walk *walk, int directory, const PathMatch *parent, const char *name, int type,
                      Bytes start_rest);

static bool is_in_root_globstar(const PathRuleTree *paths, uint32_t id)
{
    while (paths->nodes.items[id].parent != 0)
        id = paths->nodes.items[id].parent;
    return paths->nodes.items[id].match.self.repeats;
}

/* Returns `match` with only the cursors for which the walk enters and lists a directory. */
static PathMatch select_searched_cursors(const PathRuleTree *paths, const PathMatch *match)
{
    PathMatch searched = *match;
    if (!paths->skips_root_globstar)
        return searched;
    searched.state.count = 0;
    for (uint32_t i = 0; i < match->state.count; i++)
        if (!is_in_root_globstar(paths, match->state.active[i].node))
            searched.state.active[searched.state.count++] = match->state.active[i];
    return searched;
}

bool walk_needs_no_listing(const PathRuleTree *paths, const PathMatch *match, int directory)
{
    struct stat status;
    struct statfs file_system;
    for (uint32_t i = 0; i < match->state.count; i++)
        if (paths->nodes.items[match->state.active[i].node].globs.len > 0)
            return false;
    /* On these file systems, a directory has one more link for each directory in it. */
    return !match_denies(&match->state) && fstat(directory, &status) == 0 && status.st_nlink == 2 &&
           fstatfs(directory, &file_system) == 0 &&
           (file_system.f_type == EXT4_SUPER_MAGIC || file_system.f_type == XFS_SUPER_MAGIC ||
            file_system.f_type == TMPFS_MAGIC);
}

static bool is_globstar_active(const PathMatch *match)
{
    for (uint32_t i = 0; i < match->state.count; i++)
        if (match->state.active[i].repeats)
            return true;
    return false;
}

static bool is_over_budget(const Walk *walk, const PathMatch *match)
{
    return walk->paths->is_walk_bounded && walk->search_cost > MAX_SEARCH_COST && is_globstar_active(match);
}

static int walk_directory(Walk *walk, int directory, const PathMatch *match, bool visits_all,
                          Bytes start_rest)
{
    Bytes next = path_next(&start_rest);
    if (next.len > 0) {
        AUTO(free) char *name = bytes_copy(next);
        return walk_entry(walk, directory, match, name, entry_type(directory, name), start_rest);
    }

    /* procfs and sysfs are very large, and have no links to credentials. */
    bool virtual = streq(walk->path.data, "/proc") || streq(walk->path.data, "/sys");
    AUTO(listing_clear) DirectoryListing listing = {};
    const PathMatch searched = select_searched_cursors(walk->paths, match);
    bool is_searched =
        rule_tree_get_subtree_effects(walk->paths, &searched).by_wildcard && !is_over_budget(walk, match);
    size_t *cost = is_globstar_active(match) ? &walk->search_cost : &(size_t){};
    *cost += DIRECTORY_COST;
    if (!virtual && (visits_all || is_searched) &&
        (visits_all || walk->visits_all_links || !walk_needs_no_listing(walk->paths, match, directory)) &&
        listing_read(directory, ".", &listing) >= 0) {
        walk->visited_count += visits_all ? listing.entries.len : 0;
        *cost += listing.entries.len;
        bool needs_all = visits_all || match_denies(&match->state);
        VEC_EACH(entry, &listing.entries)
            if (needs_all || entry->type != DT_REG || rule_tree_matches_name(walk->paths, match, entry->name))
                TRY(walk_entry(walk, directory, match, entry->name, entry->type, start_rest));
        return 0;
    }

    AUTO(vec_free) NameList names = {};
    rule_tree_list_names(walk->paths, match, ~0U, &names);
    VEC_EACH(name, &names)
        TRY(walk_entry(walk, directory, match, *name, entry_type(directory, *name), start_rest));
    return 0;
}

static int visit_and_descend(Walk *walk, const WalkEntry *entry, Bytes start_rest)
{
    int action = walk->visit(walk->context, entry);
    TRY(action);
    if (match_denies(&entry->parent->state) == 0)
        walk->visited_count = 0;
    bool visits_all = action == WALK_ENTER && walk->visited_count < WALK_BUDGET;
    if (entry->type != DT_DIR || walk->path.len >= PATH_MAX ||
        (!visits_all && start_rest.len == 0 &&
         select_searched_cursors(walk->paths, entry->match).state.count == 0))
        return 0;
    if (!visits_all && start_rest.len == 0 && is_over_budget(walk, entry->match) &&
        !rule_tree_get_subtree_effects(walk->paths, entry->match).by_position)
        return 0;
    AUTO(close) int fd = directory_open(entry->directory, entry->name);
    if (fd < 0)
        return 0;
    return walk_directory(walk, fd, entry->match, visits_all, start_rest);
}

static int walk_entry(Walk *walk, int directory, const PathMatch *parent, const char *name, int type,
                      Bytes start_rest)
{
    if (type < 0)
        return 0;
    PathMatch match;
    rule_tree_step(walk->paths, parent, bytes_from_string(name), &match);
    size_t length = walk->path.len;
    path_push(&walk->path, bytes_from_string(name));
    WalkEntry entry = {.directory = directory,
                       .name = name,
                       .path = walk->path.data,
                       .type = (unsigned char)type,
                       .parent = parent,
                       .match = &match};
    int r = visit_and_descend(walk, &entry, start_rest);
    buffer_truncate(&walk->path, length);
    return r;
}

static int walk_from(Walk walk, const char *start)
{
    buffer_add_byte(&walk.path, '/');
    PathMatch no_match = {}, root;
    rule_tree_match(walk.paths, "/", &root);
    WalkEntry entry = {
        .directory = AT_FDCWD, .name = "/", .path = "/", .type = DT_DIR, .parent = &no_match, .match = &root};
    int r = visit_and_descend(&walk, &entry, bytes_from_string(start + 1));
    buffer_clear(&walk.path);
    TRY(r);
    return walk.paths->is_walk_bounded && walk.search_cost > MAX_SEARCH_COST ? WALK_INCOMPLETE : 0;
}

int rule_tree_walk(const PathRuleTree *paths, const char *start, WalkVisitor visit, void *context)
{
    return walk_from((Walk){.paths = paths, .visit = visit, .context = context, .visits_all_links = true},
                     start);
}

int rule_tree_walk_files(const PathRuleTree *paths, WalkVisitor visit, void *context)
{
    return walk_from((Walk){.paths = paths, .visit = visit, .context = context}, "/");
}
