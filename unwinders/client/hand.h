/* One member of a crew: it sees a batch through, with as many worker processes as that takes. */
#pragma once

#include "unwinders/client/batch.h"
#include "unwinders/client/roster.h"

struct ur_hand {
    struct ur_post *post;
    size_t backend; /* its index in the set */
    const struct ur_batch *batch;
    const struct ur_shared *batch_memory;
    struct ur_worker process;
    bool starting;   /* spawned, and not yet awaited */
    uint32_t images; /* that this process has been given */

    struct ur_arena *arena;
    uint32_t next;      /* the first job without a testimony; where the current run began */
    uint32_t mishaps;   /* workers lost at that job, through no known fault of the job */
    uint32_t progress;  /* the most jobs that the worker has claimed in this run */
    uint32_t idle_ms;   /* since then */
    uint32_t questions; /* likewise */
};

/* Gets a worker on its way, if there is none. */
void ur_hand_wake(struct ur_hand *hand);
void ur_hand_begin(struct ur_hand *hand, struct ur_arena *arena);
/* While it is busy, wait for its process's socket, and call one of the next two. */
bool ur_hand_is_busy(const struct ur_hand *hand);
void ur_hand_listen(struct ur_hand *hand);
void ur_hand_note_silence(struct ur_hand *hand, uint32_t ms);
/* Between batches: ends a worker whose caches have grown too large. */
void ur_hand_rest(struct ur_hand *hand, uint64_t memory_share);
