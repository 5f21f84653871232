/* Answering what a worker asks about an address: the mapping, its file, its .debug_frame. */
#pragma once

#include "unwinders/client/batch.h"

/* False if `question` is none, or the answer cannot be sent. */
bool ur_answer(const struct ur_batch *batch, int socket, const struct ur_wire_message *question);
