#include "tests/unit/module_lab.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct lab lab;

int lab_setup(__attribute__((unused)) void **state)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = (char *)lab_format("%s/modules-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return -1;
    UR_AUTO_FREE char *real = getcwd(NULL, 0);
    lab.folder = lab_format("%s", real);
    return setenv("HOME", lab.folder, 1) || unsetenv("PERF_BUILDID_DIR");
}

int lab_teardown(__attribute__((unused)) void **state)
{
    lab_restart();
    UR_TEXT(command);
    ur_text_add(&command, "rm -rf ");
    ur_text_shell(&command, lab.folder);
    bool removed = chdir("/") == 0 && lab_run(command.data);
    ur_text_deinit(&lab.warnings);
    ur_arena_deinit(&lab.memory);
    lab = (struct lab){0};
    return removed ? 0 : -1;
}

static void keep_warning(void *warnings, const char *message)
{
    ur_text_printf(warnings, "%s\n", message);
}

struct ur_modules *lab_modules(void)
{
    if (!lab.modules)
        lab.modules = ur_modules_create(
            &lab.lookup, &(struct ur_warner){.warn = keep_warning, .context = &lab.warnings});
    return lab.modules;
}

void lab_restart(void)
{
    ur_modules_destroy(lab.modules);
    lab.modules = NULL;
}

const char *lab_format(const char *format, ...)
{
    UR_TEXT(text);
    va_list arguments;
    va_start(arguments, format);
    ur_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return ur_arena_strdup(&lab.memory, ur_text_string(&text));
}

const char *lab_path(const char *name)
{
    return lab_format("%s/%s", lab.folder, name);
}

bool lab_run(const char *command)
{
    return system(lab_format("{ %s; } >&2", command)) == 0; // NOLINT(cert-env33-c)
}

void lab_write(const char *name, const void *bytes, size_t size)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
        mkdir(lab_format("%.*s", (int)(slash - name), name), 0700);
    unlink(name);
    FILE *file = fopen(name, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void lab_write_elf(const char *name, const struct elf_builder *elf)
{
    struct ur_text image = elf_build(elf);
    lab_write(name, image.data, image.size);
    ur_text_deinit(&image);
}

struct elf_builder lab_library(const char *build_id)
{
    struct elf_builder elf = {.machine = EM_X86_64, .word_size = 8, .build_id = build_id};
    elf_add_text(&elf, 0x1000, NULL, 0x100);
    return elf;
}

struct ur_build_id lab_build_id(const char *bytes)
{
    struct ur_build_id id = {0};
    for (; bytes && bytes[id.size]; id.size++)
        id.bytes[id.size] = bytes[id.size];
    return id;
}

struct ur_module *lab_get(struct ur_file file, uint16_t elf_machine)
{
    struct ur_mapping mapping = {.file = &file,
                                 .kind = file.path[0] == '[' ? UR_MAPPING_VDSO : UR_MAPPING_FILE};
    return ur_modules_get(lab_modules(), &mapping, elf_machine);
}

struct ur_module *lab_find(const char *path, const char *build_id)
{
    return lab_get((struct ur_file){.path = path, .build_id = lab_build_id(build_id)}, 0);
}

struct ur_module *lab_adopt(const struct elf_builder *elf)
{
    struct ur_text image = elf_build(elf);
    struct ur_module given = {.image = (uint8_t *)image.data, .image_size = image.size};
    struct ur_module *module =
        ur_modules_adopt(lab_modules(), &(struct ur_file){.path = "/a"}, &given);
    ur_text_deinit(&image);
    assert_int_equal(module->status, UR_MODULE_FOUND);
    return module;
}

const char *lab_name_at(struct ur_module *module, uint64_t file_vaddr)
{
    struct ur_symbol symbol;
    return ur_module_symbol(module, file_vaddr, &symbol) ? symbol.name : "";
}
