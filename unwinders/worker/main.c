/* A worker's main loop, and its last words when the backend crashes or hangs. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "unwinders/worker/job.h"

static struct ur_wire_output *output;
static volatile sig_atomic_t ticks_left; /* for the job in hand; 0 between jobs */

/* Exiting leaves no core, and no line in the kernel's log or from qemu. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code > 0 || info->si_pid == getpid())
        output->last_signal = (uint32_t)number;
    _exit(128 + number);
}

static void on_tick(int number)
{
    if (ticks_left && --ticks_left == 0) {
        output->last_signal = (uint32_t)number;
        _exit(128 + number);
    }
}

static void catch_faults_and_hangs(void)
{
    static char spare_stack[1 << 16];
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &fault, NULL);

    struct timeval tick = {.tv_usec = UR_WIRE_TICK_MS * 1000L};
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);
}

static void set_limits(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void *map_and_close(int fd, size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static void tell(char *field, size_t size, const char *string)
{
    snprintf(field, size, "%s", string ? string : "");
}

static bool start(const struct ur_backend *backend, uint16_t elf_machine)
{
    struct ur_backend_about about = {.size = sizeof about};
    bool supported = backend->start(elf_machine, &about);
    struct ur_wire_about *told = &output->about;
    tell(told->name, sizeof told->name, backend->name);
    tell(told->version, sizeof told->version, about.version);
    tell(told->limits, sizeof told->limits, about.limits);
    tell(told->library, sizeof told->library, about.library);
    return supported;
}

static void run(const struct ur_backend *backend, const struct ur_wire_batch *batch, uint32_t first,
                int ticks)
{
    struct ur_job_room room = {output->results, output->frames, output->notes};
    for (uint32_t index = first; index < batch->job_count; index++, room.result++) {
        if (room.frames - output->frames > UR_WIRE_FRAMES - UR_WIRE_JOB_FRAMES ||
            room.notes - output->notes > UR_WIRE_NOTES - UR_WIRE_JOB_NOTES)
            return;
        *room.result = (struct ur_wire_result){0};
        output->begun++;
        ticks_left = ticks;
        atomic_signal_fence(memory_order_seq_cst);
        ur_job_run(backend, batch, index, room);
        ticks_left = 0;
        atomic_signal_fence(memory_order_seq_cst);
        output->finished++;
        room.frames += room.result->frame_count;
        room.notes += room.result->note_count;
    }
}

int ur_backend_main(const struct ur_backend *backend)
{
    struct ur_wire_message message;
    int fds[UR_WIRE_MAX_FDS];
    if (!ur_wire_receive(UR_WIRE_SOCKET, &message, fds) || message.type != UR_WIRE_START) {
        fprintf(stderr, "This is the %s backend. Name it to unwind-replay with --backend.\n",
                backend->name);
        return 2;
    }
    struct ur_wire_message answer = {.type = UR_WIRE_READY, .number = UR_WIRE_VERSION};
    const struct ur_wire_batch *batch = NULL;
    if (message.number == UR_WIRE_VERSION) {
        batch = map_and_close(fds[0], sizeof *batch, PROT_READ);
        output = map_and_close(fds[1], sizeof *output, PROT_READ | PROT_WRITE);
        if (!batch || !output) {
            perror("cannot map the shared memory");
            return EXIT_FAILURE;
        }
        set_limits();
        catch_faults_and_hangs();
        answer.value = start(backend, (uint16_t)message.value);
    }
    /* The client reads standard error only to tell why a worker did not start. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    while (ur_wire_send(UR_WIRE_SOCKET, &answer, NULL, 0) && batch &&
           ur_wire_receive(UR_WIRE_SOCKET, &message, NULL) && message.type == UR_WIRE_RUN) {
        run(backend, batch, message.number, (int)message.value);
        answer.type = UR_WIRE_DONE;
    }
    return EXIT_SUCCESS;
}
