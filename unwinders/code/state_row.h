/* Turns a state into a row, so that what the code shows is applied and printed like a table.
 * Expressions are put in `arena`. Both return false if the caller's pc or sp is not known. */
#pragma once

#include "unwinders/code/state.h"

/* `state` is that after a return, in terms of the registers at the place that the row is for. */
bool ur_row_from_exit(const struct ur_state *state, const struct ur_arch *arch,
                      struct ur_arena *arena, struct ur_row *row);

/* `state` is that at the place, in terms of the registers at the function's entry. The CFA is
 * based on the register `preferred` if it can be. */
bool ur_row_from_entry(const struct ur_state *state, const struct ur_arch *arch, uint8_t preferred,
                       struct ur_arena *arena, struct ur_row *row);
