/* Memory that is shared with workers. Its size is sealed, so no worker can make it fault. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed one is empty. */
struct ur_shared {
    void *memory;
    size_t size;
    int fd;
};

/* False with errno set. */
bool ur_shared_init(struct ur_shared *shared, size_t size, bool workers_may_write);
/* Keeps the memory, which no further worker can then be given. */
void ur_shared_close(struct ur_shared *shared);
void ur_shared_deinit(struct ur_shared *shared);
