/* SPDX-License-Identifier: MIT */
#include "perf/probe/elf_file.h"

#include <sys/stat.h>

#include "base/library.h"

#define VERSION_IS_HIDDEN 0x8000

#define LIBRARY "libelf.so.1"
#define ELF_FUNCTIONS(X) \
    X(elf_begin)         \
    X(elf_end)           \
    X(elf_getdata)       \
    X(elf_getshdrstrndx) \
    X(elf_kind)          \
    X(elf_nextscn)       \
    X(elf_strptr)        \
    X(elf_version)       \
    X(gelf_getehdr) X(gelf_getnote) X(gelf_getphdr) X(gelf_getshdr) X(gelf_getsym) X(gelf_getversym)
DECLARE_LIBRARY(libelf, ELF_FUNCTIONS);
DEFINE_LIBRARY(libelf, LIBRARY, ELF_FUNCTIONS);

static bool has_oversized_table(const ElfFile *file) {
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = libelf.elf_nextscn(file->elf, section));)
        if (libelf.gelf_getshdr(section, &header) && header.sh_size > ELF_SECTION_MAX &&
            header.sh_type != SHT_PROGBITS && header.sh_type != SHT_NOBITS)
            return true;
    return false;
}

static const char *find_flaw(ElfFile *file, uint64_t size, bool is_debug_file) {
    const GElf_Ehdr *header = &file->header;
    GElf_Phdr segment;

    if (!file->elf || libelf.elf_kind(file->elf) != ELF_K_ELF ||
        !libelf.gelf_getehdr(file->elf, &file->header))
        return "is not an ELF file";
    if ((header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
        header->e_ident[EI_DATA] != (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB))
        return "is not a program or a library that this machine could run";
    if (header->e_shoff > size ||
        (uint64_t)header->e_shnum * header->e_shentsize > size - header->e_shoff)
        return "is truncated";
    for (int i = 0; i < header->e_phnum && !is_debug_file; i++)
        if (!libelf.gelf_getphdr(file->elf, i, &segment) ||
            (segment.p_filesz > 0 &&
             (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)))
            return "is truncated";
    return has_oversized_table(file) ? "has a table of more than 512 MiB" : NULL;
}

Failure *elf_file_open(ElfFile *file, int fd, const char *path, bool is_debug_file) {
    struct stat st;

    if (fstat(fd, &st) < 0)
        return failure_from_errno(errno, "%s", path);
    if (libelf_load() < 0)
        return failure_new(REASON_NOT_FOUND, 0, "install libelf (libelf1, elfutils-libelf)",
                           LIBRARY " cannot be loaded");
    (void)libelf.elf_version(EV_CURRENT);
    /* Read the file rather than map it: a mapped file that shrinks would raise SIGBUS. */
    *file = (ElfFile){libelf.elf_begin(fd, ELF_C_READ, NULL), fd};

    const char *flaw = find_flaw(file, (uint64_t)st.st_size, is_debug_file);
    if (!flaw)
        return NULL;
    elf_file_done(file);
    return failure_new(REASON_INVALID, 0,
                       "name the program or library itself, and check that it is whole", "%s %s",
                       path, flaw);
}

void elf_file_done(ElfFile *file) {
    if (file->elf)
        (void)libelf.elf_end(file->elf);
    *file = (ElfFile){0};
}

Architecture elf_file_architecture(const ElfFile *file) {
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return ARCHITECTURE_32_BIT;
    switch (file->header.e_machine) {
    case EM_X86_64:
        return ARCHITECTURE_X86_64;
    case EM_AARCH64:
        return ARCHITECTURE_ARM64;
    case EM_PPC64:
        return BYTE_ORDER == LITTLE_ENDIAN ? ARCHITECTURE_PPC64LE : ARCHITECTURE_OTHER;
    case EM_S390:
        return ARCHITECTURE_S390X;
    default:
        return ARCHITECTURE_OTHER;
    }
}

bool elf_file_offset(const ElfFile *file, uint64_t address, unsigned flag, uint64_t *ret) {
    GElf_Phdr segment;

    for (int i = 0; i < file->header.e_phnum && libelf.gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & flag) && address >= segment.p_vaddr &&
            address - segment.p_vaddr < segment.p_filesz) {
            *ret = address - segment.p_vaddr + segment.p_offset;
            return true;
        }
    return false;
}

Elf_Scn *elf_file_section(const ElfFile *file, const char *name, unsigned type, GElf_Shdr *ret) {
    size_t names;

    if (libelf.elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = libelf.elf_nextscn(file->elf, section));)
        if (libelf.gelf_getshdr(section, ret) &&
            (name ? streq(name, or_empty(libelf.elf_strptr(file->elf, names, ret->sh_name)))
                  : ret->sh_type == type))
            return section;
    return NULL;
}

int elf_file_read(const ElfFile *file, uint64_t offset, uint64_t size, Buffer *out) {
    struct stat st;

    if (fstat(file->fd, &st) < 0)
        return -errno;
    if (size == 0 || size > MIN(ELF_SECTION_MAX, (uint64_t)st.st_size) ||
        offset > (uint64_t)st.st_size - size)
        return -EBADMSG;
    if (!buffer_reserve(out, (size_t)size))
        return -ENOMEM;

    ssize_t n = pread(file->fd, out->data + out->length, (size_t)size, (off_t)offset);
    if (n < 0 || (uint64_t)n != size)
        return n < 0 ? -errno : -EBADMSG;
    out->length += (size_t)size;
    return 0;
}

int elf_file_read_section(const ElfFile *file, const char *name, Buffer *out) {
    GElf_Shdr header;

    if (!elf_file_section(file, name, 0, &header) || header.sh_type == SHT_NOBITS)
        return -ENOENT;
    return elf_file_read(file, header.sh_offset, header.sh_size, out);
}

/* A function's old versions often call the current one, which would count twice. */
int elf_file_visit_symbols(const ElfFile *file, unsigned type, SymbolVisitor visit,
                           void *userdata) {
    GElf_Shdr header = {0};
    GElf_Versym version;
    GElf_Sym symbol;
    int r = 0;

    /* libelf tells of a lack of memory only so, and a name that is missed makes a wrong sum. */
    errno = 0;
    Elf_Data *versions =
        type == SHT_DYNSYM
            ? libelf.elf_getdata(elf_file_section(file, NULL, SHT_GNU_versym, &header), NULL)
            : NULL;
    Elf_Data *symbols = libelf.elf_getdata(elf_file_section(file, NULL, type, &header), NULL);
    if (symbols)
        (void)libelf.elf_strptr(file->elf, header.sh_link, 0);
    if (errno == ENOMEM)
        return -ENOMEM;

    for (int i = 0; r >= 0 && symbols && libelf.gelf_getsym(symbols, i, &symbol); i++) {
        if (versions && libelf.gelf_getversym(versions, i, &version) &&
            (version & VERSION_IS_HIDDEN))
            continue;
        const char *name = libelf.elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (name && name[0] && !strchr(name, '@'))
            r = visit(name, &symbol, userdata);
    }
    return r;
}

int elf_file_visit_notes(const ElfFile *file, const char *section, unsigned type, NoteVisitor visit,
                         void *userdata) {
    GElf_Shdr header;
    Elf_Scn *found = elf_file_section(file, section, 0, &header);
    Elf_Data *notes = found && header.sh_type == SHT_NOTE ? libelf.elf_getdata(found, NULL) : NULL;
    size_t offset = 0, owner, description;
    GElf_Nhdr note;
    int r = 0;

    while (r >= 0 && notes && notes->d_buf) {
        offset = libelf.gelf_getnote(notes, offset, &note, &owner, &description);
        if (offset == 0)
            break;
        if (note.n_type == type)
            r = visit((const char *)notes->d_buf + description, note.n_descsz, userdata);
    }
    return r;
}
