/* Works under a shared library, in libc, with a secret on its stack. */
#include <string.h>

int through_library(int (*work)(void));

static char block[1 << 20];

__attribute__((noinline)) static int fill(void)
{
    for (int i = 0; i < 1500; i++) {
        memset(block, i, sizeof block);
        __asm__ volatile("" : : "r"(block) : "memory");
    }
    return block[0];
}

int main(void)
{
    char secret[] = "hunter2-hunter2-hunter2-hunter2";
    __asm__ volatile("" : : "r"(secret) : "memory");
    return through_library(fill) == 0;
}
