#include "replay/api/sized.h"

#include <string.h>

#include "replay/base/alloc.h"

enum { LARGEST = 4096 };

bool ur_sized_copy(void *ours, size_t our_size, const void *theirs, const char *name,
                   struct ur_error *error)
{
    size_t size;
    memcpy(&size, theirs, sizeof size);
    if (!size || size % sizeof size || size > LARGEST)
        return ur_fail(error, UR_ERROR_USAGE, "%s: size is %zu; set it to the structure's sizeof",
                       name, size);
    for (size_t at = our_size; at < size; at++)
        if (((const uint8_t *)theirs)[at])
            return ur_fail(error, UR_ERROR_USAGE,
                           "%s: byte %zu is set, in a field that version " UR_VERSION " lacks",
                           name, at);
    memset(ours, 0, our_size);
    memcpy(ours, theirs, UR_MIN(size, our_size));
    return true;
}
