/* Calls through layers_library.c and back. */
#include "scene.h"

void library_outer(void (*callback)(void));

static FUNCTION void leaf(void)
{
    SPIN(2);
}

static FUNCTION void caller(void)
{
    library_outer(leaf);
    KEEP(0);
}

int main(void)
{
    caller();
    return 0;
}
