#include "tests/unit/scripted_backend.h"

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unwinders/worker/protocol.h"
#include "unwinders/worker/unwind-replay-backend.h"

static volatile bool always = true;

static int descend(const volatile char *above) // NOLINT(misc-no-recursion): that is its purpose
{
    volatile char here[256] = {*above};
    return always ? descend(here) + here[1] : 0;
}

static char *take_pages(size_t size, int protection)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static void add_frames(struct ur_job *job, uint64_t period)
{
    uint64_t word;
    for (uint64_t i = 0; ur_job_read(job, job->stack_address, 1, &word); i++)
        if (!ur_job_add_frame(job, 0x2000 + i % period, 0x8000 + i % period, UR_BY_GUESS))
            break;
}

static void unwind(struct ur_job *job)
{
    const uint64_t *registers = job->registers;
    ur_job_add_frame(job, registers[job->pc_register], 0, UR_BY_CONTEXT);
    switch (registers[0]) {
    case FAULT:
        *(volatile char *)take_pages(1, PROT_NONE) = 1;
        break;
    case ABORT:
        abort();
    case OVERFLOW:
        descend("");
        break;
    case SPIN:
        while (always)
            continue;
        break;
    case SIGNAL_AND_SLEEP:
        kill((pid_t)registers[1], SIGUSR1);
        /* fall through */
    case SLEEP:
        while (always)
            pause();
        break;
    case QUIT:
        _exit(7);
    case DIE_ONCE:
        if (registers[1] == (uint64_t)getpid())
            kill(getpid(), (int)registers[2]);
        break;
    case BABBLE:
        ur_wire_send(UR_WIRE_SOCKET, &(struct ur_wire_message){.type = 1}, NULL, 0);
        pause();
        break;
    case CIRCLE:
    case CLIMB:
        add_frames(job, registers[0] == CIRCLE ? 2 : UINT64_MAX);
        break;
    case HOARD:
        take_pages(registers[1] << 20, PROT_READ | PROT_WRITE);
        break;
    default:
        break;
    }
    ur_job_add_frame(job, (uint64_t)getpid(), 0, UR_BY_SCAN);
    ur_job_finish(job, UR_JOB_SUCCEEDED, "done");
}

static bool start(uint16_t elf_machine, struct ur_backend_about *about)
{
    about->version = "7";
    return elf_machine != EM_ARM;
}

int main(void)
{
    return ur_backend_main(
        &(struct ur_backend){sizeof(struct ur_backend), "scripted", start, unwind});
}
