#include "replay/base/alloc.h"
#include "replay/snapshot/space.h"
#include "tests/unit/unit.h"

enum { PAGES = 300, VERSIONS = 8 };

/* The naive model: the file offset of each address, or 0. */
struct version {
    struct ur_space *space;
    uint64_t offsets[PAGES];
};

static void check(const struct version *version)
{
    size_t count = 0;
    const struct ur_mapping *above = NULL;
    for (uint64_t at = PAGES; at-- > 0;) {
        const struct ur_mapping *found = ur_space_find(version->space, at);
        assert_int_equal(found ? found->file_offset + at - found->start : 0, version->offsets[at]);
        count += found && found != above;
        above = found ? found : above;
        assert_ptr_equal(ur_space_next(version->space, at), above);
    }
    assert_int_equal(ur_space_count(version->space), count);
}

TEST(every_version_matches_a_naive_model)
{
    struct version versions[VERSIONS] = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 6000; step++) {
        struct version *version = &versions[random_below(&seed, VERSIONS)];
        const struct version *other = &versions[random_below(&seed, VERSIONS)];
        uint64_t start = random_below(&seed, PAGES), action = random_below(&seed, 10);
        uint64_t end = start + 1 + random_below(&seed, step % 40 ? 4 : 100);
        end = UR_MIN(end, PAGES);
        struct ur_mapping mapping = {.start = start, .end = end, .file_offset = step << 16};
        if (action == 0) {
            struct version copy = *other;
            ur_space_retain(copy.space);
            ur_space_release(version->space);
            *version = copy;
        } else {
            version->space = action == 1 ? ur_space_remove(version->space, start, end)
                                         : ur_space_add(version->space, &mapping);
            for (uint64_t at = start; at < end; at++)
                version->offsets[at] = action == 1 ? 0 : mapping.file_offset + at - start;
        }
        check(version);
        check(other);
    }
    for (size_t i = 0; i < VERSIONS; i++)
        ur_space_release(versions[i].space);
}

TEST(stays_shallow_when_filled_in_order)
{
    struct ur_space *space = NULL;
    for (uint64_t at = 200000; at > 0; at--)
        space = ur_space_add(space, &(struct ur_mapping){.start = at, .end = at + 1});
    assert_int_equal(ur_space_count(space), 200000);
    assert_null(ur_space_remove(space, 0, UINT64_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_matches_a_naive_model),
        cmocka_unit_test(stays_shallow_when_filled_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
