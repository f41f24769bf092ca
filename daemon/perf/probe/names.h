/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"

/* What a symbol says about its function. No I/O, but that a library is loaded for C++. */

/* A longer symbol is known only as it is spelled. */
#define MANGLED_MAX 1024

typedef enum SymbolRole {
    SYMBOL_WHOLE, /* a call of the function starts here */
    SYMBOL_CLONE, /* so too, but the compiler may have changed its arguments */
    SYMBOL_COLD,  /* a piece that only the function leads to */
    SYMBOL_PART,  /* the rest of a function, to which its start leads; that may have been inlined */
    SYMBOL_VERSION, /* one of its versions for several CPUs, what picks one, or an unknown body */
} SymbolRole;

/* The length of the symbol without what a compiler adds, such as .constprop.0 or .cold. */
size_t symbol_stem(const char *symbol, SymbolRole *ret_role);

/* Whether it is spelled as C++ or Rust would. */
bool symbol_is_mangled(const char *symbol);

/* Whether two symbols of one address are spelled as names of one function, as malloc and
 * __libc_malloc are, rather than as functions that a compiler has folded. */
bool symbols_are_aliases(const char *a, const char *b);

/* From the least to the most particular; any may be NULL. Start from {0}. */
typedef struct SourceNames {
    char *plain;     /* Box::put, shop::Till::ring, main.Map */
    char *instance;  /* Box<int>::put, <shop::Till as shop::Bell>::ring */
    char *signature; /* Box<int>::put(int) const; only C++ has it */
    bool is_version; /* the symbol has a suffix that may stand for a kind of CPU */
} SourceNames;

/* For a stem that is mangled. Gives -ELIBACC if C++'s library is not installed. */
int source_names_demangle(const char *stem, SourceNames *ret);
/* For an instance of a generic Go function. */
int source_names_of_go(const char *symbol, SourceNames *ret);
void source_names_done(SourceNames *names);
