#include "unwinders/libdw/files.h"

#include <endian.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool first_load(Elf *elf, GElf_Phdr *header)
{
    for (int i = 0; gelf_getphdr(elf, i, header); i++)
        if (header->p_type == PT_LOAD)
            return true;
    return false;
}

/* libdwfl takes the first PT_LOAD for the lowest. */
static void put_lowest_load_first(Elf *elf)
{
    GElf_Phdr first, other;
    int at = -1;
    for (int i = 0; gelf_getphdr(elf, i, &other); i++) {
        if (other.p_type != PT_LOAD || (at >= 0 && other.p_vaddr >= first.p_vaddr))
            continue;
        if (at < 0) {
            at = i;
        } else {
            gelf_update_phdr(elf, at, &other);
            gelf_update_phdr(elf, i, &first);
        }
        first = other;
    }
}

/* To reach .debug_frame, libdw would unpack every debug section, which can take gigabytes. With
 * these hidden it asks for a debug file, and gets one that has .debug_frame alone. */
static void hide_debug_sections(Elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names))
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strstr(name, "debug_")) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

const struct ur_libdw_file *ur_libdw_file(struct ur_image *image)
{
    if (image->data)
        return image->data;
    struct ur_libdw_file *file = image->data = calloc(1, sizeof *file);
    if (!file)
        _exit(EXIT_FAILURE);
    file->elf = elf_memory(image->bytes, image->byte_count);
    hide_debug_sections(file->elf);
    put_lowest_load_first(file->elf);
    GElf_Phdr load;
    if (first_load(file->elf, &load))
        file->base_vaddr = load.p_vaddr & -load.p_align;
    return file;
}

static size_t add_section(Elf *elf, GElf_Shdr header, const void *bytes, size_t size)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    if (!data || !gelf_update_shdr(section, &header))
        return 0;
    data->d_buf = (void *)bytes;
    data->d_size = size;
    data->d_align = 1;
    return elf_ndxscn(section);
}

static bool write_debug_file(Elf *out, Elf *elf, const struct ur_debug_frame *section)
{
    static const char names[] = "\0.debug_frame\0.shstrtab";
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || !gelf_newehdr(out, gelf_getclass(elf)))
        return false;
    header.e_phnum = header.e_shnum = 0;
    header.e_phoff = header.e_shoff = 0;
    header.e_shstrndx = 2;
    /* libdwfl lines up the two files by their first PT_LOAD. */
    GElf_Phdr load;
    return gelf_update_ehdr(out, &header) &&
           (!first_load(elf, &load) || (gelf_newphdr(out, 1) && gelf_update_phdr(out, 0, &load))) &&
           add_section(out, (GElf_Shdr){.sh_name = 1, .sh_type = SHT_PROGBITS}, section->bytes,
                       section->byte_count) &&
           add_section(out, (GElf_Shdr){.sh_name = sizeof "\0.debug_frame", .sh_type = SHT_STRTAB},
                       names, sizeof names) &&
           elf_update(out, ELF_C_WRITE) > 0;
}

int ur_libdw_debug_file(Elf *elf, const struct ur_debug_frame *section)
{
    int fd = memfd_create("debug_frame", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    Elf *out = elf_begin(fd, ELF_C_WRITE, NULL);
    bool written = out && write_debug_file(out, elf, section);
    elf_end(out);
    if (written)
        return fd;
    close(fd);
    return -1;
}

Elf *ur_libdw_machine_file(uint16_t elf_machine, uint8_t word_size)
{
    /* The two classes have the same layout as far as this goes. */
    static Elf64_Ehdr header;
    memcpy(header.e_ident, ELFMAG, SELFMAG);
    header.e_ident[EI_CLASS] = word_size == 8 ? ELFCLASS64 : ELFCLASS32;
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_ident[EI_VERSION] = EV_CURRENT;
    header.e_type = htole16(ET_CORE);
    header.e_machine = htole16(elf_machine);
    return elf_memory((char *)&header, sizeof header);
}
