#include <stdio.h>

#include "base/log.h"
#include "base/path.h"
#include "cli/commands.h"
#include "ipc/sandbox_protocol.h"
#include "os/account.h"
#include "os/file.h"
#include "staging/change_format.h"
#include "staging/review.h"

/* Only for a clear message: a session cannot reach the store. */
static bool is_inside_session(void)
{
    return getenv("CREDGUARD_SESSION") || access(SANDBOX_FILES, F_OK) == 0;
}

/* Returns `path` escaped, and relative to the working directory if it is below that. */
static char *format_path(const char *path)
{
    AUTO(free) char *working_directory = path_make_absolute(".");
    const char *relative_path = path_strip_prefix(path, working_directory);
    return change_format_escape(bytes_from_string(relative_path && *relative_path ? relative_path : path),
                                /* keeps_tabs= */ false);
}

static const char *get_status(ReviewAction action, const ReviewItem *item)
{
    if (action == REVIEW_SHOW)
        return "staged";
    if (item->problem)
        return "refused";
    return action == REVIEW_APPLY ? "applied" : "discarded";
}

static void print_diff_line(const char *line)
{
    Colour colour = *line == '-' ? COLOUR_RED : COLOUR_GREEN;
    if (*line == '-' || *line == '+')
        printf("%s%s%s\n", get_colour_code(colour), line, get_colour_code(COLOUR_NONE));
    else
        puts(line);
}

static void print_item(ReviewAction action, const ReviewItem *item)
{
    AUTO(free) char *path = format_path(item->path);
    printf("%s %s\n", get_status(action, item), path);
    if (item->problem) {
        AUTO(free)
        char *problem = change_format_escape(bytes_from_string(item->problem), /* keeps_tabs= */ false);
        AUTO(free) char *copy_path = format_path(item->copy_path);
        printf("! %s\n! the session's version is %s\n", problem, copy_path);
    }
    VEC_EACH(line, &item->diff)
        print_diff_line(*line);
    if (item->diff.len > 0)
        putchar('\n');
}

static void add_escaped_text(cJSON *object, const char *key, const char *text)
{
    AUTO(free) char *escaped = change_format_escape(bytes_from_string(text), /* keeps_tabs= */ false);
    json_add_text(object, key, escaped);
}

static void print_json(ReviewAction action, const ReviewItems *items)
{
    AUTO(cJSON_Delete) cJSON *report = check_alloc(cJSON_Parse("{\"changes\": []}"));
    VEC_EACH(item, items) {
        cJSON *change = json_append_object(report, "changes");
        add_escaped_text(change, "path", item->path);
        json_add_text(change, "status", get_status(action, item));
        if (item->problem)
            add_escaped_text(change, "problem", item->problem);
        cJSON *diff = json_ensure(change, "diff", /* list= */ true);
        VEC_EACH(line, &item->diff)
            cJSON_AddItemToArray(diff, check_alloc(cJSON_CreateString(*line)));
    }
    print_report(report, nullptr);
}

static void print_text(ReviewAction action, const ReviewItems *items)
{
    VEC_EACH(item, items)
        print_item(action, item);
    if (items->len == 0)
        puts("Nothing is staged.");
    else if (action == REVIEW_SHOW)
        puts("Use credguard review --apply or --discard, with paths or for all.");
    (void)fflush(stdout); /* so that it precedes the errors on standard error */
}

static bool has_item_below(const ReviewItems *items, const char *path)
{
    VEC_EACH(item, items)
        if (path_strip_prefix(item->path, path))
            return true;
    return false;
}

static int get_exit_status(ReviewAction action, const Strings *paths, const ReviewItems *items)
{
    int status = EXIT_SUCCESS;
    VEC_EACH(path, paths) {
        if (has_item_below(items, *path))
            continue;
        log_error("no change is staged at %s", *path);
        status = EXIT_FAILURE;
    }
    VEC_EACH(item, items)
        if (item->problem && action != REVIEW_SHOW)
            status = EXIT_FAILURE;
    return status;
}

static int find_directories(const Options *options, Diagnostics *diagnostics, BaseDirectories *ret)
{
    if (options->apply && options->discard)
        return diagnostics_set_error(diagnostics, -EINVAL, "review takes either --apply or --discard");
    if (is_inside_session())
        return diagnostics_set_error(diagnostics, -EPERM, "review works only outside a session");
    Account account;
    TRY(set_effective_user(options->policy.user, diagnostics, &account));
    TRY(base_directories_find(&options->policy, diagnostics, ret));
    TRY_OR(diagnostics, drop_privileges(account), "cannot give up root");
    return 0;
}

static int review_project(const BaseDirectories *directories, ReviewAction action, const Strings *paths,
                          Diagnostics *diagnostics, ReviewItems *into)
{
    AUTO(staging_store_close) StagingStore store = {};
    int r = staging_store_open(directories, /* create= */ false, &store);
    if (r == -ENOENT)
        return 0;
    TRY_OR(diagnostics, r, "cannot open the staged writes in %s", directories->state_directory);
    TRY_OR(diagnostics, review_run(&store, action, paths, into), "cannot update the staged writes in %s",
           store.path);
    return 0;
}

int command_review(Options *options, Diagnostics *diagnostics)
{
    AUTO(base_directories_clear) BaseDirectories directories = {};
    if (find_directories(options, diagnostics, &directories) < 0)
        return EXIT_BAD_INPUT;
    ReviewAction action = options->apply ? REVIEW_APPLY : REVIEW_SHOW;
    if (options->discard)
        action = REVIEW_DISCARD;
    AUTO(strings_clear) Strings paths = {};
    for (char **operand = options->operands; *operand; operand++) {
        /* An unset shell variable must not select the whole working directory. */
        if (!**operand) {
            diagnostics_set_error(diagnostics, -EINVAL, "review takes no empty PATH");
            return EXIT_BAD_INPUT;
        }
        /* Lexically, so that a session's link cannot redirect it to another entry. */
        strings_append_owned(&paths, path_make_absolute(*operand));
    }

    /* Print after the store's lock is released, so that a pager does not block sessions. */
    AUTO(review_items_clear) ReviewItems items = {};
    int r = review_project(&directories, action, &paths, diagnostics, &items);
    if (options->json)
        print_json(action, &items);
    else if (items.len > 0 || (r >= 0 && paths.len == 0))
        print_text(action, &items);
    return r < 0 ? EXIT_FAILURE : get_exit_status(action, &paths, &items);
}
