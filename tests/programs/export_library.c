/* A shared library that calls back, so that a stack passes through it. */
int through_library(int (*work)(void));

int through_library(int (*work)(void))
{
    return work() + 1;
}
