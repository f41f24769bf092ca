libpmud_a_SOURCES += \
	%D%/arguments.c %D%/arguments.h \
	%D%/debug_file.c %D%/debug_file.h \
	%D%/elf_file.c %D%/elf_file.h \
	%D%/functions.c \
	%D%/go_table.c %D%/go_table.h \
	%D%/kernel_functions.c %D%/kernel_functions.h \
	%D%/locate.c %D%/locate.h \
	%D%/names.c %D%/names.h \
	%D%/probed_file.c %D%/probed_file.h \
	%D%/returns.c %D%/returns.h \
	%D%/roots.c %D%/roots.h \
	%D%/rust_names.c %D%/rust_names.h \
	%D%/sites.c %D%/sites.h \
	%D%/symbols.c %D%/symbols.h \
	%D%/target_files.c %D%/target_files.h \
	%D%/usdt.c
