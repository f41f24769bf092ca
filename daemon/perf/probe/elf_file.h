/* SPDX-License-Identifier: MIT */
#pragma once

#include <gelf.h>

#include "base/failure.h"
#include "base/text.h"
#include "perf/probe/arguments.h"

/* The parts of an ELF file that probes need. For worker threads. */

#define ELF_SECTION_MAX ((uint64_t)512 << 20)

/* Start from {0}. */
typedef struct ElfFile {
    Elf *elf;
    int fd; /* borrowed */
    GElf_Ehdr header;
} ElfFile;

/* `path` is used only in the failure's text. A debug file has headers of segments that it lacks. */
Failure *elf_file_open(ElfFile *file, int fd, const char *path, bool is_debug_file);
void elf_file_done(ElfFile *file);

Architecture elf_file_architecture(const ElfFile *file);

/* False unless the address is in a segment that has the PF_ flag. */
bool elf_file_offset(const ElfFile *file, uint64_t address, unsigned flag, uint64_t *ret);

/* Finds a section by its name, or by its type if the name is NULL. */
Elf_Scn *elf_file_section(const ElfFile *file, const char *name, unsigned type, GElf_Shdr *ret);

/* Appends what is at an offset. -EBADMSG unless the file has all of it. */
int elf_file_read(const ElfFile *file, uint64_t offset, uint64_t size, Buffer *out);
/* The same for a section; -ENOENT if there is none. */
int elf_file_read_section(const ElfFile *file, const char *name, Buffer *out);

/* The visitors end a visit with a negative errno. What they get lasts as long as the file. */

/* Visits the symbols of SHT_SYMTAB or SHT_DYNSYM, less the old versions of each. */
typedef int (*SymbolVisitor)(const char *name, const GElf_Sym *symbol, void *userdata);
int elf_file_visit_symbols(const ElfFile *file, unsigned type, SymbolVisitor visit, void *userdata);

typedef int (*NoteVisitor)(const char *note, size_t length, void *userdata);
int elf_file_visit_notes(const ElfFile *file, const char *section, unsigned type, NoteVisitor visit,
                         void *userdata);

static inline bool is_defined_function(const GElf_Sym *symbol) {
    int type = GELF_ST_TYPE(symbol->st_info);

    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF;
}
