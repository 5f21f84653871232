/* Work that the first thread to need it does, while the others that need it wait. Afterwards it
 * costs one load. A zeroed one is not done yet.
 *
 *     if (ur_once_begin(&once)) { work(); ur_once_end(&once); } */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct ur_once {
    atomic_bool done;
    pthread_mutex_t lock; /* PTHREAD_MUTEX_INITIALIZER is all zeros on Linux */
};

static inline bool ur_once_begin(struct ur_once *once)
{
    if (atomic_load_explicit(&once->done, memory_order_acquire))
        return false;
    pthread_mutex_lock(&once->lock);
    if (!once->done)
        return true;
    pthread_mutex_unlock(&once->lock);
    return false;
}

static inline void ur_once_end(struct ur_once *once)
{
    once->done = true;
    pthread_mutex_unlock(&once->lock);
}
