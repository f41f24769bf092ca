/* SPDX-License-Identifier: MIT */
/* The sites of functions: which symbols a name stands for, so that each call counts once. */
#include "perf/probe/names.h"
#include "perf/probe/symbols.h"

/* Of the functions at one address, so many are looked at and so many are named. */
#define FOLDED_SEEN_MAX 64
#define FOLDED_NAMED_MAX 3

typedef struct Match {
    char *name;
    Function function;
    SymbolRole role;
    size_t stem_length;
    /* Two functions of one name that have the same text here may call each other. Or NULL. */
    char *twin;
} Match;

typedef struct Search {
    const SiteQuery *query;
    const Symbols *symbols;
    bool by_symbol, by_source;
    const char *hint; /* a mangled symbol that lacks this cannot match */
    size_t hint_length;
    bool lacks_demangler;
    Match *matches;
    size_t n_matches;
    Function *neighbours; /* those that have the address of a match, in that order */
    size_t n_neighbours;
} Search;

static void search_done(Search *search) {
    FOREACH(match, search->matches, search->n_matches) {
        free(match->name);
        free(match->twin);
    }
    free(search->matches);
    free(search->neighbours);
}

static int add_match(Search *search, const Match *found, const char *name, const char *twin) {
    Match *match = APPEND(search->matches, search->n_matches);

    if (!match)
        return -ENOMEM;
    *match = *found;
    /* Go's table calls a function and its wrapper the same. */
    if (found->function.is_go && search->symbols->names_by_go)
        twin = found->function.symbol;
    return set_text(&match->name, name) < 0 ? -ENOMEM : set_text(&match->twin, twin);
}

/* Returns 1 if one of its names matches. */
static int match_source_names(Search *search, const Match *found, const char *stem) {
    CLEANUP(source_names_done) SourceNames names = {0};
    const SiteQuery *query = search->query;
    int r = 0;

    if (found->function.is_go)
        r = query->is_glob ? 0 : source_names_of_go(stem, &names);
    else if (symbol_is_mangled(stem) &&
             memmem(stem, strlen(stem), search->hint, search->hint_length))
        r = source_names_demangle(stem, &names);
    search->lacks_demangler |= r == -ELIBACC;
    if (r < 0)
        return r == -ELIBACC ? 0 : r;

    Match match = *found;
    if (names.is_version)
        match.role = SYMBOL_VERSION;

    /* A glob takes the longer names only if it has their brackets. */
    const char *spellings[] = {names.plain, strchr(query->name, '<') ? names.instance : NULL,
                               strchr(query->name, '(') ? names.signature : NULL};
    FOREACH(name, spellings, ELEMENTSOF(spellings))
        if (site_query_matches(query, *name))
            return add_match(search, &match, *name, names.signature) < 0 ? -ENOMEM : 1;
    return 0;
}

static int match_function(const Function *function, void *userdata) {
    Search *search = userdata;
    const SiteQuery *query = search->query;
    const char *symbol = function->symbol, *stem = symbol;
    Match found = {.function = *function, .stem_length = strlen(symbol)};
    char copy[MANGLED_MAX + 1];

    if (!function->is_go)
        found.stem_length = symbol_stem(symbol, &found.role);
    if (symbol[found.stem_length]) {
        (void)snprintf(copy, sizeof(copy), "%.*s", (int)found.stem_length, symbol);
        stem = copy;
    }
    if (found.role != SYMBOL_WHOLE)
        found.function.convention = CONVENTION_CHANGED;

    int r = search->by_source ? match_source_names(search, &found, stem) : 0;
    if (r == 0 && search->by_symbol && site_query_matches(query, stem))
        r = add_match(search, &found, stem, NULL) < 0 ? -ENOMEM : 1;
    if (r < 0 || !search->by_symbol || stem == symbol || (r > 0 && query->is_listing) ||
        !site_query_matches(query, symbol))
        return r;

    /* A piece that is asked for by its own name is counted. */
    found.role = found.role == SYMBOL_COLD ? SYMBOL_COLD : SYMBOL_WHOLE;
    return add_match(search, &found, symbol, NULL);
}

static int compare_matches(const void *a, const void *b) {
    const Match *x = a, *y = b;
    int order = strcmp(x->name, y->name);

    return order != 0 ? order : strcmp(or_empty(x->twin), or_empty(y->twin));
}

static bool is_entry(const Match *match) {
    return match->role < SYMBOL_COLD || streq(match->name, match->function.symbol);
}

static bool have_one_stem(const Match *a, const Match *b) {
    return a->stem_length == b->stem_length &&
           memcmp(a->function.symbol, b->function.symbol, a->stem_length) == 0;
}

/* Why the sum over the entries among the matches of one name would be wrong, or NULL. */
static const char *find_obstacle(const Match *matches, size_t n) {
    const Match *last = NULL;

    FOREACH(match, matches, n) {
        if (match->role == SYMBOL_VERSION)
            return "it has versions for several kinds of CPU, or a body that pmud does not know; "
                   "name one by its symbol";
        if (!is_entry(match))
            continue;
        if (last && last->twin && match->twin && streq(last->twin, match->twin) &&
            last->function.address != match->function.address) {
            if (match->function.is_go)
                return "the file is stripped, and has several functions of that name, of which "
                       "one may be another's wrapper";
            if (!have_one_stem(last, match))
                return "it is a constructor or a destructor with variants that may call each "
                       "other; name one by its symbol";
        }
        last = match;
    }
    return last ? NULL : "the compiler has inlined its start everywhere, and left only a piece";
}

static int compare_addresses(const void *a, const void *b) {
    const Match *x = a, *y = b;

    return (x->function.address > y->function.address) -
           (x->function.address < y->function.address);
}

static int compare_neighbours(const void *a, const void *b) {
    const Function *x = a, *y = b;

    return x->address != y->address ? (x->address > y->address) - (x->address < y->address)
                                    : strcmp(x->symbol, y->symbol);
}

static int add_neighbour(const Function *function, void *userdata) {
    Search *search = userdata;

    if (function->is_go || !bsearch(&(Match){.function = *function}, search->matches,
                                    search->n_matches, sizeof(Match), compare_addresses))
        return 0;
    Function *neighbour = APPEND(search->neighbours, search->n_neighbours);
    if (neighbour)
        *neighbour = *function;
    return neighbour ? 0 : -ENOMEM;
}

static int find_neighbours(Search *search) {
    SORT(search->matches, search->n_matches, compare_addresses);

    int r = symbols_visit(search->symbols, add_neighbour, search);
    SORT(search->neighbours, search->n_neighbours, compare_neighbours);
    return r;
}

static size_t first_neighbour(const Search *search, uint64_t address) {
    size_t low = 0;

    for (size_t high = search->n_neighbours; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (search->neighbours[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_among(const Function *function, const Match *matches, size_t n) {
    FOREACH(match, matches, n)
        if (match->function.address == function->address &&
            symbols_are_aliases(match->function.symbol, function->symbol))
            return true;
    return false;
}

/* Names the functions at the address that the matches of one name do not stand for. */
static int name_folded(const Search *search, const Match *matches, size_t n, uint64_t address,
                       char **ret) {
    size_t first = first_neighbour(search, address), n_named = 0;
    AUTO_BUFFER Buffer text = {0};
    const char *last = "";

    for (size_t i = first; i < MIN(search->n_neighbours, first + FOLDED_SEEN_MAX) &&
                           search->neighbours[i].address == address;
         i++) {
        const Function *other = &search->neighbours[i];

        if (streq(other->symbol, last) || is_among(other, matches, n))
            continue;
        if (n_named++ == FOLDED_NAMED_MAX) {
            buffer_puts(&text, " and others");
            break;
        }
        buffer_printf(&text, "%s%.100s", n_named > 1 ? ", " : "", other->symbol);
        last = other->symbol;
    }
    *ret = n_named > 0 ? buffer_take(&text) : NULL;
    return n_named > 0 && !*ret ? -ENOMEM : 0;
}

static int add_name(const Search *search, const Match *matches, size_t n, ProbeSites *sites) {
    const char *obstacle = find_obstacle(matches, n);
    bool is_split = false, has_entry = false;

    FOREACH(match, matches, n) {
        is_split |= match->role == SYMBOL_PART;
        has_entry |= is_entry(match);
    }
    if (!has_entry && search->query->is_glob)
        return 0;
    FOREACH(match, matches, n) {
        const Function *function = &match->function;
        if (has_entry && !is_entry(match))
            continue;

        ProbeSite *site =
            probe_sites_add(sites, search->symbols->file, match->name, function->probed);
        if (!site || name_folded(search, matches, n, function->address, &site->folded) < 0)
            return -ENOMEM;
        if (obstacle || function->obstacle)
            site->obstacle = function->obstacle ? function->obstacle : obstacle;
        site->is_split = is_split;
        site->convention = function->convention;
        site->return_obstacle =
            match->role == SYMBOL_COLD
                ? "it is jumped to, and has no return address of its own"
                : return_hazard_at(&search->symbols->hazards, function->address);
    }
    return 0;
}

/* Demangling is slow, and the last word of a plain name is in its symbol as it is. */
static void choose_hint(Search *search) {
    const char *name = search->query->name, *colon = strrchr(name, ':');

    search->hint = colon ? colon + 1 : name;
    if (!search->query->is_glob && !strpbrk(name, "<({~") && !strstr(name, "operator") &&
        !startswith(name, "std::"))
        search->hint_length = strlen(search->hint);
}

int find_function_sites(const ElfFile *file, const SiteQuery *query, ProbeSites *sites) {
    CLEANUP(symbols_done) Symbols symbols = {0};
    CLEANUP(search_done) Search search = {query, &symbols, .by_symbol = true};

    /* A glob that could match mangled symbols names its metrics after those. */
    search.by_source = query->is_glob && (query->is_listing || strstr(query->name, "::") ||
                                          !strchr("*?[_", query->name[0]));
    choose_hint(&search);
    int r = symbols_read(&symbols, file, query);
    if (r >= 0)
        r = symbols_visit(&symbols, match_function, &search);
    if (r >= 0 && search.n_matches == 0 && !query->is_glob) {
        search.by_symbol = false;
        search.by_source = true;
        r = symbols_visit(&symbols, match_function, &search);
    }
    if (r >= 0 && search.n_matches > 0 && !query->is_listing)
        r = find_neighbours(&search);
    if (r < 0)
        return r;

    SORT(search.matches, search.n_matches, compare_matches);
    for (size_t start = 0, end; r >= 0 && start < search.n_matches; start = end) {
        end = start + 1;
        while (end < search.n_matches &&
               streq(search.matches[end].name, search.matches[start].name))
            end++;
        r = add_name(&search, search.matches + start, end - start, sites);
    }
    sites->architecture = elf_file_architecture(file);
    sites->is_stripped = symbols.is_stripped;
    probe_sites_sort(sites);
    return r >= 0 && sites->n == 0 && search.lacks_demangler ? -ELIBACC : r;
}
