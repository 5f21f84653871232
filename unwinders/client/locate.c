#include "unwinders/client/locate.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "replay/base/text.h"
#include "unwinders/client/layout.h"

/* As deep as lib/x86_64-linux-gnu or tests/unit, with one to spare. */
enum { MAX_LEVELS = 4 };

/* The program or the shared library that this code is part of. */
static char *own_path(void)
{
    static const char marker = 0;
    Dl_info info;
    struct link_map *object = NULL;
    bool is_library =
        dladdr1(&marker, &info, (void **)&object, RTLD_DL_LINKMAP) && object && *object->l_name;
    return realpath(is_library ? object->l_name : "/proc/self/exe", NULL);
}

/* The search goes up into folders such as /tmp, where anybody may have put a program. */
static char *try_folder(const char *root, const char *folder, uid_t owner)
{
    UR_TEXT(path);
    ur_text_printf(&path, "%s/%s", root, folder);
    size_t folder_size = path.size;
    struct stat status;
    if (stat(path.data, &status) || (status.st_uid != owner && status.st_uid != 0))
        return NULL;
    ur_text_add(&path, "/unwind-replay-libdw");
    if (stat(path.data, &status))
        return NULL;
    ur_text_cut(&path, folder_size);
    return ur_strdup(path.data);
}

char *ur_locate_workers(void)
{
    const char *chosen = secure_getenv("UNWIND_REPLAY_WORKERS");
    if (chosen && *chosen)
        return ur_strdup(chosen);
    UR_AUTO_FREE char *root = own_path();
    struct stat own;
    char *found = NULL;
    if (root && stat(root, &own) == 0) {
        char *slash;
        for (int level = 0; !found && level < MAX_LEVELS && (slash = strrchr(root, '/')); level++) {
            *slash = '\0';
            found = try_folder(root, UR_WORKERS_BUILT, own.st_uid);
            if (!found)
                found = try_folder(root, UR_WORKERS_IN_PREFIX, own.st_uid);
        }
    }
    return found ? found : try_folder("", UR_WORKERS_INSTALLED, 0);
}
