/* Recognises sigreturn trampolines by their bytes. For the architectures' tables. */
#pragma once

#include <string.h>

#include "replay/arch/arch.h"

/* A list of these ends in one without code. */
struct ur_trampoline {
    const char *code;
    size_t size;
    const struct ur_signal_frame *frame;
};

#define UR_TRAMPOLINE(code, frame)    \
    {                                 \
        code, sizeof(code) - 1, frame \
    }

static inline const struct ur_signal_frame *ur_trampoline_match(const struct ur_trampoline *list,
                                                                const uint8_t *code, size_t size)
{
    for (; list->code; list++)
        if (size >= list->size && memcmp(code, list->code, list->size) == 0)
            return list->frame;
    return NULL;
}
