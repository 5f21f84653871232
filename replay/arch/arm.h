/* ARM32's registers and decoder. See struct ur_arch. */
#pragma once

#include "replay/arch/arch.h"

enum { UR_ARM_SP = 13, UR_ARM_LR, UR_ARM_PC };
