// Throws through a destructor.
#include <unistd.h>

#include "scene.h"

struct Guard {
    FUNCTION ~Guard()
    {
        SPIN(2);
    }
};

static FUNCTION void thrower()
{
    throw 1;
}

static FUNCTION void guarded()
{
    Guard guard;
    thrower();
}

int main()
{
    try {
        guarded();
    } catch (int) {
        _exit(0);
    }
    return 1;
}
