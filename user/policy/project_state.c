#include "policy/project_state.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/path.h"

char *project_state_get_path(const BaseDirectories *directories, ProjectStateKind kind)
{
    static const char *const NAMES[] = {[PROJECT_STATE_HOME] = "homes",
                                        [PROJECT_STATE_TEMPORARY] = "tmp",
                                        [PROJECT_STATE_STAGED] = "staged",
                                        [PROJECT_STATE_DOTENV] = "dotenv"};
    const char *project = base_directories_get_root(directories);
    return xasprintf("%s/%s/%.40s-%016" PRIx64, directories->state_directory, NAMES[kind],
                     strrchr(project, '/') + 1, hash_string(project));
}
