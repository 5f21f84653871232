/* AT&T syntax, as objdump, gdb and perf print it. */
#include <Zydis/Zydis.h>

#include "replay/arch/x86.h"

static size_t format(ZydisMachineMode machine, ZydisStackWidth width, const uint8_t *code,
                     size_t size, uint64_t file_vaddr, struct ur_text *text)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisDecoder decoder;
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, machine, width);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, size, &insn, operands)))
        return 0;

    ZydisFormatter formatter;
    char line[256];
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < UR_COUNT(style); i++)
        ZydisFormatterSetProperty(&formatter, style[i].property, style[i].value);
    if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &insn, operands,
                                                    insn.operand_count_visible, line, sizeof line,
                                                    file_vaddr, NULL)))
        return 0;
    ur_text_add(text, line);
    return insn.length;
}

size_t ur_x86_64_format(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                        struct ur_text *text)
{
    (void)mode;
    return format(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, code, size, file_vaddr, text);
}

size_t ur_i386_format(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                      struct ur_text *text)
{
    (void)mode;
    return format(ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32, code, size, file_vaddr,
                  text);
}
