/* Generates small functions that call each other, and describes them in a jitdump with unwind
 * records. The argument is the distance between them. ./truth gets their return addresses. */
#define _GNU_SOURCE
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "scene.h"

enum { FUNCTIONS = 3, CODE_SIZE = 16, CALL_END = 9, CODE_LOAD = 0, UNWINDING_INFO = 4 };

static FILE *dump;

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, dump)

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* perf inject puts .eh_frame right after the code, and .eh_frame_hdr after that. */
static void put_unwinding_info(uint8_t frame_size)
{
    enum { CIE = 24, FDE = 24, FRAME = CIE + FDE + 4, HEADER = 20, ALL = FRAME + HEADER };
    PUT(uint32_t, UNWINDING_INFO, 40 + ALL);
    PUT(uint64_t, now(), ALL, HEADER, ALL);
    PUT(uint32_t, CIE - 4, 0);
    PUT(uint8_t, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0);
    PUT(int32_t, FDE - 4, CIE + 4, -(CODE_SIZE + CIE + 8), CODE_SIZE);
    PUT(uint8_t, 0, 0x44, 0x0e, frame_size + 8, 0x49, 0x0e, 8, 0);
    PUT(uint32_t, 0);
    PUT(uint8_t, 1, 0x1b, 0x03, 0x3b);
    PUT(int32_t, -(FRAME + 4), 1, -(CODE_SIZE + FRAME), CIE - FRAME);
}

/* It calls `target`, or with none, the function in rdi. */
static void generate(uint8_t *at, int index, const uint8_t *target)
{
    uint8_t size = 8 + 16 * index;
    /* sub $size, %rsp; nopl (%rax); call *%rdi; add $size, %rsp; ret */
    uint8_t code[CODE_SIZE] = {0x48, 0x83, 0xec, size, 0x0f, 0x1f, 0x00,
                               0xff, 0xd7, 0x48, 0x83, 0xc4, size, 0xc3};
    if (target) {
        code[4] = 0xe8;
        memcpy(code + 5, &(int32_t){target - (at + CALL_END)}, 4);
    }
    memcpy(at, code, sizeof code);
    put_unwinding_info(size);
    char name[8];
    snprintf(name, sizeof name, "jitted%c", '0' + index);
    PUT(uint32_t, CODE_LOAD, 56 + sizeof name + sizeof code);
    PUT(uint64_t, now());
    PUT(uint32_t, getpid(), getpid());
    PUT(uint64_t, (uintptr_t)at, (uintptr_t)at, sizeof code, index);
    fwrite(name, sizeof name, 1, dump);
    fwrite(code, sizeof code, 1, dump);
}

static FUNCTION void leaf(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;)
        SPIN(200000);
}

int main(int argc, char **argv)
{
    char name[32];
    snprintf(name, sizeof name, "jit-%d.dump", getpid());
    FILE *truth = fopen("truth", "w");
    if (argc != 2 || !truth || !(dump = fopen(name, "w+")))
        return 1;
    PUT(uint32_t, 0x4a695444, 1, 40, EM_X86_64, 0, getpid());
    PUT(uint64_t, now(), 0);
    /* This mapping is how perf learns of the file. */
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);

    int distance = atoi(argv[1]);
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < FUNCTIONS; i++) {
        uint8_t *at = code + i * distance;
        generate(at, i, i + 1 < FUNCTIONS ? at + distance : NULL);
        fprintf(truth, "%p\n", at + CALL_END);
    }
    ((void (*)(void (*)(void)))code)(leaf);
    return fclose(dump) || fclose(truth);
}
