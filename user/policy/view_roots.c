#include "policy/view_roots.h"

void session_view_clear(SessionView *view)
{
    VEC_EACH(root, &view->roots) {
        free(root->path);
        free(root->storage_path);
    }
    free(view->roots.items);
    strings_clear(&view->shown_paths);
    strings_clear(&view->shown_links);
    strings_clear(&view->hidden_directories);
}
