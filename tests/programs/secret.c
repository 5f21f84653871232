/* Keeps a secret on its stack and in a register, below a few frames with telling names. */
#include <stdint.h>
#include <unistd.h>

#include "scene.h"

#define SECRET 0x5ec2e75ec2e75ec2

static FUNCTION void confidential_leaf(uint64_t in_register)
{
    KEEP(in_register);
}

static FUNCTION void confidential_caller(uint64_t seed)
{
    volatile uint64_t key[8];
    /* Worked out at run time, so that it is not in the code. */
    for (int i = 0; i < 8; i++)
        key[i] = seed ^ ~SECRET;
    confidential_leaf(key[0]);
    KEEP(key);
}

int main(void)
{
    confidential_caller(UINT64_MAX);
    _exit(0);
}
