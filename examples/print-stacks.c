/* Prints a recording's broken stacks, each with why it broke and what to do.
 *
 *     cc -o print-stacks print-stacks.c $(pkg-config --cflags --libs unwind-replay)
 *     ./print-stacks demo/demo.data.xz demo/sysroot */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unwind-replay.h>

/* Text from a recording may hold control characters. */
static void print_line(FILE *out, const char *label, const char *text)
{
    fputs(label, out);
    for (text = text ? text : "-"; *text; text++)
        fputc(isprint((unsigned char)*text) ? *text : '?', out);
    fputc('\n', out);
}

static void print_sample(const struct ur_replay_sample *sample)
{
    printf("sample %" PRIu64 ": %s\n", sample->number, sample->verdict->cause);
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct ur_replay_frame *frame = sample->frames[i];
        printf("  %#" PRIx64 " %s", frame->pc, frame->method);
        print_line(stdout, frame->trusted ? " " : " (untrusted) ", frame->function);
    }
    for (size_t i = 0; i < sample->backend_count; i++) {
        const struct ur_replay_backend *backend = sample->backends[i];
        printf("  %s %s: %zu frames\n", backend->name, backend->status, backend->frame_count);
    }
    print_line(stdout, "  why: ", sample->verdict->why);
    print_line(stdout, "  fix: ", sample->verdict->fix);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: print-stacks FILE [SYMFS]\n", stderr);
        return 2;
    }
    struct ur_replay_options options = {.size = sizeof options, .symfs = argv[2]};
    struct ur_replay *replay = ur_replay_open(argv[1], &options);
    for (const struct ur_replay_sample *sample; replay && (sample = ur_replay_next(replay));)
        if (strcmp(sample->verdict->cause, "complete") != 0)
            print_sample(sample);
    const char *error = ur_replay_error();
    if (error)
        print_line(stderr, "print-stacks: ", error);
    ur_replay_close(replay);
    return error ? 3 : 0;
}
