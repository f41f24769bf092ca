/* SPDX-License-Identifier: MIT */
#include "perf/probe/symbols.h"

/* The linker pads the end of Go's code by less than this. */
#define GO_PADDING_MAX 64

typedef struct Survey {
    ReturnHazards *hazards;
    uint64_t go_text, go_table, go_table_end;
} Survey;

static int survey_symbol(const char *name, const GElf_Sym *symbol, void *userdata) {
    Survey *survey = userdata;

    if (streq(name, "runtime.text"))
        survey->go_text = symbol->st_value;
    else if (streq(name, "runtime.pclntab"))
        survey->go_table = symbol->st_value;
    else if (streq(name, "runtime.epclntab"))
        survey->go_table_end = symbol->st_value;
    return return_hazards_add(survey->hazards, name, symbol);
}

/* A table that does not say where Go's code starts fits .text only if that has nothing else. */
static uint64_t find_go_text(const ElfFile *file, const GoTable *table) {
    uint64_t size = go_table_address(table, table->n_functions);
    GElf_Shdr text;

    if (!elf_file_section(file, ".text", 0, &text) || text.sh_size - size >= GO_PADDING_MAX)
        return 0;
    return text.sh_addr;
}

static int read_go_table(Symbols *symbols, const Survey *survey) {
    const ElfFile *file = symbols->file;
    Buffer *data = &symbols->go_data;
    GoTable table;
    uint64_t offset;

    int r = elf_file_read_section(file, ".gopclntab", data);
    if (r == -ENOENT)
        r = elf_file_read_section(file, ".data.rel.ro.gopclntab", data);
    /* C's linker merges the section with others. */
    if (r == -ENOENT && survey->go_table != 0 &&
        elf_file_offset(file, survey->go_table, PF_R, &offset))
        r = elf_file_read(file, offset, survey->go_table_end - survey->go_table, data);
    symbols->hazards.is_go =
        r != -ENOENT || elf_file_section(file, ".go.buildinfo", 0, &(GElf_Shdr){0});
    if (r < 0 || !go_table_parse(data->data, data->length, &table))
        return r == -ENOENT || r == -EBADMSG ? 0 : r;

    if (table.release >= 18 && survey->go_text != 0)
        table.text_start = survey->go_text;
    else if (table.release >= 18 && table.text_start == 0)
        table.text_start = find_go_text(file, &table);
    if (table.release < 18 || table.text_start != 0)
        symbols->go = table;
    return 0;
}

static int open_debug_file(Symbols *symbols, const SiteQuery *query) {
    DebugFile *debug = query->debug;

    int r = debug->fd < 0 ? debug_file_find(symbols->file, query->path, query->root, debug) : 0;
    if (r < 0 || debug->fd < 0)
        return r;

    AUTO_FAILURE Failure *failure = elf_file_open(&symbols->debug, debug->fd, query->path, true);
    if (failure)
        return failure->error != 0 ? -failure->error : -EBADMSG;
    symbols->debug_is_trusted = debug->is_trusted;
    return debug->is_trusted ? 0 : function_starts_read(symbols->file, &symbols->starts);
}

int symbols_read(Symbols *symbols, const ElfFile *file, const SiteQuery *query) {
    bool has_table = elf_file_section(file, NULL, SHT_SYMTAB, &(GElf_Shdr){0});
    Survey survey = {&symbols->hazards};

    symbols->file = file;
    symbols->hazards.entry = file->header.e_entry;
    symbols->hazards.has_exception_table =
        elf_file_section(file, ".gcc_except_table", 0, &(GElf_Shdr){0});
    int r = has_table || !query->debug ? 0 : open_debug_file(symbols, query);
    if (r >= 0)
        r = elf_file_visit_symbols(file, SHT_DYNSYM, survey_symbol, &survey);
    if (r >= 0)
        r = elf_file_visit_symbols(symbols->debug.elf ? &symbols->debug : file, SHT_SYMTAB,
                                   survey_symbol, &survey);
    if (symbols->debug.elf && !symbols->debug_is_trusted)
        survey = (Survey){0};
    if (r >= 0)
        r = read_go_table(symbols, &survey);

    /* On ppc64 only symbols tell a function's second entry, and code may be in several sections. */
    symbols->names_by_go = !has_table && !symbols->debug_is_trusted &&
                           symbols->go.n_functions > 0 && file->header.e_machine != EM_PPC64;
    if (symbols->names_by_go)
        elf_file_done(&symbols->debug);
    symbols->is_stripped = !has_table && !symbols->debug.elf && !symbols->names_by_go;
    return r;
}

void symbols_done(Symbols *symbols) {
    elf_file_done(&symbols->debug);
    buffer_done(&symbols->starts.table);
    buffer_done(&symbols->go_data);
    return_hazards_done(&symbols->hazards);
}

typedef struct Visit {
    const Symbols *symbols;
    int (*visit)(const Function *function, void *userdata);
    void *userdata;
    bool checks_starts;
} Visit;

static void describe_go(const GoFunction *go, Function *function) {
    function->is_go = true;
    if (go->once_per_call != go->entry)
        function->probed = go->once_per_call;
    function->convention = go->takes_registers && !endswith(function->symbol, ".abi0")
                               ? CONVENTION_GO
                               : CONVENTION_GO_STACK;
}

static int visit_symbol(const char *name, const GElf_Sym *symbol, void *userdata) {
    const Visit *visit = userdata;
    const Symbols *symbols = visit->symbols;
    const GElf_Ehdr *header = &symbols->file->header;
    Function function = {name, symbol->st_value, symbol->st_value};
    GoFunction go;

    if (!is_defined_function(symbol))
        return 0;
    /* On ppc64, callers in the same file skip the instructions at the global entry point. */
    if (header->e_machine == EM_PPC64 && (header->e_flags & EF_PPC64_ABI) == 2)
        function.probed += (uint64_t)PPC64_LOCAL_ENTRY_OFFSET(symbol->st_other);

    if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        function.obstacle =
            "it is an indirect function, which only picks an implementation when it is loaded";
    else if (visit->checks_starts && !function_starts_contain(&symbols->starts, function.address))
        function.obstacle = "only a debug file of another user or root says that it starts there";
    else if (go_table_find(&symbols->go, function.address, &go))
        describe_go(&go, &function);
    else if (symbols->hazards.is_go && symbols->go.n_functions == 0 && strchr(name, '.'))
        function.obstacle = "pmud cannot read the table of this release of Go, so a call would "
                            "count again whenever its stack grows";
    return visit->visit(&function, visit->userdata);
}

int symbols_visit(const Symbols *symbols, int (*visit)(const Function *function, void *userdata),
                  void *userdata) {
    const ElfFile *full = symbols->debug.elf ? &symbols->debug : symbols->file;
    Visit state = {symbols, visit, userdata};
    GoFunction go;

    int r = elf_file_visit_symbols(symbols->file, SHT_DYNSYM, visit_symbol, &state);
    state.checks_starts = symbols->debug.elf && !symbols->debug_is_trusted;
    if (r >= 0)
        r = elf_file_visit_symbols(full, SHT_SYMTAB, visit_symbol, &state);
    for (size_t i = 0; r >= 0 && symbols->names_by_go && i < symbols->go.n_functions; i++)
        if (go_table_function(&symbols->go, i, &go) && go.name[0]) {
            Function function = {go.name, go.entry, go.entry};

            describe_go(&go, &function);
            r = visit(&function, userdata);
        }
    return r;
}
