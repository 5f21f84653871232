#include "unwinders/libunwind/version.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef UR_LIBUNWIND_FOLDER

/* It is linked statically. */
void ur_unw_identify(struct ur_backend_about *about)
{
    about->version = UR_LIBUNWIND_VERSION;
}

#else

static char version[64];

static bool read_version(const char *folder, const char *subfolder)
{
    char line[PATH_MAX + 64];
    snprintf(line, sizeof line, "%s/%s/libunwind-generic.pc", folder, subfolder);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, "Version: %63s", version) == 1;
    fclose(file);
    return found;
}

void ur_unw_identify(struct ur_backend_about *about)
{
    about->version = UR_LIBUNWIND_VERSION;
    Dl_info library;
    char folder[PATH_MAX], built_with[PATH_MAX];
    if (!dladdr(unw_local_addr_space, &library) || !realpath(library.dli_fname, folder))
        return;
    about->library = library.dli_fname;
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    /* Its pkg-config file is here once it is installed, or there in its build tree. */
    if (read_version(folder, "pkgconfig") || read_version(folder, "..")) {
        about->version = version;
    } else if (!realpath(UR_LIBUNWIND_FOLDER, built_with) || strcmp(folder, built_with) != 0) {
        snprintf(version, sizeof version, "%.63s", name);
        about->version = version;
    }
}

#endif
