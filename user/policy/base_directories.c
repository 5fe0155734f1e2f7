#include "policy/base_directories.h"

#include "base/path.h"
#include "os/account.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "policy/paths/glob.h"

char *path_make_absolute(const char *path)
{
    AUTO(free) char *working_directory = path[0] == '/' ? NULL : getcwd(NULL, 0);
    return path_join(working_directory ? working_directory : "/", path);
}

const char *base_directories_getenv(BaseDirectories *directories, const char *name)
{
    const char *value = environment_lookup(directories->environment, name);
    if (!value || !*value || directories->workload)
        return NULL;
    strings_append_owned(&directories->variables, xasprintf("%s=%s", name, value));
    return value;
}

char *base_directories_get_path(BaseDirectories *directories, const char *name)
{
    const char *value = base_directories_getenv(directories, name);
    return value ? path_make_absolute(value) : NULL;
}

static void add_home(BaseDirectories *directories, const char *home)
{
    if (!home || home[0] != '/')
        return;
    AUTO(free) char *real = path_resolve(home);
    if (!real)
        real = path_join("/", home);
    strings_add_unique(&directories->homes, real);
}

static int find_homes(const char *user, BaseDirectories *directories, Diagnostics *diagnostics)
{
    const struct passwd *account = NULL;
    if (!user && geteuid() == 0)
        user = environment_lookup(directories->environment, "SUDO_USER");
    if (user)
        TRY(account_find(user, diagnostics, &account));
    string_replace(&directories->user, account ? account->pw_name : NULL);
    add_home(directories, account ? account->pw_dir : NULL);
    add_home(directories, base_directories_getenv(directories, "HOME"));
    /* ssh and others ignore $HOME. */
    errno = 0;
    const struct passwd *caller = getpwuid(geteuid());
    negative_errno(caller ? 0 : -1);
    add_home(directories, caller ? caller->pw_dir : NULL);
    if (directories->homes.len == 0)
        return diagnostics_set_error(diagnostics, -EINVAL, "cannot find the home directory; set HOME");
    directories->home = directories->homes.items[0];
    return 0;
}

static char *find_git_root(const char *project)
{
    AUTO(free) char *directory = xstrdup(project);
    for (;;) {
        AUTO(free) char *git = path_join(directory, ".git");
        AUTO(free) char *head = path_join(git, "HEAD");
        if (entry_type(AT_FDCWD, git) == DT_REG || entry_type(AT_FDCWD, head) >= 0)
            return TAKE(directory);
        if (streq(directory, "/"))
            return NULL;
        AUTO(free) char *child = directory;
        directory = path_join(child, "..");
    }
}

static char *find_state_directory(BaseDirectories *directories)
{
    const char *value = base_directories_getenv(directories, "XDG_STATE_HOME");
    AUTO(free) char *parent = path_join(directories->home, value && *value == '/' ? value : ".local/state");
    AUTO(free) char *real = path_resolve(parent);
    /* The kernel guard denies /run/credguard, so each open below that name would take its slow path. */
    return path_join(real ? real : parent, "credguard-projects");
}

bool is_dummy_home(const char *home)
{
    static const char *const DIRECTORIES[] = {"/bin",       "/sbin",      "/usr/bin",    "/usr/sbin",
                                              "/usr/games", "/var/empty", "/nonexistent"};
    static const char *const TREES[] = {"/dev", "/proc", "/sys"};
    ARRAY_EACH(directory, DIRECTORIES)
        if (streq(home, *directory))
            return true;
    ARRAY_EACH(tree, TREES)
        if (path_strip_prefix(home, *tree))
            return true;
    return false;
}

static void find_workload_directories(BaseDirectories *ret)
{
    ret->project = xstrdup("/**");
    ret->managed_directory = xstrdup(MANAGED_DIRECTORY);
    strings_add_unique(&ret->homes, "/root");
    strings_add_unique(&ret->homes, "/home/*");
    ret->home = ret->homes.items[0];
    if (ret->workload != WORKLOAD_HOST)
        return;
    setpwent();
    for (const struct passwd *account; (account = getpwent());) {
        AUTO(free) char *home = path_join("/", account->pw_dir);
        AUTO(free) char *parent = path_join(home, "..");
        AUTO(free) char *pattern = glob_escape(home);
        if (account->pw_dir[0] == '/' && !streq(parent, "/home") && !is_dummy_home(home))
            strings_add_unique(&ret->homes, pattern);
    }
    endpwent();
}

int base_directories_find(const PolicyOptions *options, Diagnostics *diagnostics, BaseDirectories *ret)
{
    if (options->workload) {
        *ret = (BaseDirectories){.workload = options->workload, .environment = options->environment};
        find_workload_directories(ret);
        return 0;
    }
    AUTO(base_directories_clear) BaseDirectories directories = {.environment = options->environment};
    const char *project = options->project ? options->project : ".";
    directories.project = path_resolve(project);
    if (!directories.project)
        return diagnostics_set_errno(diagnostics, negative_errno(-1), "cannot find the project %s", project);
    if (entry_type(AT_FDCWD, directories.project) != DT_DIR)
        return diagnostics_set_error(diagnostics, -ENOTDIR, "the project %s is not a directory", project);
    TRY(find_homes(options->user, &directories, diagnostics));

    directories.git_root = find_git_root(directories.project);
    directories.managed_directory =
        xstrdup(options->managed_directory ? options->managed_directory : MANAGED_DIRECTORY);
    directories.claude_directory = base_directories_get_path(&directories, "CLAUDE_CONFIG_DIR");
    if (!directories.claude_directory)
        directories.claude_directory = path_join(directories.home, ".claude");
    directories.state_directory = find_state_directory(&directories);
    *ret = EXCHANGE(directories, (BaseDirectories){});
    return 0;
}

void base_directories_clear(BaseDirectories *directories)
{
    free(directories->project);
    free(directories->claude_directory);
    free(directories->managed_directory);
    free(directories->state_directory);
    free(directories->git_root);
    free(directories->user);
    strings_clear(&directories->homes);
    strings_clear(&directories->variables);
}
