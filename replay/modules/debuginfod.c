#include "replay/modules/debuginfod.h"

#include <errno.h>
#include <stdlib.h>

#if UR_HAVE_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include "replay/base/alloc.h"
#include "replay/modules/build_id.h"

struct ur_debuginfod {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_executable) *find_executable;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
};

static bool bind_function(void *library, const char *name, void *function_pointer)
{
    void *address = dlsym(library, name);
    memcpy(function_pointer, &address, sizeof address);
    return address != NULL;
}

struct ur_debuginfod *ur_debuginfod_create(const struct ur_warner *warner)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls) {
        ur_warn(warner, "--debuginfod has no effect: " DEBUGINFOD_URLS_ENV_VAR " names no server");
        return NULL;
    }
    /* It is never closed: curl's libraries do not survive that. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    struct ur_debuginfod calls;
    if (library && bind_function(library, "debuginfod_begin", &calls.begin) &&
        bind_function(library, "debuginfod_end", &calls.end) &&
        bind_function(library, "debuginfod_find_executable", &calls.find_executable) &&
        bind_function(library, "debuginfod_find_debuginfo", &calls.find_debuginfo)) {
        /* The first client may set up curl, which is not safe once there are threads. */
        calls.end(calls.begin());
        return ur_memdup(&calls, sizeof calls);
    }
    ur_warn(warner, "--debuginfod has no effect: %s", dlerror());
    return NULL;
}

char *ur_debuginfod_fetch(const struct ur_debuginfod *debuginfod, enum ur_fetch what,
                          const struct ur_build_id *id)
{
    /* A client is for one thread at a time, and one download should not hold up another. */
    debuginfod_client *client = debuginfod->begin();
    if (!client)
        return NULL;
    struct ur_build_id readings[UR_BUILD_ID_READINGS];
    size_t count = ur_build_id_readings(id, readings);
    char *path = NULL;
    int result = -ENOENT;
    for (size_t i = 0; i < count && result == -ENOENT; i++)
        result = (what == UR_FETCH_EXECUTABLE ? debuginfod->find_executable
                                              : debuginfod->find_debuginfo)(
            client, readings[i].bytes, readings[i].size, &path);
    debuginfod->end(client);
    if (result < 0) {
        errno = -result;
        return NULL;
    }
    close(result);
    return path;
}

#else

struct ur_debuginfod *ur_debuginfod_create(const struct ur_warner *warner)
{
    ur_warn(warner, "--debuginfod has no effect: this program was built without libdebuginfod");
    return NULL;
}

char *ur_debuginfod_fetch(const struct ur_debuginfod *debuginfod, enum ur_fetch what,
                          const struct ur_build_id *id)
{
    (void)debuginfod, (void)what, (void)id;
    errno = ENOSYS;
    return NULL;
}

#endif

void ur_debuginfod_destroy(struct ur_debuginfod *debuginfod)
{
    free(debuginfod);
}
