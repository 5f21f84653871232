#include "unwinders/client/shared.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

bool ur_shared_init(struct ur_shared *shared, size_t size, bool workers_may_write)
{
    int fd = memfd_create("unwind-replay", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return false;
    void *memory = ftruncate(fd, (off_t)size)
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        close(fd);
        return false;
    }
    /* Before Linux 5.1 this seal is refused. We never read back what we write for the workers. */
    if (!workers_may_write)
        fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    *shared = (struct ur_shared){memory, size, fd};
    return true;
}

void ur_shared_close(struct ur_shared *shared)
{
    if (shared->fd >= 0)
        close(shared->fd);
    shared->fd = -1;
}

void ur_shared_deinit(struct ur_shared *shared)
{
    if (shared->memory) {
        munmap(shared->memory, shared->size);
        ur_shared_close(shared);
    }
    *shared = (struct ur_shared){0};
}
