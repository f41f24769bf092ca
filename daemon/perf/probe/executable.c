/* SPDX-License-Identifier: MIT */
#include "perf/probe/executable.h"

#include <gelf.h>
#include <sys/stat.h>

#include "base/library.h"

#define NOTE_STAPSDT 3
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

static void elf_endp(Elf **elf) {
    (void)libelf.elf_end(*elf);
}

/* For a file that find_flaw() has accepted, whose header is known to be readable. */
static GElf_Ehdr header_of(Elf *elf) {
    GElf_Ehdr header = {0};

    (void)libelf.gelf_getehdr(elf, &header);
    return header;
}

static bool to_file_offset(Elf *elf, uint64_t address, unsigned flag, uint64_t *ret) {
    int n_segments = header_of(elf).e_phnum;
    GElf_Phdr segment;

    for (int i = 0; i < n_segments && libelf.gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & flag) && address >= segment.p_vaddr &&
            address - segment.p_vaddr < segment.p_filesz) {
            *ret = address - segment.p_vaddr + segment.p_offset;
            return true;
        }
    return false;
}

static int add_site(Elf *elf, const char *name, uint64_t address, uint64_t semaphore,
                    const char *obstacle, ProbeSites *sites) {
    AUTO_FREE char *copy = strdup(name);
    ProbeSite *site = copy ? APPEND(sites->items, sites->n) : NULL;

    if (!site)
        return -ENOMEM;
    *site = (ProbeSite){TAKE_PTR(copy), .obstacle = obstacle};
    if (!to_file_offset(elf, address, PF_X, &site->offset))
        site->obstacle = "its address is not in the file's code";
    else if (semaphore != 0 && (!to_file_offset(elf, semaphore, PF_W, &site->semaphore) ||
                                site->semaphore > UINT32_MAX))
        site->obstacle = "its semaphore is not in the file's data, so the kernel cannot raise it";
    return 0;
}

/* Finds a section by its name, or by its type if the name is NULL. */
static Elf_Scn *find_section(Elf *elf, const char *name, unsigned type, GElf_Shdr *ret) {
    size_t names;

    if (libelf.elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = libelf.elf_nextscn(elf, section));)
        if (libelf.gelf_getshdr(section, ret) &&
            (name ? streq(name, or_empty(libelf.elf_strptr(elf, names, ret->sh_name)))
                  : ret->sh_type == type))
            return section;
    return NULL;
}

static int add_function(Elf *elf, const char *name, const GElf_Sym *symbol, ProbeSites *sites) {
    GElf_Ehdr header = header_of(elf);
    uint64_t address = symbol->st_value;
    const char *obstacle = NULL;

    /* On ppc64, callers in the same file skip the instructions at the global entry point. */
    if (header.e_machine == EM_PPC64 && (header.e_flags & EF_PPC64_ABI) == 2)
        address += (uint64_t)PPC64_LOCAL_ENTRY_OFFSET(symbol->st_other);
    if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        obstacle =
            "it is an indirect function, which only picks an implementation when it is loaded";
    return add_site(elf, name, address, 0, obstacle, sites);
}

/* Skips a function's old versions: they often call the current one, which would count twice. */
static int search_symbols(Elf *elf, unsigned type, const char *pattern, ProbeSites *sites) {
    GElf_Shdr header = {0};
    Elf_Data *versions =
        type == SHT_DYNSYM
            ? libelf.elf_getdata(find_section(elf, NULL, SHT_GNU_versym, &header), NULL)
            : NULL;
    Elf_Data *symbols = libelf.elf_getdata(find_section(elf, NULL, type, &header), NULL);
    GElf_Versym version;
    GElf_Sym symbol;
    int r = 0;

    for (int i = 0; r >= 0 && symbols && libelf.gelf_getsym(symbols, i, &symbol); i++) {
        int kind = GELF_ST_TYPE(symbol.st_info);
        if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF)
            continue;
        if (versions && libelf.gelf_getversym(versions, i, &version) &&
            (version & VERSION_IS_HIDDEN))
            continue;
        const char *name = libelf.elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && name[0] && !strchr(name, '@') && glob_matches(pattern, name))
            r = add_function(elf, name, &symbol, sites);
    }
    return r;
}

static uint64_t read_address(const char *bytes, size_t size) {
    uint64_t wide;
    uint32_t narrow;

    memcpy(size == sizeof(wide) ? (void *)&wide : (void *)&narrow, bytes, size);
    return size == sizeof(wide) ? wide : narrow;
}

/* A note holds three addresses (the probe, .stapsdt.base, the semaphore), then provider and name.
 * If the base has moved since linking, as prelink did, the others have moved with it. */
static int add_note(Elf *elf, const char *note, size_t length, const GElf_Shdr *base,
                    const char *pattern, ProbeSites *sites) {
    size_t size = header_of(elf).e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;

    if (length <= 3 * size || note[length - 1] != '\0')
        return 0;
    const char *provider = note + 3 * size, *probe = provider + strlen(provider) + 1;
    if (probe == note + length)
        return 0;
    AUTO_FREE char *name = format_text("%s:%s", provider, probe);
    if (!name)
        return -ENOMEM;

    uint64_t address = read_address(note, size), semaphore = read_address(note + 2 * size, size);
    uint64_t shift = base ? base->sh_addr - read_address(note + size, size) : 0;
    /* The linker leaves 0 for a probe in code that it has discarded. */
    if (address == 0 || !glob_matches(pattern, name))
        return 0;
    const char *arguments = probe + strlen(probe) + 1;
    int r = add_site(elf, name, address + shift, semaphore ? semaphore + shift : 0, NULL, sites);
    return r < 0 ? r
                 : set_text(&sites->items[sites->n - 1].arguments,
                            arguments < note + length ? arguments : "");
}

static int search_notes(Elf *elf, const char *pattern, ProbeSites *sites) {
    GElf_Shdr base, header;
    bool has_base = find_section(elf, ".stapsdt.base", 0, &base);
    Elf_Data *notes = libelf.elf_getdata(find_section(elf, ".note.stapsdt", 0, &header), NULL);
    size_t offset = 0, owner, description;
    GElf_Nhdr note;
    int r = 0;

    while (r >= 0 && notes && notes->d_buf) {
        offset = libelf.gelf_getnote(notes, offset, &note, &owner, &description);
        if (offset == 0)
            break;
        if (note.n_type == NOTE_STAPSDT)
            r = add_note(elf, (const char *)notes->d_buf + description, note.n_descsz,
                         has_base ? &base : NULL, pattern, sites);
    }
    return r;
}

static int compare_sites(const void *a, const void *b) {
    const ProbeSite *x = a, *y = b;
    int order = strcmp(x->name, y->name);

    return order != 0 ? order : (x->offset > y->offset) - (x->offset < y->offset);
}

static void sort_sites(ProbeSites *sites) {
    size_t kept = 0;

    SORT(sites->items, sites->n, compare_sites);
    FOREACH(site, sites->items, sites->n)
        if (kept > 0 && compare_sites(site, &sites->items[kept - 1]) == 0) {
            free(site->name);
            free(site->arguments);
        } else
            sites->items[kept++] = *site;
    sites->n = kept;
}

static const char *find_flaw(Elf *elf, uint64_t size) {
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (!elf || libelf.elf_kind(elf) != ELF_K_ELF || !libelf.gelf_getehdr(elf, &header))
        return "is not an ELF file";
    if ((header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
        header.e_ident[EI_DATA] != (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB))
        return "is not a program or a library that this machine could run";
    if (header.e_shoff > size ||
        (uint64_t)header.e_shnum * header.e_shentsize > size - header.e_shoff)
        return "is truncated";
    for (int i = 0; i < header.e_phnum; i++)
        if (!libelf.gelf_getphdr(elf, i, &segment) ||
            (segment.p_filesz > 0 &&
             (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)))
            return "is truncated";
    return NULL;
}

static Architecture architecture_of(Elf *elf) {
    GElf_Ehdr header = header_of(elf);

    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return ARCHITECTURE_32_BIT;
    switch (header.e_machine) {
    case EM_X86_64:
        return ARCHITECTURE_X86_64;
    case EM_AARCH64:
        return ARCHITECTURE_ARM64;
    case EM_PPC64:
        return header.e_ident[EI_DATA] == ELFDATA2LSB ? ARCHITECTURE_PPC64LE : ARCHITECTURE_OTHER;
    case EM_S390:
        return ARCHITECTURE_S390X;
    default:
        return ARCHITECTURE_OTHER;
    }
}

static void describe_functions(Elf *elf, ProbeSites *sites) {
    bool is_go = find_section(elf, ".go.buildinfo", 0, &(GElf_Shdr){0});

    FOREACH(site, sites->items, sites->n)
        if (is_go) {
            site->convention = endswith(site->name, ".abi0") ? CONVENTION_GO_STACK
                               : strchr(site->name, '.')     ? CONVENTION_GO
                                                             : CONVENTION_C;
            site->return_obstacle = "Go ends a program in whose stack it finds a return probe";
        } else if (strchr(site->name, '.'))
            site->convention = CONVENTION_CHANGED;
}

Failure *find_probe_sites(int fd, const char *path, bool usdt, const char *pattern,
                          ProbeSites *sites) {
    struct stat st;

    if (fstat(fd, &st) < 0)
        return failure_from_errno(errno, "%s", path);
    if (libelf_load() < 0)
        return failure_new(REASON_NOT_FOUND, 0, "install libelf (libelf1, elfutils-libelf)",
                           LIBRARY " cannot be loaded");
    (void)libelf.elf_version(EV_CURRENT);
    /* Read the file rather than map it: a mapped file that shrinks would raise SIGBUS. */
    CLEANUP(elf_endp) Elf *elf = libelf.elf_begin(fd, ELF_C_READ, NULL);
    const char *flaw = find_flaw(elf, (uint64_t)st.st_size);
    if (flaw)
        return failure_new(REASON_INVALID, 0,
                           "name the program or library itself, and check that it is whole",
                           "%s %s", path, flaw);

    int r =
        usdt ? search_notes(elf, pattern, sites) : search_symbols(elf, SHT_DYNSYM, pattern, sites);
    if (r >= 0 && !usdt)
        r = search_symbols(elf, SHT_SYMTAB, pattern, sites);
    sites->architecture = architecture_of(elf);
    if (!usdt)
        describe_functions(elf, sites);
    sort_sites(sites);
    return r < 0 ? failure_from_errno(r, "%s", path) : NULL;
}

void probe_sites_done(ProbeSites *sites) {
    FOREACH(site, sites->items, sites->n) {
        free(site->name);
        free(site->arguments);
    }
    free(sites->items);
    *sites = (ProbeSites){0};
}
