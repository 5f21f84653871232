#include <string.h>

#include "tests/unit/table_builder.h"
#include "tests/unit/unit.h"

#define RESERVED "a reserved EXIDX opcode"

TEST(every_opcode_gives_its_row)
{
    const struct {
        uint32_t words[4]; /* one word of model 0 is also tried in the index itself */
        const char *row;
        unsigned traits;
    } cases[] = {
        {{0x80b0b0b0}, "cfa=sp", 0},
        {{0x803f41b0}, "cfa=sp+248", 0},
        {{0x80b001b4}, "cfa=sp", 0},
        {{0x80b28101}, "cfa=sp+1032", 0},
        {{0x8001a9b0}, "cfa=sp+20 r4=at cfa-12 r5=at cfa-8 lr=at cfa-4", 0},
        {{0x80b108a0}, "cfa=sp+8 r3=at cfa-8 r4=at cfa-4", 0},
        {{0x808801b0}, "cfa=sp+8 r4=at cfa-8 pc=at cfa-4", 0},
        {{0x81019703, 0x8408b0b0}, "cfa=r7+24 r7=at cfa-8 lr=at cfa-4", 0},
        {{0x8201b0b0, 0x01010101}, "cfa=sp", 0},
        {{0x7ffff000, 0x01018400, 0x02b0b0b0}, "cfa=sp+24 lr=at cfa-16", 0},
        {{0x80b312b9}, "cfa=sp+48", UR_ROW_OTHER_COLUMNS},
        {{0x8101c801, 0xc982d1b0}, "cfa=sp+56", UR_ROW_OTHER_COLUMNS},
        {{0x8101c1c6, 0x01c705b0}, "cfa=sp+40", UR_ROW_OTHER_COLUMNS},
        {{0x80078e00}, "cfa=sp+44 sp=at cfa-12 lr=at cfa-8 pc=at cfa-4", UR_ROW_SIGNAL},
        {{0x80a194b0}, "cfa=sp+8 r4=at cfa-8 r5=at cfa-4 sp=at cfa-8", 0},
        {{0x8101a096, 0x8400b0b0}, "cfa=r6+4 r4=at sp lr=at cfa-4", UR_ROW_EXPRESSION},
        {{0x81018201, 0x418400b0}, "cfa=*(sp+4)-4 r4=at sp lr=at cfa-4", UR_ROW_EXPRESSION},
        {{0x808000b4}, "cantunwind", 0},
        {{0x809db0b0}, RESERVED, 0},
        {{0x80b100b0}, RESERVED, 0},
        {{0x80c710b0}, RESERVED, 0},
        {{0x80b4b0b0}, RESERVED, 0},
        {{0x80cab0b0}, RESERVED, 0},
        {{0x80d8b0b0}, RESERVED, 0},
        {{0x80010180}, "an EXIDX opcode is cut short", 0},
        {{0x83b0b0b0}, "the EXIDX entry has an unknown compact model", 0},
        {{0x81ffb0b0}, "the EXIDX entry's data is not all in the file", 0},
        {{0x8103a094, 0x94949494, 0x94949494, 0xb0b0b0b0}, "the EXIDX entry loads sp too often", 0},
    };
    for (size_t i = 0; i < UR_COUNT(cases); i++) {
        TABLES(tables, ur_arch_arm);
        tables_add_extab(&tables, 0x1000, cases[i].words, 4);
        if (cases[i].words[0] >> 24 == 0x80)
            tables_add_exidx(&tables, 0x2000, cases[i].words[0]);
        tables_open(&tables);
        assert_string_equal(tables_describe(&tables, 0x1000), cases[i].row);
        assert_string_equal(tables_describe(&tables, 0x2000), cases[i].row);
        struct ur_row row;
        const char *problem;
        if (ur_tables_find_row(tables.module, tables.arch, 0x1000, &row, &problem) == UR_ROW_FOUND)
            assert_int_equal(row.ra_column, strstr(cases[i].row, "pc=") ? 15 : 14);
        assert_int_equal(row.table, UR_TABLE_EXIDX);
        assert_int_equal(row.traits, cases[i].traits);
    }
}

TEST(an_entry_reaches_to_the_next_and_yields_to_cfi)
{
    TABLES(tables, ur_arch_arm);
    tables_add_exidx(&tables, 0x1001, 0x8001b0b0);
    tables_add_exidx(&tables, 0x2000, 1);
    tables.in_debug_frame = true;
    size_t cie = tables_add_cie(&tables, BYTES("\x01\0\x02\x7c\x0e\x0c\x0d\0"));
    tables_add_fde(&tables, cie, 0, 0x2100, 0x10, BYTES("\x41\x0e\x20"));
    tables_open(&tables);
    assert_string_equal(tables_describe(&tables, 0xfff), "absent");
    assert_string_equal(tables_describe(&tables, 0x1000), "cfa=sp+8");
    assert_string_equal(tables_describe(&tables, 0x2000), "cantunwind");
    assert_string_equal(tables_describe(&tables, 0x2102), "cfa=sp+32");
    struct ur_range range;
    enum ur_table table;
    assert_true(ur_tables_find_range(tables.module, tables.arch, 0x1fff, &range, &table));
    assert_int_equal(table, UR_TABLE_EXIDX);
    assert_int_equal(range.start, 0x1000);
    assert_int_equal(range.end, 0x2000);
    assert_false(ur_tables_find_range(tables.module, tables.arch, 0x10, &range, &table));
    assert_int_equal(range.end, 0x1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_opcode_gives_its_row),
        cmocka_unit_test(an_entry_reaches_to_the_next_and_yields_to_cfi),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
