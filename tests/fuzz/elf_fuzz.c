/* Takes the input as a module's file, and asks it everything that a replay does. */
#include <stdlib.h>
#include <string.h>

#include "replay/base/alloc.h"
#include "replay/modules/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile size_t sink;

static void touch(struct ur_region region)
{
    if (region.bytes)
        sink += region.bytes[0] + region.bytes[region.size - 1];
}

static void touch_string(const char *string)
{
    sink += string ? strlen(string) : 0;
}

static void ask_about(struct ur_module *module, uint64_t file_vaddr)
{
    touch(ur_module_data(module, file_vaddr));
    touch(ur_module_code(module, file_vaddr, 16));
    struct ur_symbol symbol;
    if (ur_module_symbol(module, file_vaddr, &symbol)) {
        if (file_vaddr < symbol.start || file_vaddr >= symbol.end)
            abort();
        touch_string(symbol.name);
    }
    uint8_t mode;
    ur_module_mode_at(module, file_vaddr, &mode);
    struct ur_source_line lines[4];
    size_t count = ur_module_source_lines(module, file_vaddr, lines, UR_COUNT(lines));
    for (size_t i = 0; i < count; i++) {
        touch_string(lines[i].function);
        touch_string(lines[i].file);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ur_modules *modules = ur_modules_create(&(struct ur_lookup){.sealed = true}, NULL);
    struct ur_file file = {.path = "input"};
    struct ur_module *module =
        ur_modules_adopt(modules, &file, &(struct ur_module){.image = data, .image_size = size});
    touch(module->eh_frame_hdr);
    touch(module->eh_frame);
    touch(module->exidx);
    touch(ur_module_debug_frame(module));
    for (size_t i = 0; i < UR_MIN(module->segment_count, 8U); i++) {
        const struct ur_segment *segment = &module->segments[i];
        struct ur_mapping mapping = {
            .start = 0x10000, .end = 0x12000, .file_offset = segment->file_offset & ~0xfffULL};
        uint64_t bias;
        ur_module_bias_in(module, NULL, &mapping, &bias);
        for (uint64_t part = 0; part <= 8; part++)
            ask_about(module, segment->file_vaddr + segment->memory_size / 8 * part);
    }
    ur_modules_destroy(modules);
    return 0;
}
