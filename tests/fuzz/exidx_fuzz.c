/* Input: a count, that many raw index entries, then .ARM.extab with an entry at its start. */
#include <stdlib.h>

#include "replay/base/cursor.h"
#include "tests/unit/table_builder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ur_cursor input = ur_cursor_over(data, size, false);
    TABLES(tables, ur_arch_arm);
    tables_add_extab(&tables, 0x1000, NULL, 0);
    uint64_t addresses[6] = {0, 0x1000};
    size_t count = 2;
    bool sorted = true;
    for (size_t left = ur_cursor_u8(&input) % 5; left; left--, count++) {
        addresses[count] = ur_cursor_u16(&input);
        sorted &= addresses[count] >= addresses[count - 1];
        tables_add_exidx(&tables, (uint32_t)addresses[count], ur_cursor_u32(&input));
    }
    size_t left = ur_cursor_left(&input);
    ur_text_bytes(&tables.extab, ur_cursor_take(&input, left), left);
    tables_open(&tables);
    /* In an index that is out of order, ranges overlap, and no subset can have the same. */
    if (!tables_survive_cut(&tables, addresses, count) && sorted)
        abort();
    return 0;
}
