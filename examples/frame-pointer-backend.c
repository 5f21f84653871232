/* A backend for unwind-replay that follows frame pointers, as the kernel does for `perf record -g`.
 * Next to the libraries, it shows what a profile would look like without unwind tables.
 *
 *     cc -o frame-pointer frame-pointer-backend.c $(pkg-config --cflags --libs \
 *         unwind-replay-backend)
 *     unwind-replay perf.data --sample 0 --backend libdw,./frame-pointer
 */
#include <elf.h>

#include <unwind-replay-backend.h>

/* The DWARF number of the register that heads the chain. */
static unsigned fp_register;

static bool start(uint16_t elf_machine, struct ur_backend_about *about)
{
    about->version = "1.0";
    about->limits = "needs code built with -fno-omit-frame-pointer";
    switch (elf_machine) {
    case EM_X86_64:
        fp_register = 6;
        return true;
    case EM_386:
        fp_register = 5;
        return true;
    case EM_AARCH64:
        fp_register = 29;
        return true;
    default:
        /* On ARM32, no two compilers lay out the record alike. */
        return false;
    }
}

/* What a function's prologue saves, where its frame pointer points. */
struct record {
    uint64_t callers_fp;
    uint64_t return_address;
};

static bool read_record(struct ur_job *job, uint64_t fp, struct record *record)
{
    size_t word = job->word_size;
    if (!ur_job_read(job, fp, word, &record->callers_fp) ||
        !ur_job_read(job, fp + word, word, &record->return_address))
        return false;
    record->return_address &= job->pointer_mask;
    return true;
}

/* Returns why the walk ended early, or NULL. */
static const char *follow_chain(struct ur_job *job, uint64_t fp)
{
    uint64_t floor = job->registers[job->sp_register];
    while (fp) {
        ur_job_note_register(job, fp_register, fp);
        if (fp < floor || fp % job->word_size)
            return "not a frame pointer";
        struct record record;
        if (!read_record(job, fp, &record))
            return "the record is not in the dump";
        if (!record.return_address)
            break;
        if (!ur_job_find_code(job, record.return_address - 1))
            return "the return address is not in code";
        /* The caller's sp is not known: on AArch64 the record may lie anywhere in the frame. */
        if (!ur_job_add_frame(job, record.return_address, 0, UR_BY_FRAME_POINTER))
            return "too many frames";
        floor = fp + 2 * (uint64_t)job->word_size;
        fp = record.callers_fp;
    }
    return NULL;
}

static void unwind(struct ur_job *job)
{
    ur_job_add_frame(job, job->registers[job->pc_register], job->registers[job->sp_register],
                     UR_BY_CONTEXT);
    const char *problem = job->known_registers >> fp_register & 1
                              ? follow_chain(job, job->registers[fp_register])
                              : "the frame pointer was not recorded";
    if (problem)
        ur_job_finish(job, UR_JOB_FAILED, problem);
    else
        ur_job_finish(job, UR_JOB_SUCCEEDED, "end of the chain");
}

int main(void)
{
    static const struct ur_backend backend = {
        .size = sizeof backend,
        .name = "frame-pointer",
        .start = start,
        .unwind = unwind,
    };
    return ur_backend_main(&backend);
}
