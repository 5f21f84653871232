/* The macros make other builds of it. */
#include "scene.h"

#ifndef LOCALS
#define LOCALS 24
#endif

#ifdef EXTRA_FUNCTION
FUNCTION void library_extra(void (*callback)(void))
{
    char locals[200];
    for (int i = 0; i < EXTRA_FUNCTION; i++) {
        KEEP(locals);
        callback();
    }
}
#endif

static FUNCTION void library_inner(void (*callback)(void))
{
    char locals[LOCALS];
    KEEP(locals);
    callback();
    SPIN(2);
    callback();
    KEEP(locals);
}

FUNCTION void library_outer(void (*callback)(void))
{
    char locals[LOCALS];
    KEEP(locals);
    library_inner(callback);
    KEEP(locals);
}
