#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "replay/base/cursor.h"
#include "replay/base/file.h"
#include "replay/base/hash.h"
#include "replay/base/text.h"
#include "tests/unit/unit.h"

TEST(cursor_swaps_and_fails_for_good)
{
    struct ur_cursor cursor = ur_cursor_over("\x01\x02\x03\x04\x05", 5, true);
    assert_int_equal(ur_cursor_u32(&cursor), 0x01020304);
    assert_int_equal(ur_cursor_u16(&cursor), 0);
    assert_int_equal(ur_cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor.at, 4);
}

TEST(cursor_reads_leb128_and_strings)
{
    struct ur_cursor cursor = ur_cursor_over("\xe5\x8e\x26\x7fok\0cut", 10, false);
    assert_int_equal(ur_cursor_uleb(&cursor), 624485);
    assert_int_equal(ur_cursor_sleb(&cursor), -1);
    assert_string_equal(ur_cursor_string(&cursor), "ok");
    assert_string_equal(ur_cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

TEST(map_agrees_with_an_array)
{
    struct ur_map map = {0};
    void *model[300] = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        uint64_t key = random_below(&seed, 300);
        void *value = random_below(&seed, 2) ? &model[i % 300] : NULL;
        assert_ptr_equal(value ? ur_map_put(&map, key, value) : ur_map_remove(&map, key),
                         model[key]);
        model[key] = value;
        key = random_below(&seed, 300);
        assert_ptr_equal(ur_map_get(&map, key), model[key]);
    }
    ur_map_deinit(&map);
}

static void assert_escaped(void (*escape)(struct ur_text *, const char *), const char *name,
                           const char *expected)
{
    UR_TEXT(text);
    escape(&text, name);
    assert_string_equal(ur_text_string(&text), expected);
}

TEST(names_stay_text)
{
    assert_escaped(ur_text_terminal, "caf\xc3\xa9\x1b[2J\xff", "caf\xc3\xa9\\x1b[2J\\xff");
    assert_escaped(ur_text_terminal, "\xc2\x9b", "\\xc2\\x9b");
    assert_escaped(ur_text_json, "a\"\\\n\xff", "\"a\\\"\\\\\\u000a\\ufffd\"");
    assert_escaped(ur_text_json, NULL, "null");
    assert_escaped(ur_text_shell, "/usr/lib/libc.so.6", "/usr/lib/libc.so.6");
    assert_escaped(ur_text_shell, "$(reboot) x", "'$(reboot) x'");
    assert_escaped(ur_text_shell, "it's\n", "$'it\\x27s\\x0a'");
    assert_string_equal(UR_GROUPED(1234567), "1,234,567");
}

TEST(only_regular_files_are_opened)
{
    struct stat status;
    assert_int_equal(ur_open_regular("/dev/null", &status), -1);
    assert_string_equal(ur_open_failure(errno), "not a regular file");
}

TEST(a_view_outlives_its_file)
{
    int fd = memfd_create("view", 0);
    assert_int_equal(pwrite(fd, "x", 1, 1 << 20), 1);
    struct ur_view view;
    assert_true(ur_view_init(&view, fd, (1 << 20) + 1));
    assert_int_equal(view.bytes[1 << 20], 'x');
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(((const volatile uint8_t *)view.bytes)[1 << 20], 0);
    assert_true(ur_view_shrank(&view));
    ur_view_deinit(&view);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cursor_swaps_and_fails_for_good),
        cmocka_unit_test(cursor_reads_leb128_and_strings),
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(only_regular_files_are_opened),
        cmocka_unit_test(a_view_outlives_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
