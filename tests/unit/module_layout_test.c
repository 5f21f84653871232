#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "tests/unit/module_lab.h"

#define NO_FIT UINT64_MAX
enum { BASE = 0x50000000 };

static uint64_t bias_of(const struct ur_module *module, uint64_t start, uint64_t size,
                        uint64_t file_offset)
{
    struct ur_mapping mapping = {
        .start = start, .end = start + size, .file_offset = file_offset, .executable = true};
    uint64_t bias;
    return ur_module_bias_in(module, NULL, &mapping, &bias) ? bias : NO_FIT;
}

static void add_load(struct elf_builder *elf, uint32_t flags, uint64_t offset, uint64_t address,
                     uint64_t size)
{
    elf_add_segment(elf, (struct elf_segment){PT_LOAD, flags, offset, address, size, size});
}

TEST(a_mapping_may_be_split_or_merged_but_not_of_another_file)
{
    struct elf_builder elf = {.machine = EM_X86_64, .word_size = 8};
    add_load(&elf, PF_R, 0, 0, 0x800);
    add_load(&elf, PF_R | PF_X, 0x1000, 0x1000, 0x2800);
    add_load(&elf, PF_R, 0x4000, 0x4000, 0x2800);
    struct ur_module *module = lab_adopt(&elf);
    assert_int_equal(bias_of(module, BASE + 0x1000, 0x3000, 0x1000), BASE);
    assert_int_equal(bias_of(module, BASE + 0x2000, 0x1000, 0x2000), BASE);
    assert_int_equal(bias_of(module, BASE, 0x7000, 0), BASE);
    assert_int_equal(bias_of(module, BASE + 0x1000, 0x6000, 0x1000), BASE);
    assert_int_equal(bias_of(module, BASE + 0x1000, 0x4000, 0x1000), NO_FIT);
    assert_int_equal(bias_of(module, BASE + 0x1000, 0x9000, 0x1000), NO_FIT);
    assert_int_equal(bias_of(module, BASE + 0x4000, 0x1000, 0x4000), NO_FIT);
}

TEST(segments_may_share_a_page_of_the_file)
{
    struct elf_builder elf = {.machine = EM_X86_64, .word_size = 8};
    add_load(&elf, PF_R, 0, 0, 0x600);
    add_load(&elf, PF_R | PF_X, 0x600, 0x1600, 0xb00);
    add_load(&elf, PF_R | PF_X, 0x1100, 0x800100, 0x100);
    struct ur_module *module = lab_adopt(&elf);
    assert_int_equal(bias_of(module, BASE + 0x1000, 0x2000, 0), BASE);
    assert_int_equal(bias_of(module, BASE + 0x800000, 0x1000, 0x1000), BASE);
}

TEST(a_fixed_program_has_no_bias)
{
    struct elf_builder elf = {.machine = EM_X86_64, .word_size = 8, .type = ET_EXEC};
    add_load(&elf, PF_R | PF_X, 0x200, 0x401200, 0x100);
    add_load(&elf, PF_R | PF_X, 0x300, 0x900300, 0x100);
    struct ur_module *module = lab_adopt(&elf);
    assert_int_equal(bias_of(module, 0x401000, 0x1000, 0), 0);
    assert_int_equal(bias_of(module, 0x900000, 0x1000, 0), 0);
    assert_int_equal(bias_of(module, BASE, 0x1000, 0), NO_FIT);
}

TEST(a_fixed_program_may_map_a_piece_of_itself_again)
{
    struct elf_builder elf = {.machine = EM_X86_64, .word_size = 8, .type = ET_EXEC};
    add_load(&elf, PF_R | PF_X, 0x1000, 0x401000, 0x4000);
    assert_int_equal(bias_of(lab_adopt(&elf), BASE, 0x1000, 0x3000), BASE - 0x403000);
}

TEST(pages_may_be_larger)
{
    struct elf_builder elf = {.machine = EM_AARCH64, .word_size = 8};
    add_load(&elf, PF_R, 0, 0, 0x5600);
    add_load(&elf, PF_R | PF_X, 0x5600, 0x15600, 0x300);
    struct ur_module *module = lab_adopt(&elf);
    assert_int_equal(bias_of(module, BASE + 0x15000, 0x1000, 0x5000), BASE);
    assert_int_equal(bias_of(module, BASE + 0x14000, 0x4000, 0x4000), BASE);
    assert_int_equal(bias_of(module, BASE + 0x10000, 0x10000, 0), BASE);
}

TEST(a_jit_image_has_its_tables_outside_any_segment)
{
    for (int loads = 0; loads <= 1; loads++) {
        struct elf_builder elf = {.machine = EM_X86_64, .word_size = 8};
        elf_add_text(&elf, 0x80, "\x55\x5d\xc3", 3);
        elf.segment_count = loads;
        elf_add_section(&elf, (struct elf_section){.name = ".eh_frame",
                                                   .flags = SHF_ALLOC,
                                                   .address = 0x88,
                                                   .bytes = "frame",
                                                   .size = 6});
        elf_add_section(&elf, (struct elf_section){.name = ".eh_frame_hdr",
                                                   .flags = SHF_ALLOC,
                                                   .address = 0x8e,
                                                   .bytes = "hdr",
                                                   .size = 4});
        struct ur_module *module = lab_adopt(&elf);
        assert_int_equal(bias_of(module, BASE + 0x123, 18, 0x80), BASE + 0x123 - 0x80);
        assert_int_equal(ur_module_code(module, 0x81, 16).size, 2);
        assert_false(ur_module_is_code(module, 0x88));
        assert_string_equal(ur_module_data(module, 0x88).bytes, "frame");
        assert_string_equal(module->eh_frame.bytes, "frame");
        assert_string_equal(module->eh_frame_hdr.bytes, "hdr");
    }
}

TEST(broken_section_headers_leave_a_file_usable)
{
    struct elf_builder elf = lab_library(NULL);
    elf_add_loaded(
        &elf,
        (struct elf_section){.name = ".eh_frame_hdr", .address = 0x2000, .bytes = "hdr", .size = 4},
        PT_GNU_EH_FRAME);
    for (int damage = 0; damage < 4; damage++) {
        struct ur_text image = elf_build(&elf);
        Elf64_Ehdr *header = (Elf64_Ehdr *)image.data;
        if (damage == 0)
            header->e_shoff = UINT64_MAX - 7;
        else if (damage == 1)
            header->e_shnum = 0xfeff;
        else
            memset(image.data + header->e_shoff, 0xff, image.size - header->e_shoff);
        if (damage == 3)
            header->e_shnum = 0;
        const char *name = lab_format("%d.so", damage);
        lab_write(name, image.data, image.size);
        ur_text_deinit(&image);
        struct ur_module *module = lab_find(name, NULL);
        assert_int_equal(module->status, UR_MODULE_FOUND);
        assert_string_equal(module->eh_frame_hdr.bytes, "hdr");
        assert_true(ur_module_is_code(module, 0x1000));
        assert_string_equal(lab_name_at(module, 0x1000), "");
    }
}

static void log_use(void *log, const struct ur_module *module, enum ur_use use, uint64_t where,
                    uint64_t size)
{
    ur_text_printf(log, "%s %d %x %d;", module->path, use, (unsigned)where, (int)size);
}

TEST(a_fixture_gives_only_the_code_that_it_kept)
{
    struct elf_builder elf = lab_library(NULL);
    elf_add_function(&elf, "f", 0x1000, 0x40);
    struct ur_text image = elf_build(&elf);
    struct ur_range kept[] = {{0x1010, 0x1014}, {0x1014, 0x1018}, {0x1020, 0x1030}};
    struct ur_module given = {.image = (uint8_t *)image.data,
                              .image_size = image.size,
                              .partial = true,
                              .kept_code = kept,
                              .kept_code_count = 3};
    struct ur_file file = {.path = "a"};
    struct ur_module *module = ur_modules_adopt(lab_modules(), &file, &given);
    assert_ptr_equal(ur_modules_get(lab.modules, &(struct ur_mapping){.file = &file}, EM_ARM),
                     module);

    UR_TEXT(log);
    ur_modules_watch(lab.modules, &(struct ur_watcher){log_use, &log});
    assert_int_equal(ur_module_code(module, 0x1012, 100).size, 6);
    assert_null(ur_module_code(module, 0x1018, 1).bytes);
    assert_true(ur_module_is_code(module, 0x1018));
    assert_string_equal(lab_name_at(module, 0x1018), "f");
    assert_string_equal(log.data, "a 0 1012 6;a 1 1018 0;");

    given.image_size = 20;
    assert_int_equal(ur_modules_adopt(lab.modules, &file, &given)->status, UR_MODULE_INVALID);
    ur_text_deinit(&image);
}

static struct ur_region unpack(uint32_t format, const char *packed, size_t size, uint64_t claimed)
{
    UR_TEXT(content);
    Elf64_Chdr header = {.ch_type = format, .ch_size = claimed};
    ur_text_bytes(&content, &header, sizeof header);
    ur_text_bytes(&content, packed, size);
    struct elf_builder elf = lab_library(NULL);
    elf_add_section(&elf, (struct elf_section){.name = ".debug_frame",
                                               .flags = SHF_COMPRESSED,
                                               .bytes = content.data,
                                               .size = content.size});
    return ur_module_debug_frame(lab_adopt(&elf));
}

TEST(compressed_sections_must_be_whole_and_of_the_size_claimed)
{
    static char plain[100000], packed[2][110000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof plain; i++)
        plain[i] = (char)random_below(&seed, 4);
    uLongf zlib_size = sizeof packed[0];
    assert_int_equal(compress((Bytef *)packed[0], &zlib_size, (Bytef *)plain, sizeof plain), Z_OK);
    size_t sizes[] = {zlib_size,
                      ZSTD_compress(packed[1], sizeof packed[1], plain, sizeof plain, 1)};
    for (int i = 0; i < 2; i++) {
        struct ur_region region = unpack(i + 1, packed[i], sizes[i], sizeof plain);
        assert_int_equal(region.size, sizeof plain);
        assert_memory_equal(region.bytes, plain, sizeof plain);
        assert_null(unpack(i + 1, packed[i], sizes[i] - 9, sizeof plain).bytes);
        assert_null(unpack(i + 1, packed[i], sizes[i], sizeof plain - 1).bytes);
        assert_null(unpack(i + 1, packed[i], sizes[i], UINT64_MAX).bytes);
    }
    assert_non_null(strstr(lab.warnings.data, "damaged or too large"));

    memset(plain, 0, sizeof plain);
    size_t bomb_size = ZSTD_compress(packed[1], sizeof packed[1], plain, sizeof plain, 1);
    assert_null(unpack(2, packed[1], bomb_size, sizeof plain).bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_mapping_may_be_split_or_merged_but_not_of_another_file),
        LAB_TEST(segments_may_share_a_page_of_the_file),
        LAB_TEST(a_fixed_program_has_no_bias),
        LAB_TEST(a_fixed_program_may_map_a_piece_of_itself_again),
        LAB_TEST(pages_may_be_larger),
        LAB_TEST(a_jit_image_has_its_tables_outside_any_segment),
        LAB_TEST(broken_section_headers_leave_a_file_usable),
        LAB_TEST(a_fixture_gives_only_the_code_that_it_kept),
        LAB_TEST(compressed_sections_must_be_whole_and_of_the_size_claimed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
