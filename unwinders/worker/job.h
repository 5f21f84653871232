/* Running a backend on one job, and writing down what it does as it happens. */
#pragma once

#include "unwinders/worker/protocol.h"
#include "unwinders/worker/unwind-replay-backend.h"

/* Where a job's results go. There is room for the most frames and notes that it may have. */
struct ur_job_room {
    struct ur_wire_result *result; /* zeroed */
    struct ur_wire_frame *frames;
    struct ur_wire_note *notes;
};

void ur_job_run(const struct ur_backend *backend, const struct ur_wire_batch *batch, uint32_t index,
                struct ur_job_room room);
