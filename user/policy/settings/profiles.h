/* The built-in settings for one tool or agent, in policy/profiles. Beside "sandbox", such a file can have:
 *
 *     names     hosts and directories to look up in the user's variables and files. "sandbox" can use them as
 *               ${NAME}, ${NAME.port} or ${NAME.pattern}; an entry that uses an undefined one is removed.
 *               ${encodedProject}, ${encodedGitRoot} and ${encodedMainWorkTree} are those directories as
 * Claude Code names them below ~/.claude/projects env       variables for the session state     an agent's
 * state directory: its "default" path in the home, and the "variable" that relocates it. The session has the
 * project's own there, and in it the user's files that "show" names. "socketDirectoryPrefix", followed by the
 * user ID, is a directory of the session alone create    directories (null) and files that must exist, so
 * that a rule can apply to them isAgent   its files are masked only in a session that runs this agent
 *     ownSandbox
 *               for an agent that runs its commands in bubblewrap: true, or the "setting" that turns that on,
 *               with the agent's own "allowRead" and "copies"; see agent_sandbox.h
 */
#pragma once

#include "base/json.h"
#include "policy/base_directories.h"

#define PROFILE_NAMES "github gitlab npm pypi aws claude codex gemini"

typedef struct {
    char *path;
    char *content; /* NULL for a directory */
} ProfileFile;

/* What profiles need beside their settings. session/profile_setup.h creates the files. */
typedef struct {
    Strings variables; /* "NAME=value" entries for the session */
    VEC(ProfileFile) files;
} ProfileRequirements;

void profile_requirements_clear(ProfileRequirements *requirements);
#define profile_requirements_clear_auto profile_requirements_clear

/* Sets *ret, which the caller frees, to the profile with its references substituted, and without the masks
 * that would find no secret on this host. */
int profile_resolve(const char *name, const BaseDirectories *directories, Diagnostics *diagnostics,
                    cJSON **ret);

/* Appends the settings of each of `names` to options->profile_texts, and unless `requirements` is NULL, what
 * else they need to *requirements. */
int profiles_add(const Strings *names, PolicyOptions *options, Diagnostics *diagnostics,
                 ProfileRequirements *requirements);

/* Whether some profile contains the name `variable`, and so may mask it. */
bool profiles_contain_variable(const char *variable);
