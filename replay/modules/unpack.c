#include "replay/modules/unpack.h"

#include <libdeflate.h>
#include <lzma.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    MAX_UNPACKED = 1 << 30,
    MAX_MINI_DEBUG_INFO = 1 << 27,
    /* zlib can reach this and real DWARF is far below, but zstd and xz can go far beyond. */
    MAX_RATIO = 1032,
    CHUNK = 1 << 15,
    COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc has only since 2.37 */
};

static bool keep(struct ur_text *out, const uint8_t *chunk, size_t size, uint64_t limit)
{
    if (size > limit - out->size)
        return false;
    ur_text_bytes(out, chunk, size);
    return true;
}

/* A sample's source lines mostly wait for libc's, which zlib takes three times as long over. */
static bool unpack_zlib(const uint8_t *bytes, size_t size, size_t unpacked_size,
                        struct ur_text *out)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    /* Pages that a false size leaves unwritten cost nothing, and one that is refused is no error.
     */
    *out = (struct ur_text){calloc(unpacked_size + 1, 1), unpacked_size, unpacked_size + 1};
    bool sound = decompressor && out->data &&
                 libdeflate_zlib_decompress(decompressor, bytes, size, out->data, unpacked_size,
                                            NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return sound;
}

static bool unpack_zstd(const uint8_t *bytes, size_t size, uint64_t limit, struct ur_text *out)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer input = {bytes, size, 0};
    uint8_t chunk[CHUNK];
    bool sound = stream != NULL;
    /* Linkers that compress in parallel write several frames. */
    for (bool done = false; sound && !done;) {
        ZSTD_outBuffer output = {chunk, CHUNK, 0};
        size_t wanted = ZSTD_decompressStream(stream, &output, &input);
        done = wanted == 0 && input.pos == size;
        sound = !ZSTD_isError(wanted) && keep(out, chunk, output.pos, limit) &&
                (done || output.pos || input.pos < size);
    }
    ZSTD_freeDStream(stream);
    return sound;
}

static bool unpack_xz(const uint8_t *bytes, size_t size, uint64_t limit, struct ur_text *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    uint8_t chunk[CHUNK];
    lzma_ret result = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO, 0);
    stream.next_in = bytes;
    stream.avail_in = size;
    while (result == LZMA_OK) {
        stream.next_out = chunk;
        stream.avail_out = CHUNK;
        result = lzma_code(&stream, LZMA_FINISH);
        if (!keep(out, chunk, CHUNK - stream.avail_out, limit))
            result = LZMA_DATA_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

const struct ur_section *ur_elf_debug_section(const struct ur_elf *elf, const char *name)
{
    UR_TEXT(plain);
    UR_TEXT(packed);
    ur_text_printf(&plain, ".debug_%s", name);
    ur_text_printf(&packed, ".zdebug_%s", name);
    const struct ur_section *section = ur_elf_section(elf, plain.data);
    return section ? section : ur_elf_section(elf, packed.data);
}

struct ur_region ur_section_unpack(const struct ur_elf *elf, const struct ur_section *section,
                                   struct ur_text *storage)
{
    struct ur_cursor cursor = ur_elf_cursor(elf, section->content);
    uint32_t format = ELFCOMPRESS_ZLIB;
    uint64_t size;
    if (section->flags & SHF_COMPRESSED) {
        format = ur_cursor_u32(&cursor);
        ur_cursor_seek(&cursor, elf->word_size);
        size = ur_cursor_word(&cursor, elf->word_size);
        ur_cursor_word(&cursor, elf->word_size); /* alignment */
    } else if (strncmp(section->name, ".zdebug", strlen(".zdebug")) == 0) {
        cursor = ur_cursor_over(cursor.bytes, cursor.size, true);
        ur_cursor_take(&cursor, strlen("ZLIB"));
        size = ur_cursor_u64(&cursor);
    } else {
        return section->content;
    }
    size_t packed_size = ur_cursor_left(&cursor);
    const uint8_t *packed = ur_cursor_take(&cursor, packed_size);
    bool sound =
        packed && size <= MAX_UNPACKED && size / MAX_RATIO <= packed_size &&
        ((format == ELFCOMPRESS_ZLIB && unpack_zlib(packed, packed_size, (size_t)size, storage)) ||
         (format == COMPRESS_ZSTD && unpack_zstd(packed, packed_size, size, storage)));
    if (sound && size && storage->size == size)
        return (struct ur_region){(const uint8_t *)storage->data, size, 0};
    ur_text_deinit(storage);
    return (struct ur_region){0};
}

bool ur_elf_unpack_mini_debug_info(const struct ur_elf *elf, struct ur_text *storage)
{
    const struct ur_section *section = ur_elf_section(elf, ".gnu_debugdata");
    if (!section)
        return false;
    uint64_t limit = UR_MIN(section->size * MAX_RATIO, (uint64_t)MAX_MINI_DEBUG_INFO);
    if (unpack_xz(section->content.bytes, (size_t)section->size, limit, storage))
        return true;
    ur_text_deinit(storage);
    return false;
}
