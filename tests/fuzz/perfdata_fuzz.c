/* Reads any bytes as a recording. Whatever is exported from it must be readable again. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "replay/perfdata/input.h"
#include "replay/process/recording.h"

static struct ur_source *open_bytes(const void *bytes, size_t size)
{
    struct ur_perf_limits limits = ur_perf_default_limits;
    limits.unpacked_size = 4 << 20;
    if (size % 2) /* so that the sanitizer sees the bounds of what is read */
        limits.mapped_size = 0;
    int fd = memfd_create("recording", 0);
    if (fd < 0 || !ur_write_all(fd, bytes, size))
        abort();
    UR_TEXT(path);
    ur_text_printf(&path, "/proc/self/fd/%d", fd);
    struct ur_error error;
    struct ur_source *source = ur_recording_open_within(path.data, &limits, NULL, &error);
    close(fd);
    return source;
}

static void check_export(const struct ur_text *file)
{
    struct ur_source *source = open_bytes(file->data, file->size);
    if (!source || source->info.sample_count != 1)
        abort();
    source->destroy(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct ur_source *source = open_bytes(bytes, size);
    if (!source)
        return 0;
    struct ur_snapshot snapshot;
    struct ur_error error;
    while (source->next(source, 0, &snapshot, &error) == UR_NEXT_SAMPLE) {
        if (snapshot.index + 1 < source->info.sample_count)
            continue;
        UR_TEXT(file);
        if (ur_recording_extract(source, &file, &error))
            check_export(&file);
        ur_text_cut(&file, 0);
        ur_recording_synthesize(&snapshot, &source->info, &file);
        check_export(&file);
    }
    source->destroy(source);
    return 0;
}
