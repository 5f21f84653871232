/* What the tests of modules share. Each LAB_TEST runs in an empty folder of its own, which is also
 * its $HOME, and has a set of modules that is made from `lab.lookup` at first use. */
#pragma once

#include "replay/modules/names.h"
#include "tests/unit/elf_builder.h"
#include "tests/unit/unit.h"

#define LAB_TEST(name) cmocka_unit_test_setup_teardown(name, lab_setup, lab_teardown)
int lab_setup(void **state);
int lab_teardown(void **state);

extern struct lab {
    struct ur_lookup lookup;
    struct ur_text warnings;
    struct ur_modules *modules;
    struct ur_arena memory;
    const char *folder;
} lab;

struct ur_modules *lab_modules(void);
/* Ends the set, so that the next use makes one from the lookup and the files as they are then. */
void lab_restart(void);

/* These last until the test ends. */
const char *lab_format(const char *format, ...) UR_PRINTF(1);
const char *lab_path(const char *name);

/* Whether a shell command succeeds. Its output goes to standard error. */
bool lab_run(const char *command);
/* These make the folders that they need. */
void lab_write(const char *name, const void *bytes, size_t size);
void lab_write_elf(const char *name, const struct elf_builder *elf);

/* An x86-64 library with 0x100 bytes of code at 0x1000. */
struct elf_builder lab_library(const char *build_id);
/* The bytes of a string, or none for NULL. */
struct ur_build_id lab_build_id(const char *bytes);

/* The module of a new recorded file. A path that starts with '[' is the vDSO's. */
struct ur_module *lab_get(struct ur_file file, uint16_t elf_machine);
struct ur_module *lab_find(const char *path, const char *build_id);
struct ur_module *lab_adopt(const struct elf_builder *elf);
/* The demangled name at an address, or "". */
const char *lab_name_at(struct ur_module *module, uint64_t file_vaddr);
