/* A coroutine whose stack lies inside the main one, as in makecontext's manual. */
#include <ucontext.h>

static volatile int count;

static void body(void)
{
    count++;
}

int main(void)
{
    char stack[4096];
    static ucontext_t back, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &back;
    makecontext(&coroutine, body, 0);
    return swapcontext(&back, &coroutine);
}
