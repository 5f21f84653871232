/* Spends its time in two leaves, one compiled and one generated, under as many calls as asked. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef void leaf(long rounds);

static volatile long sink;

__attribute__((noipa)) static void touch(void)
{
    sink++;
}

/* The call makes it keep a frame. */
__attribute__((noipa)) static void compiled(long rounds)
{
    touch();
    while (rounds--)
        sink++;
}

static leaf *generate(void)
{
#ifdef __x86_64__
    /* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
    static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED)
        return (leaf *)memcpy(page, code, sizeof code);
#endif
    return compiled;
}

__attribute__((noipa)) static void run(leaf *work, int depth)
{
    if (depth)
        run(work, depth - 1);
    else
        work(30000000);
    sink++;
}

int main(int argc, char **argv)
{
    int depth = argc > 1 ? atoi(argv[1]) : 0;
    run(compiled, depth);
    run(generate(), depth);
    return 0;
}
