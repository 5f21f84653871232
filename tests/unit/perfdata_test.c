/* The encoder here shares no code with the product's writer. */
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "tests/unit/recording_lab.h"

enum { USUAL = 0x3007, SAMPLE_SIZE = 104, DATA_AT = 256, PIPE_DATA_AT = 160 };

struct event {
    uint64_t type, read_format, branch_type;
    bool big;
};

static void put(struct ur_text *out, const struct event *event, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ur_text_bytes(out, &(uint8_t){value >> 8 * (event->big ? size - 1 - i : i)}, 1);
}

#define WORDS(out, ...) \
    put_words(out, event, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)
static void put_words(struct ur_text *out, const struct event *event, uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put(out, event, words[i], 8);
}

static void record(struct ur_text *out, const struct event *event, uint32_t type,
                   const struct ur_text *body)
{
    put(out, event, type, 4);
    put(out, event, 2, 2);
    put(out, event, body->size + 8, 2);
    ur_text_bytes(out, body->data, body->size);
}

static void sample(struct ur_text *out, const struct event *event, uint64_t time, uint64_t ip)
{
    const uint64_t twice = 0x100000001, read = event->read_format, branch = event->branch_type;
    const uint64_t fixed[][2] = {{16, 1}, {0, ip}, {1, 7 * twice}, {2, time}, {3, 9},
                                 {6, 1},  {9, 9},  {7, 3 * twice}, {8, 55}};
    UR_TEXT(body);
    for (size_t i = 0; i < UR_COUNT(fixed); i++)
        if (event->type >> fixed[i][0] & 1)
            WORDS(&body, fixed[i][1]);
    int value = 1 + __builtin_popcountll(read & 0x14), times = __builtin_popcountll(read & 3);
    for (int i = times + (read & 8 ? 1 + 2 * value : value); event->type & 0x10 && i; i--)
        WORDS(&body, 2);
    if (event->type & 0x20)
        WORDS(&body, 4, -128, 0xc0de, -512, ip);
    for (int i = 0; event->type & 0x400 && i < 4; i++)
        put(&body, event, 12, 4);
    for (int i = 4 + (int)(branch >> 17 & 1) + (int)(branch >> 19 & 1); event->type & 0x800 && i;
         i--)
        WORDS(&body, 1);
    if (event->type & 0x1000)
        WORDS(&body, 2, 0x7000, ip);
    if (event->type & 0x2000) {
        WORDS(&body, 32);
        ur_text_repeat(&body, (char)ip, 32);
        WORDS(&body, 24);
    }
    ur_text_repeat(&body, 9, 8 * __builtin_popcountll(event->type & 0x1fec000));
    record(out, event, 9, &body);
}

static void wrap(struct ur_text *out, const struct event *event, bool pipe,
                 const struct ur_text *data)
{
    UR_TEXT(attr);
    put(&attr, event, 1, 4);
    put(&attr, event, 136, 4);
    WORDS(&attr, 0, 1, event->type, event->read_format, 0, 0, 0, 0, event->branch_type, 0x180);
    ur_text_repeat(&attr, 0, 136 - attr.size);
    WORDS(out, UR_PERF_MAGIC, pipe ? 16 : 104);
    if (pipe) {
        record(out, event, 64, &attr);
    } else {
        WORDS(out, 152, 104, 152, DATA_AT, data->size, 0, 0, 0, 0, 0, 0);
        ur_text_bytes(out, attr.data, attr.size);
        WORDS(out, 0, 0);
    }
    ur_text_bytes(out, data->data, data->size);
}

static const struct event usual = {.type = USUAL};

static void samples(struct ur_text *data, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        sample(data, &usual, i + 1, i);
}

static void usual_file(struct ur_text *file, uint64_t count, bool pipe)
{
    UR_TEXT(data);
    samples(&data, count);
    wrap(file, &usual, pipe, &data);
}

static void expect_samples(struct lab *lab, uint64_t count)
{
    assert_int_equal(lab->source->info.sample_count, count);
    for (uint64_t i = 0; i < count; i++) {
        assert_true(lab_next(lab, 0));
        assert_int_equal(lab->sample.ip, i);
        assert_int_equal(lab->sample.stack.bytes[23], (uint8_t)i);
    }
    assert_false(lab_next(lab, 0));
}

TEST(reads_any_mix_of_fields_in_both_byte_orders)
{
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        struct event event = {random_below(&seed, 1 << 25) | 1, random_below(&seed, 32),
                              random_below(&seed, 1 << 20) & ~0x800, round & 1};
        UR_TEXT(data);
        UR_TEXT(file);
        LAB(lab);
        sample(&data, &event, 99, 0x41);
        wrap(&file, &event, round & 2, &data);
        assert_true(lab_open(&lab, file.data, file.size) && lab_next(&lab, 0));
        const struct ur_snapshot *got = &lab.sample;
        assert_int_equal(got->ip, 0x41);
        assert_int_equal(got->tid, event.type & 2 ? 7 : -1);
        assert_int_equal(got->time, event.type & 4 ? 99 : 0);
        assert_int_equal(got->cpu, event.type & 0x80 ? 3 : -1);
        assert_int_equal(got->period, event.type & 0x100 ? 55 : 1);
        assert_int_equal(got->kernel_chain.count + got->user_chain.count,
                         event.type & 0x20 ? 2 : 0);
        assert_int_equal(got->has_regs, event.type >> 12 & 1);
        assert_int_equal(got->stack.copied, event.type & 0x2000 ? 24 : 0);
        assert_true(!got->stack.copied || got->stack.bytes[0] == 0x41);
    }
}

TEST(orders_by_time_and_then_by_place_mapped_or_not)
{
    UR_TEXT(data);
    UR_TEXT(file);
    uint64_t seed = 3;
    for (uint64_t i = 0; i < 3000; i++)
        sample(&data, &usual, i / 20 + random_below(&seed, 50), i);
    wrap(&file, &usual, false, &data);
    struct ur_perf_limits limits = ur_perf_default_limits;
    for (int mapped = 1; mapped >= 0; mapped--, limits.mapped_size = 0) {
        LAB(lab);
        lab.limits = &limits;
        assert_true(lab_open(&lab, file.data, file.size));
        assert_int_equal(lab.source->stacks_stay, mapped);
        for (uint64_t i = 10, last = 0; i < 3000; i++) {
            assert_true(lab_next(&lab, 10));
            assert_int_equal(lab.sample.index, i);
            assert_true((lab.sample.time << 32 | lab.sample.ip) > last);
            last = lab.sample.time << 32 | lab.sample.ip;
        }
    }
    LAB(lab);
    limits.runs = 100;
    lab.limits = &limits;
    assert_false(lab_open(&lab, file.data, file.size));
    assert_says(lab.error.message, "limit of 100");
}

TEST(reads_a_file_cut_anywhere_and_a_killed_recorders)
{
    UR_TEXT(file);
    usual_file(&file, 3, false);
    for (size_t size = 0; size <= file.size; size++) {
        LAB(lab);
        if (size == file.size)
            memset(file.data + 48, 0, 8);
        assert_int_equal(lab_open(&lab, file.data, size), size >= DATA_AT);
        if (lab.source) {
            expect_samples(&lab, (size - DATA_AT) / SAMPLE_SIZE);
            assert_says(ur_text_string(&lab.warnings),
                        size == file.size ? "killed" : "cut off at byte");
        }
    }
}

TEST(leaves_out_a_malformed_sample_and_refuses_unknown_bits)
{
    UR_TEXT(file);
    usual_file(&file, 3, false);
    file.data[DATA_AT + SAMPLE_SIZE - 8] = 33;
    LAB(lab);
    assert_true(lab_open(&lab, file.data, file.size) && lab_next(&lab, 0));
    assert_int_equal(lab.sample.ip, 1);
    assert_says(ur_text_string(&lab.warnings), "byte 256");
    file.data[104 + 24 + 5] = 1;
    LAB(newer);
    assert_false(lab_open(&newer, file.data, file.size));
    assert_says(newer.error.message, "bit 40 of sample_type");
}

TEST(joins_records_that_straddle_compressed_ones)
{
    UR_TEXT(data);
    UR_TEXT(packed);
    UR_TEXT(file);
    samples(&data, 12000);
    ZSTD_CStream *stream = ZSTD_createCStream();
    for (size_t at = 0; at < data.size; at += 7001) {
        char bytes[8000];
        ZSTD_inBuffer in = {data.data + at, UR_MIN(7001, data.size - at), 0};
        ZSTD_outBuffer out = {bytes, sizeof bytes, 0};
        assert_int_equal(ZSTD_compressStream2(stream, &out, &in, ZSTD_e_flush), 0);
        UR_TEXT(body);
        put(&body, &usual, out.pos, at % 2 * 8);
        ur_text_bytes(&body, bytes, out.pos);
        ur_text_repeat(&body, 0, at % 2 * (-out.pos % 8));
        record(&packed, &usual, at % 2 ? 83 : 81, &body);
    }
    ZSTD_freeCStream(stream);
    wrap(&file, &usual, true, &packed);
    LAB(lab);
    assert_true(lab_open(&lab, file.data, file.size));
    expect_samples(&lab, 12000);
    assert_int_equal(lab.warnings.size, 0);
}

TEST(unpacks_files_and_pipes_within_limits)
{
    UR_TEXT(file);
    usual_file(&file, 6000, true);
    static uint8_t packed[2][60000];
    size_t sizes[2] = {ZSTD_compress(packed[0], sizeof packed[0], file.data, file.size, 1)};
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, (uint8_t *)file.data,
                                             file.size, packed[1], &sizes[1], sizeof packed[1]),
                     LZMA_OK);
    struct ur_perf_limits limits = ur_perf_default_limits;
    limits.unpacked_grace = limits.unpacked_ratio = 2;
    for (int i = 0; i < 2; i++) {
        LAB(whole);
        LAB(cut);
        LAB(bomb);
        assert_true(lab_open(&whole, packed[i], sizes[i]));
        expect_samples(&whole, 6000);
        assert_true(lab_open(&cut, packed[i], sizes[i] * 3 / 4));
        assert_says(ur_text_string(&cut.warnings), "cut short");
        bomb.limits = &limits;
        assert_false(lab_open(&bomb, packed[i], sizes[i]));
        assert_says(bomb.error.message, "limit of 2 to 1");
    }
    int ends[2];
    assert_true(!pipe(ends) && ur_write_all(ends[1], file.data, PIPE_DATA_AT + 5 * SAMPLE_SIZE));
    assert_true(!close(ends[1]) && dup2(ends[0], STDIN_FILENO) == 0 && !close(ends[0]));
    LAB(lab);
    assert_true(lab_open_path(&lab, "-"));
    expect_samples(&lab, 5);
}

TEST(merges_the_files_of_a_folder)
{
    char folder[] = "perfdata-XXXXXX";
    const char *names[] = {"data", "data.2", "data.10"};
    int at = open(mkdtemp(folder), O_RDONLY);
    for (int i = 0; i < 3; i++) {
        UR_TEXT(file);
        i ? sample(&file, &usual, 5, i) : usual_file(&file, 1, false);
        int fd = openat(at, names[i], O_WRONLY | O_CREAT, 0600);
        assert_true(ur_write_all(fd, file.data, file.size) && !close(fd));
    }
    LAB(lab);
    assert_true(lab_open_path(&lab, folder));
    for (int i = 0; i < 3; i++)
        unlinkat(at, names[i], 0);
    assert_true(!close(at) && !rmdir(folder));
    expect_samples(&lab, 3);
}

TEST(survives_a_change_of_size)
{
    UR_TEXT(file);
    usual_file(&file, 3000, false);
    for (off_t size = 70000; size < 1000000; size *= 10) {
        LAB(lab);
        assert_true(lab_open(&lab, file.data, file.size) && !ftruncate(lab.fd, size));
        assert_int_equal(lab_next(&lab, 2999), size > (off_t)file.size);
        assert_false(lab_next(&lab, 0));
        assert_says(ur_text_string(&lab.warnings), "changed while it was read");
    }
}

TEST(joins_a_deferred_chain)
{
    const struct event *event = &(struct event){.type = 0x20};
    UR_TEXT(first);
    UR_TEXT(rest);
    UR_TEXT(data);
    UR_TEXT(file);
    WORDS(&first, 4, -128, 0xc0de, -640, 77);
    WORDS(&rest, 77, 2, 0x10, 0x20);
    record(&data, event, 9, &first);
    record(&data, event, 22, &rest);
    wrap(&file, event, false, &data);
    LAB(lab);
    assert_true(lab_open(&lab, file.data, file.size) && lab_next(&lab, 0));
    assert_int_equal(lab.sample.user_chain.count, 2);
    assert_int_equal(lab.sample.user_chain.pcs[1], 0x20);
}

TEST(reads_an_lbr_call_stack)
{
    const struct event *event = &(struct event){.type = 0x820, .branch_type = 0x800};
    UR_TEXT(body);
    UR_TEXT(data);
    UR_TEXT(file);
    WORDS(&body, 3, -512, 0x10, 0xbad, 2, 0x20, 0x1, 0, 0x30, 0x2, 0);
    record(&data, event, 9, &body);
    wrap(&file, event, false, &data);
    LAB(lab);
    assert_true(lab_open(&lab, file.data, file.size) && lab_next(&lab, 0));
    assert_int_equal(lab.sample.event->call_graph, UR_CALL_GRAPH_LBR);
    assert_int_equal(lab.sample.user_chain.count, 3);
    assert_memory_equal(lab.sample.user_chain.pcs, ((uint64_t[]){0x10, 0x20, 0x30}), 24);
}

TEST(reads_past_4_gib_without_a_mapping)
{
    const struct event *event = &usual;
    const uint64_t hole = UINT64_C(5) << 30;
    UR_TEXT(body);
    UR_TEXT(file);
    usual_file(&file, 1, true);
    WORDS(&body, hole);
    record(&file, event, UR_PERF_AUXTRACE, &body);
    int fd = memfd_create("recording", 0);
    assert_true(ur_write_all(fd, file.data, file.size) && lseek(fd, hole, SEEK_CUR) > 0);
    ur_text_cut(&file, 0);
    sample(&file, event, 2, 1);
    assert_true(ur_write_all(fd, file.data, file.size));

    struct ur_perf_limits limits = ur_perf_default_limits;
    limits.mapped_size = 0;
    LAB(lab);
    lab.limits = &limits;
    assert_true(lab_open_fd(&lab, fd));
    expect_samples(&lab, 2);
}

TEST(reads_gzip_members_one_after_another)
{
    UR_TEXT(file);
    usual_file(&file, 6000, false);
    int fd = memfd_create("recording", 0);
    for (size_t half = file.size / 2, at = 0; at < file.size; at += half) {
        gzFile member = gzdopen(dup(fd), "w1");
        assert_int_equal(gzwrite(member, file.data + at, half), half);
        assert_int_equal(gzclose(member), Z_OK);
    }
    LAB(lab);
    assert_true(lab_open_fd(&lab, fd));
    expect_samples(&lab, 6000);
    assert_int_equal(lab.warnings.size, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_any_mix_of_fields_in_both_byte_orders),
        cmocka_unit_test(orders_by_time_and_then_by_place_mapped_or_not),
        cmocka_unit_test(reads_a_file_cut_anywhere_and_a_killed_recorders),
        cmocka_unit_test(leaves_out_a_malformed_sample_and_refuses_unknown_bits),
        cmocka_unit_test(joins_records_that_straddle_compressed_ones),
        cmocka_unit_test(unpacks_files_and_pipes_within_limits),
        cmocka_unit_test(merges_the_files_of_a_folder),
        cmocka_unit_test(survives_a_change_of_size),
        cmocka_unit_test(joins_a_deferred_chain),
        cmocka_unit_test(reads_an_lbr_call_stack),
        cmocka_unit_test(reads_past_4_gib_without_a_mapping),
        cmocka_unit_test(reads_gzip_members_one_after_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
