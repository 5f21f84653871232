/* Executes the program that its first argument names, with the remaining arguments. */
#include <unistd.h>

int main(int argc, char **argv)
{
    return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
