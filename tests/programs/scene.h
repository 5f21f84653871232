/* For programs whose stacks the tests know. */
#pragma once

/* Keeps a function whole, under its own name, with the usual calling convention. */
#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif

/* Keeps an object on the stack. After a call, it also keeps that from becoming a jump. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#define SPIN(count) for (volatile long spins = (count); spins; spins--)
